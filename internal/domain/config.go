package domain

// Revision identifies a state of the config repo: a commit, or a digest of a plain folder's files.
type Revision string

// Short is the first twelve characters.
func (r Revision) Short() string { return Digest(r).Short() }

// Config is a valid profile and the revision that it came from.
type Config struct {
	Name     string   `json:"name"`
	Revision Revision `json:"revision"`
	Profile  *Profile `json:"profile"`
	// Overrides says, a sentence each, which fields a variable has overridden.
	Overrides []string `json:"overrides,omitempty"`
}
