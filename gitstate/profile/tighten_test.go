package profile

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func TestAFoldersOwnSchemaTightensAndNeverLoosens(t *testing.T) {
	lowered := strings.Replace(crucible.Schema, "daily_usd!: #USD", "daily_usd!: #USD & <=20", 1)
	for _, c := range []struct{ schema, profile, want string }{
		{"#Profile: caps: daily_usd: <=100", minimal, ""},
		{"\ufeffpackage x\r\n#Profile: caps: daily_usd: <=100\r\n", edit("50", "100.5"), "p.yaml:4: caps.daily_usd: refused by schema.cue:2: invalid value 100.5 (out of bound <=100)"},
		{"#Profile: caps: run_usd: <=5", minimal, "caps.run_usd: its default is refused"},
		{"#Profile: caps: run_usd: *1 | number", minimal, ""},
		{`#Profile: repos: [...{name: =~"^acme/"}]`, edit("acme", "ACME"), ""},
		{`#Profile: repos: [...{name: =~"^acme/"}]`, edit("acme", "other"), "p.yaml:2: repos[0].name: refused"},
		{`#Profile: repos: [...{test!: string}]`, minimal, "repos[0].test: refused"},
		{`#Profile: approval: repo: "acme/config"`, minimal, `approval.repo: must be set here to "acme/config"`},
		{`#Profile: ranker: provider: "anthropic" | "openai"`, minimal, "ranker.provider: refused"},
		{`#Profile: sandbox: mounts?: _|_`, minimal, ""},
		{`#Profile: sandbox: mounts?: _|_`, minimal + "sandbox: {mounts: [/opt]}", "sandbox.mounts: refused"},
		{"#Profile: {paused: bool, if !paused {caps: daily_usd: <10}}", minimal, "caps.daily_usd: refused"},
		{"#Profile: caps: daily_usdd?: <=1", minimal, "schema.cue:1: caps.daily_usdd: no profile has this field: did you mean daily_usd?"},
		{"#Profile: {...}", edit("50", "-1"), "must be a number of dollars"},
		{"#Profile: {...}", minimal + "extra: 1", "unknown field"},
		{"#Profile: {", minimal, "schema.cue:1"},
		{"", minimal, "does not define #Profile"},
		{lowered, minimal, "caps.daily_usd: refused"},
		{lowered, edit("50", "10"), ""},
	} {
		cfg, err := Load(folderOf("profiles/p.yaml", c.profile, SchemaFile, c.schema), "p", testenv.Env(t))
		if c.want != "" {
			require.ErrorContains(t, err, c.want, c.schema)
			continue
		}
		require.NoError(t, err, c.schema)
		require.Equal(t, parse(t, c.profile), cfg.Profile)
	}
}

// The comment makes the copy differ from the built-in schema, so CUE evaluates all of it.
func TestTheReadyProfilesPassACopyOfTheSchema(t *testing.T) {
	root := os.DirFS("../..")
	names, err := Names(root)
	require.NoError(t, err)
	require.Equal(t, []string{"cluster", "default", "quick"}, names)
	for _, name := range names {
		files, err := Read(root, name)
		require.NoError(t, err)
		files.Schema = append(files.Schema, "// a copy\n"...)
		cfg, err := files.Load(testenv.Env(t))
		require.NoError(t, err)
		require.Empty(t, Warnings(cfg.Profile))
	}
}
