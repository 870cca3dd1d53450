package profile

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const minimal = `repos:
  - name: acme/widgets
caps:
  daily_usd: 50
ranker: {provider: vertex, model: claude-haiku-5-5}
agent: {kind: claude, provider: anthropic, model: claude-sonnet-5-5}
`

const token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"

// edit replaces pairs of old and new text in minimal.
func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(minimal) }

func withCaps(caps string) string { return edit("daily_usd: 50", "{"+caps+"}") }

func withRepo(line string) string { return edit("widgets\n", "widgets\n    "+line+"\n") }

func parse(t *testing.T, text string) *domain.Profile {
	t.Helper()
	p, err := Parse("p.yaml", []byte(text))
	require.NoError(t, err)
	return p
}

func manyRepos(n int) string {
	var repos strings.Builder
	for i := range n {
		fmt.Fprintf(&repos, "  - name: acme/repo-%d\n    setup: go mod download\n    test: go test ./pkg%[1]d/...\n    labels: {skip: [wontfix]}\n", i)
	}
	return edit("  - name: acme/widgets\n", repos.String())
}

func TestTurnCapsFollowTheDailyCap(t *testing.T) {
	for daily, want := range map[string]string{
		"50": "10 1 4 10", "500": "100 1 4 10", "10": "2 0.5 2 3.333333333", "0.06": "0.012 0.003 0.012 0.02", "0": "0 0 0 0",
	} {
		c := parse(t, withCaps("daily_usd: "+daily)).Caps
		require.Equal(t, want, fmt.Sprint(c.RankDaily.Decimal(), " ", c.Ground.Decimal(), " ", c.Scope.Decimal(), " ", c.Run.Decimal()), daily)
	}
	c := parse(t, withCaps("daily_usd: 0, run_usd: 25, open_prs: 0")).Caps
	require.Equal(t, 25*domain.Dollar, c.Run, "a cap that is written is not scaled")
	require.Zero(t, c.OpenPRs)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(minimal)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"crlf.yaml":     edit("\n", "\r\n"),
		"bom.yaml":      "\ufeff" + minimal,
		"utf16.yaml":    string(wide),
		"comments.yaml": "# caps\n---\n" + edit("50", "50 # a day") + "cadence:\n  # discovery: 1m\n...\n",
		"trailing.yaml": minimal + "---\n",
		"words.yaml":    minimal + "paused: no\nallow_t3: Off\nprescope_grounded: \"YES\"\n",
		"quoted.yaml":   edit("50", `"50.00"`),
		"case.yaml":     edit("acme/widgets", "Acme/WIDGETS", "vertex", "Vertex"),
		"merge.yaml":    edit("ranker: {", "ranker: {<<: &m {provider: anthropic, model: claude-sonnet-5-5}, ", "provider: anthropic, model: claude-sonnet-5-5", "<<: [*m]"),
		"tabs.json":     "{\n\t\"$schema\": \"s.json\",\n\t\"repos\": [{\"name\": \"acme\\/widgets\"}],\n\t\"caps\": {\"daily_usd\": 5e1},\n\t\"ranker\": {\"provider\": \"vertex\", \"model\": \"claude-haiku-5-5\"},\n\t\"agent\": {\"kind\": \"claude\", \"provider\": \"anthropic\", \"model\": \"claude-sonnet-5-5\"}\n}",
		"p.cue": `_org: "acme"
repos: [for r in ["widgets"] {name: "\(_org)/\(r)"}]
caps: daily_usd: 5 * 10
paused: *false | bool
ranker: {provider: "vertex", model: "claude-haiku-5-5"}
agent: {kind: "claude", provider: "anthropic", model: "claude-sonnet-5-5"}`,
	} {
		p, err := Parse(name, []byte(text))
		require.NoError(t, err, name)
		require.Equal(t, parse(t, minimal), p, name)
	}
}

