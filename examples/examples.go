// Package examples embeds the demo's project.
package examples

import _ "embed" // for Demo

// Demo is a txtar: a small Go project, its issues, and what the scripted model says about each.
//
//go:embed demo.txtar
var Demo []byte
