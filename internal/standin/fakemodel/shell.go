package fakemodel

import (
	"fmt"
	"regexp"
)

// toolCall is a call of a client's tool. A custom tool takes free text; the others take JSON.
type toolCall struct {
	name, input string
	custom      bool
}

// shellCall words a command for the first shell tool on offer.
func shellCall(tools []string, command string) *toolCall {
	execArgs := fmt.Sprintf(`{"cmd":%s,"login":false,"yield_time_ms":30000}`, quote(command))
	for _, name := range tools {
		switch name {
		case "Bash", "bash", "shell_command":
			return &toolCall{name: name, input: fmt.Sprintf(`{"command":%s}`, quote(command))}
		case "shell":
			return &toolCall{name: name, input: fmt.Sprintf(`{"command":["sh","-c",%s]}`, quote(command))}
		case "exec_command":
			return &toolCall{name: name, input: execArgs}
		case "exec":
			return &toolCall{name: name, input: fmt.Sprintf("text((await tools.exec_command(%s)).output)", execArgs), custom: true}
		}
	}
	return nil
}

var stillRunning = regexp.MustCompile(`\A(?:.*\n){0,3}Process running with session ID (\d+)`)

// runningSession finds Codex's word that a command has outlasted the wait for it.
func runningSession(result string) string {
	if m := stillRunning.FindStringSubmatch(result); m != nil {
		return m[1]
	}
	return ""
}

// awaitCommand does what a model would, so that a script's steps do not depend on the machine's speed.
func awaitCommand(session string) *toolCall {
	return &toolCall{name: "write_stdin", input: fmt.Sprintf(`{"session_id":%s,"chars":"","yield_time_ms":30000}`, session)}
}