func TestTextStaysAsItWasWritten(t *testing.T) {
	repo := parse(t, withRepo("test: true\n    env: {GO: 1.20, MODE: 0755, CI: yes}\n    labels: {skip: [no, 2024-01-01], priority: {1.10: -5}}")).Repos[0]
	require.Equal(t, "true", repo.Test)
	require.Equal(t, map[domain.EnvName]string{"GO": "1.20", "MODE": "0755", "CI": "yes"}, repo.Env)
	require.Equal(t, domain.LabelRules{Skip: []domain.Label{"no", "2024-01-01"}, Priority: map[domain.Label]int{"1.10": -5}}, repo.Labels)
}

func TestValidCorners(t *testing.T) {
	for _, text := range []string{
		minimal + "forge: {api_url: 'http://127.0.0.1:8080', write_interval: 0s}\ncadence: {settle: 0, config: 100ms}",
		minimal + "forge: {api_url: 'http://[::1]:80/api/v3'}",
		minimal + "forge: {api_url: 'http://hub.tools.svc:80'}\ndeploy: {namespace: a, image: b, config_url: 'http://10.0.0.7/c.git//ops?ref=live'}",
		minimal + "deploy: {namespace: a, image: b, config_url: 'git@git.example:acme/c.git'}\nrunner: {kind: kubernetes, resources: {limits: {cpu: 2}}}",
		edit("provider: vertex, model: claude-haiku-5-5", "provider: openai, model: 'llama:8b', key_env: '', base_url: 'http://localhost:1/v1'") + "prices: {'llama:8b': {input: 0, output: 0}}",
		withRepo("protect: []\n    setup_secrets: [NETRC, npm_config__authToken]"),
		manyRepos(500),
	} {
		parse(t, text)
	}
}

