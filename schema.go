// Package crucible embeds schema.cue, the one place for the fields, defaults and limits of profiles and packs.
package crucible

import _ "embed" // for the directive below

// Schema is the text of schema.cue.
//
//go:embed schema.cue
var Schema string
