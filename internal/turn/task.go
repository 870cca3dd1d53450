// Package turn is the program inside every Job. It runs one Task: a shell command, a repository's setup,
// or an agent. It opens no database, and the engine believes nothing that it writes without checking.
package turn

import (
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
)

// EnvToken is the secret variable that holds an agent turn's gateway token.
const EnvToken domain.EnvName = "CRUCIBLE_TOKEN"

// What an agent's Task leaves in the output folder.
const (
	// ReportFile is a domain.TurnResult. A run rewrites it at each candidate that it keeps.
	ReportFile = "report.json"
	// AgentDir is the agent's CRUCIBLE_OUT.
	AgentDir = "agent"
)

// ExitBroken is the exit status when the Task could not be carried out. A command's own is never passed on as this.
const ExitBroken = 125

// Keep says what a shell command hands back, as a layer for later Jobs, when it succeeds.
type Keep string

// What is kept.
const (
	KeepLeavings Keep = "leavings" // HOME, and the files that it added to the checkout
	KeepCache    Keep = "cache"    // what it wrote under HOME/.cache
)

// Task is a Job's spec.
type Task struct {
	Env     map[domain.EnvName]string `json:"env,omitempty"`     // repos[].env
	Secrets []domain.EnvName          `json:"secrets,omitempty"` // variables whose values are masked in the log
	Files   []domain.File             `json:"files,omitempty"`   // laid over the checkout

	// Shell is a command whose exit status becomes the Job's.
	Shell string `json:"shell,omitempty"`
	// StdoutLast holds its standard output back until the end, so that the log ends with that output's last line.
	StdoutLast bool `json:"stdout_last,omitempty"`
	Keep       Keep `json:"keep,omitempty"`

	// Turn is an agent's turn, in place of Shell. Its pack has no good.patch.
	Turn  *domain.TurnSpec `json:"turn,omitempty"`
	Guard judge.Guard      `json:"guard,omitzero"`
	// Root is a measure's series at Review.Root, which a review round must still beat.
	Root *judge.Series `json:"root,omitempty"`
}