func TestEachFaultIsOneLineThatNamesItsCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range [][2]string{
		{"", "p.yaml: is empty: it needs repos, caps, ranker, agent"},
		{"# nothing\n", "is empty"},
		{"- a\n", "must be a mapping"},
		{minimal + "---\npaused: true\n", "p.yaml:7: a second document"},
		{minimal + "#" + strings.Repeat("x", 1<<20), "over the limit of 1 MiB"},
		{minimal + "# caf\xe9\n", "is not UTF-8"},
		{bomb, "aliases"},
		{"a: &a [*a]", "aliases"},
		{manyRepos(501), "p.yaml:1: repos: has 501 items, over the limit of 500"},
		{edit("  daily", "\tdaily"), "p.yaml:4: a tab indents"},
		{edit("caps:", "<<<<<<< HEAD\ncaps:"), "p.yaml:3: a merge conflict"},
		{"```yaml\n" + minimal + "```\n", "p.yaml:1: this is a Markdown fence"},
		{edit("ranker: ", "ranker:\u00a0"), "p.yaml:5: this line has a no-break space"},
		{"{\n// caps\n\"caps\": {}}", "p.yaml:2: // and /* start no comment"},
		{withRepo("protect: [**/*.go]"), "p.yaml:3: a value that starts with * needs quotes"},
		{withRepo("protect: ['[a']"), "unclosed bracket"},
		{withRepo("protect:"), "remove the line to get the default"},
		{withRepo("test: ! grep -r x ."), "p.yaml:3: repos[0].test: starts with !"},
		{withRepo("setup_secrets: [GITHUB_TOKEN]"), "one of Crucible's own credentials"},
		{withRepo("setup_secrets: [ANTHROPIC_API_KEY]"), "one of Crucible's own credentials"},
		{withRepo("setup_secrets: [CRUCIBLE_CONFIG_TOKEN]"), "one of Crucible's own credentials"},
		{withRepo("labels: {require: [Bug], skip: [bug]}"), "no issue could be taken"},
		{withRepo("ci: skip"), `must be one of hold, run, not "skip"`},
		{edit("widgets\n", "widgets\n  - name: ACME/Widgets\n"), "p.yaml:3: repos[1].name: acme/widgets is already listed on line 2"},
		{edit("name: acme", "acme"), `write "name: "`},
		{edit("widgets", "widgets.git"), "must be OWNER/REPO"},
		{edit("50\n", "50\n  daily_usd: 5\n"), "p.yaml:5: caps.daily_usd: is a duplicate of the key on line 4"},
		{edit("50", "-1"), "p.yaml:4: caps.daily_usd: must be a number of dollars from 0"},
		{edit("50", "$50"), "leave out the $"},
		{edit("50", "1,000"), "no separator"},
		{edit("50", "050"), "leading zero"},
		{edit("50", ".inf"), "must be a number"},
		{edit("50", "1e99"), "must be a number"},
		{edit("50", ""), "has no value"},
		{edit("50\n", "50\n  run_usd:\n"), "caps.run_usd: has no value"},
		{edit("50\n", "50\nrun_usd: 1\n"), "it belongs at caps.run_usd"},
		{withCaps("daily_usd:50"), "needs a space after the colon"},
		{withCaps("daily_usd: 5, open_prs: 1.5"), "must be a whole number"},
		{edit("daily_usd", "dialy_usd"), "did you mean daily_usd?"},
		{edit("daily_usd: 50", "run_usd: 5"), "p.yaml:3: caps.daily_usd: is required"},
		{minimal + "auto_approve: true", "unknown field: the fields here are repos,"},
		{minimal + "paused: maybe", "must be true or false"},
		{minimal + "cadence: {config: 99ms}", "from 100ms"},
		{minimal + "cadence: {config: 30}", "such as 30s"},
		{minimal + "sandbox: {mounts: [/]}", "absolute path below /"},
		{minimal + "runner: {kind: kubernetes}", "needs a deploy section"},
		{minimal + "runner: {resources: {requests: {memory: 8Gi}}}", "above its limit of 4Gi"},
		{minimal + "deploy: {namespace: a, image: b, config_url: /etc/config}", "a URL that a pod can fetch"},
		{minimal + "deploy: {namespace: a, image: b, config_url: 'http://git.example/c'}", "unencrypted"},
		{minimal + "forge: {api_url: 'http://127.0.0.1.example'}", "unencrypted"},
		{minimal + "forge: {token_env: $GITHUB_TOKEN}", "leave out the $"},
		{edit("sonnet", "sonet"), "has no price, so no cap could hold: did you mean claude-sonnet-5-5?"},
		{edit("kind: claude", "kind: codex"), "codex needs openai"},
		{edit("anthropic", "openai"), "claude needs anthropic or vertex"},
		{edit("kind: claude", "kind: command"), "agent.command: is required"},
		{edit("kind: claude", "kind: claude, command: x"), "for the kind command only"},
		{edit("anthropic", "anthropic, key_env: ''"), "may be empty only"},
		{edit("anthropic", "anthropic, region: eu"), "vertex only"},
		{edit("vertex", "google"), "must be one of vertex, anthropic, openai"},
	} {
		_, err := Parse("p.yaml", []byte(c[0]))
		require.ErrorContains(t, err, c[1])
		require.Len(t, err, 1, c[1])
	}
}

func TestEveryFaultAtOnce(t *testing.T) {
	_, err := Parse("p.yaml", []byte(`repos:
  - name: widgets
  - {name: acme/a, tset: make}
caps: {open_prs: -1}
ranker: {provider: anthropic, model: unpriced}
runner: {kind: kubernetes}
`))
	var places []string
	for _, f := range schema.FaultsOf("", err) {
		places = append(places, fmt.Sprint(f.Line, " ", f.Field))
	}
	require.Equal(t, []string{"1 agent", "2 repos[0].name", "3 repos[1].tset", "4 caps.daily_usd", "4 caps.open_prs", "5 ranker.model", "6 runner.kind"}, places)
}

