package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/reconcile"
)

var updateDocs = flag.Bool("update", false, "rewrite the generated parts of the docs")

const generated = "<!-- generated -->\n"

func requireGenerated(t *testing.T, page, text string) {
	path := filepath.Join("../../docs", page)
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	written, _, _ := strings.Cut(string(have), generated)
	want := written + generated + text
	if *updateDocs {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o600))
		return
	}
	require.Equal(t, want, string(have), "run `go test ./cmd/crucible -run Docs -update`")
}

func newRoot(t *testing.T) *cobra.Command {
	return (&cli{out: io.Discard, errOut: io.Discard, env: testenv.Env(t)}).rootCommand()
}

func TestDocsListEveryReason(t *testing.T) {
	text := "\n| Code | Meaning | Way out |\n|---|---|---|\n"
	for _, r := range reconcile.Reasons() {
		text += fmt.Sprintf("| `%s` | %s | %s |\n", r, r.Meaning(), r.WayOut())
	}
	requireGenerated(t, "lifecycle.md", text)
}

func TestDocsListEveryCommand(t *testing.T) {
	cobra.EnableCommandSorting = false
	root := newRoot(t)
	text := "\nEvery command takes these flags:\n\n```\n" + root.PersistentFlags().FlagUsages() + "```\n"
	for _, group := range root.Groups() {
		text += "\n## " + group.ID + "\n"
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				text += describeCommand(t, cmd)
			}
		}
	}
	requireGenerated(t, "commands.md", text)
}

func describeCommand(t *testing.T, cmd *cobra.Command) (text string) {
	for _, sub := range cmd.Commands() {
		text += describeCommand(t, sub)
	}
	if text != "" {
		return text
	}
	require.NotEmpty(t, cmd.Example, "%s has no example", cmd.CommandPath())
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	text = fmt.Sprintf("\n### `%s %s`\n\n%s\n\n```\n%s\n", cmd.Parent().CommandPath(), cmd.Use, about, cmd.Example)
	if flags := cmd.LocalFlags().FlagUsages(); flags != "" {
		text += "\n" + flags
	}
	return text + "```\n"
}

// The built binary runs the walk-through pages; this covers the commands in all the others.
func TestDocsNameOnlyRealCommandsAndPages(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	commands := regexp.MustCompile("(?m)(?:^ *|[^/]`|-- )crucible ([a-z][^`\n|>&;]*?)(?: +#.*|[`\n|>&;])")
	words := regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	links := regexp.MustCompile(`\]\(([^):#]+)[^):]*\)`)
	seen := 0
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, m := range commands.FindAllStringSubmatch(string(text), -1) {
			root := newRoot(t)
			root.InitDefaultCompletionCmd()
			cmd, args, err := root.Find(words.FindAllString(m[1], -1))
			require.NoError(t, err, "%s: %s", page, m[0])
			if cmd.InitDefaultHelpFlag(); !strings.ContainsAny(m[1], "[(") {
				require.NoError(t, cmd.ParseFlags(args), "%s: %s", page, m[0])
			}
			seen++
		}
		for _, m := range links.FindAllStringSubmatch(string(text), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), m[1]))
			require.NoError(t, err, page)
		}
	}
	require.Greater(t, seen, 50)
}