func TestAPastedSecretIsRefusedAndNeverRepeated(t *testing.T) {
	for _, secret := range []string{token, "sk-ant-api03-abcdefghijklmnopqrstuvwxyz", "AKIAABCDEFGHIJKLMNOP", "c0ffee0123456789c0ffee0123456789", "hunter2!"} {
		texts := []string{
			minimal + "forge: {token_env: '" + secret + "'}",
			minimal + "forge: {token: '" + secret + "'}",
			minimal + "forge: {api_url: 'https://" + secret + "@hub.example'}",
			minimal + "notify: {webhook_env: 'https://hooks.example/" + secret + "'}",
			minimal + "deploy: {namespace: a, image: b, config_url: 'ssh://git:" + secret + "@git.example/c'}",
			edit("anthropic", "anthropic, key_env: '"+secret+"'"),
			edit("anthropic", "anthropic, base_url: 'https://llm.example?key="+secret+"'"),
			withRepo("setup_secrets: ['" + secret + "']"),
			withRepo("env: {GOPROXY: 'https://me:" + secret + "@proxy.example'}"),
		}
		if secret == token {
			texts = append(texts, withRepo("env: {A: "+token+"}"), minimal+token+": 1", edit("claude-haiku-5-5", token))
		}
		for _, text := range texts {
			_, err := Parse("p.yaml", []byte(text))
			require.Error(t, err, text)
			require.NotContains(t, err.Error(), secret)
		}
	}
}

func folderOf(files ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		fsys[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	return fsys
}

func TestLoad(t *testing.T) {
	fsys := folderOf("profiles/a.YML", minimal, "profiles/b.yaml", minimal, "profiles/b.json", "{}", "profiles/.a.yaml", "", "profiles/a.yaml~", "")
	cfg, err := Load(fsys, "a", testenv.Env(t))
	require.NoError(t, err)
	require.Equal(t, domain.Config{Name: "a", Profile: parse(t, minimal)}, cfg)

	cfg, err = Load(fsys, "a", testenv.Env(t, "CONTROLLER_PRESCOPE_GROUNDED=0"))
	require.NoError(t, err)
	require.False(t, cfg.Profile.PrescopeGrounded)
	require.Equal(t, []string{"CONTROLLER_PRESCOPE_GROUNDED sets prescope_grounded to false"}, cfg.Overrides)

	_, err = Load(fsys, "a", testenv.Env(t, "CONTROLLER_PRESCOPE_GROUNDED=maybe"))
	require.ErrorContains(t, err, "must be true or false")
	for name, want := range map[string]string{"b": "holds the same profile", "c": "--profile may be a, b", "../a": "is not a profile's name"} {
		_, err = Load(fsys, name, testenv.Env(t))
		require.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(minimal)
	f.Add(withRepo("env: &e {A: b}\n    labels: {priority: {<<: *e}}"))
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse("p.yaml", []byte(text))
		if err != nil {
			require.IsType(t, schema.Faults{}, err)
			require.NotContains(t, err.Error(), "\x1b")
			return
		}
		again, err := Parse("p.json", []byte(tree(p).Raw))
		require.NoError(t, err)
		require.Empty(t, Diff(p, again))
	})
}

// BenchmarkLoad has parsing the YAML alone as its floor.
func BenchmarkLoad(b *testing.B) {
	for _, repos := range []int{1, 50, 500} {
		text, env := manyRepos(repos), testenv.Env(b)
		b.Run(fmt.Sprint(repos, "/load"), func(b *testing.B) {
			for b.Loop() {
				_, err := Load(folderOf("profiles/default.yaml", text), "default", env)
				require.NoError(b, err)
			}
		})
		b.Run(fmt.Sprint(repos, "/floor"), func(b *testing.B) {
			for b.Loop() {
				_, err := schema.Parse("p.yaml", []byte(text))
				require.NoError(b, err)
			}
		})
	}
}
