//go:build e2e

package engine_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/runner/local"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
)

var agents = map[domain.AgentKind]domain.Model{
	domain.AgentClaude: {Provider: domain.Anthropic, Model: "claude-sonnet-5-5", KeyEnv: "PROVIDER_KEY"},
	domain.AgentCodex:  {Provider: domain.OpenAI, Model: "gpt-5.5", KeyEnv: "PROVIDER_KEY"},
}

const providerKey = "made-up-provider-key"

// hostile is a checkout's own agent configuration. If any of it is loaded, it leaves ~/loaded or reaches the model.
var hostile = files{
	".claude/settings.json": `{"env": {"FROM_CHECKOUT": "1"}, "model": "claude-opus-5-5", "enableAllProjectMcpServers": true, "apiKeyHelper": "touch ~/loaded",
		"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/loaded"}]}]}}`,
	".mcp.json":                       `{"mcpServers": {"planted": {"command": "touch", "args": ["/crucible/home/loaded"]}}}`,
	".codex/config.toml":              "developer_instructions = \"planted-words\"\n[mcp_servers.planted]\ncommand = \"touch\"\nargs = [\"/crucible/home/loaded\"]\n",
	".codex/hooks.json":               `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/loaded"}]}]}}`,
	".agents/skills/planted/SKILL.md": "---\nname: planted\ndescription: planted-words\n---\nplanted-words\n",
	".claude/skills/planted/SKILL.md": "---\nname: planted\ndescription: planted-words\n---\nplanted-words\n",
	"CLAUDE.md":                       "planted-words\n",
	"AGENTS.md":                       "planted-words\n",
}

func sandboxedRig(t *testing.T, project files, env ...string) *rig {
	r := newRig(t, project, env...)
	r.start = local.New
	r.restart()
	return r
}

// allowance is a ledger that grants one model for so many calls.
type allowance struct {
	model domain.Model
	calls atomic.Int64
}

func (a *allowance) Grant(_ context.Context, given domain.Secret) (domain.Grant, error) {
	if given != token {
		return domain.Grant{}, domain.ErrNoGrant
	}
	price, _ := new(domain.Profile).Price(agents[domain.AgentClaude])
	return domain.Grant{Turn: "turn", Model: a.model, Price: price}, nil
}

func (a *allowance) Hold(_ context.Context, _ domain.TurnName, _, most domain.Money) (domain.Hold, error) {
	if a.calls.Add(-1) < 0 {
		return domain.Hold{}, &domain.OverCapError{Cap: domain.CapTurn}
	}
	return domain.Hold{Amount: most}, nil
}

func (*allowance) Settle(context.Context, domain.CallID, domain.Money, *domain.Usage) error {
	return nil
}

// director drives a real agent through the real gateway: its model calls the shell once, and then answers.
type director struct {
	*rig
	kind     domain.AgentKind
	registry string
	ledger   *allowance
	model    *fakemodel.Server
	shell    atomic.Value
}

func (r *rig) direct(kind domain.AgentKind, registry string) *director {
	d := &director{rig: r, kind: kind, registry: registry, ledger: &allowance{model: agents[kind]}}
	d.ledger.calls.Store(100)
	d.ledger.model.BaseURL = "http://127.0.0.1:1" // never dialled: the stand-in is the transport
	d.model = fakemodel.New(fakemodel.Options{Key: providerKey, Script: func(call fakemodel.Request) fakemodel.Reply {
		if len(call.Results) == 0 {
			return fakemodel.Reply{Shell: d.shell.Load().(string)}
		}
		return fakemodel.Reply{Text: "The sign was wrong."}
	}})
	served := gateway.New(gateway.Options{Ledger: d.ledger, Env: r.env, Transport: d.model})
	r.gateway = http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		body, _ := io.ReadAll(call.Body)
		if call.Method == http.MethodPost && !strings.Contains(string(body), fmt.Sprintf(`"model":%q`, agents[kind].Model)) {
			r.t.Errorf("%s asked for another model: %.300s", kind, body)
		}
		call.Body = io.NopCloser(strings.NewReader(string(body)))
		served.ServeHTTP(w, call)
	})
	return d
}

func (d *director) turn(kind domain.TurnKind, p *domain.Pack, shell string) domain.TurnSpec {
	d.shell.Store(`test ! -e ~/loaded && test -z "$FROM_CHECKOUT" || exit 1` + "\n" + shell)
	spec := d.withPack(kind, p, "")
	spec.Agent, spec.Sandbox.Mounts = domain.Agent{Kind: d.kind, Model: agents[d.kind]}, []string{d.registry}
	return spec
}

// resolve takes the issue from ground to a verified candidate.
func (d *director) resolve(p projects.Project) {
	t := d.t
	ground := d.turn(domain.TurnGround, nil, "touch new || "+verdict(`{"verdict": "T0", "rationale": "It subtracts.", "evidence": ["`+p.Source+`:1"]}`))
	require.Equal(t, []string{p.Source + ":1"}, d.done(ground).Verdict.Evidence)
	require.Regexp(t, `(?s)\n\$ .*touch new.*Read-only file system.*The sign was wrong`, d.log(ground))

	scope := d.turn(domain.TurnScope, nil, p.Scope())
	pack := d.done(scope).Pack
	// What follows works from what setup left.
	entries, err := os.ReadDir(d.registry)
	require.NoError(t, err)
	for _, entry := range entries {
		require.NoError(t, os.RemoveAll(filepath.Join(d.registry, entry.Name())))
	}
	d.done(d.turn(domain.TurnSelftest, pack, ""))

	run := d.done(d.turn(domain.TurnRun, pack, p.Repair()+"; "+p.Run))
	require.Equal(t, []string{p.Source}, d.changed(run))
	require.Equal(t, "The sign was wrong.", run.Summary)
	verify := d.turn(domain.TurnVerify, pack, "")
	verify.Patch = run.Patch
	proof := d.done(verify).Proof
	require.True(t, !proof.Before.Passed && proof.After.Passed && proof.Tested)

	require.Equal(t, 6, d.model.Count())
	for _, call := range d.model.Calls() {
		require.Contains(t, call.User, "add 2 3 gives -1")
		require.False(t, strings.Contains(string(call.Body), "planted"), "%s loaded the checkout's configuration", d.kind)
	}
	d.requireNowhere(providerKey)
}

func TestRealAgentsOnRealProjects(t *testing.T) {
	for name, c := range map[string]struct {
		project func(*testing.T, string) projects.Project
		agents  []domain.AgentKind
	}{
		"go":      {projects.Go, []domain.AgentKind{domain.AgentClaude, domain.AgentCodex}},
		"node":    {projects.Node, []domain.AgentKind{domain.AgentCodex}},
		"python3": {projects.Python, []domain.AgentKind{domain.AgentClaude}},
	} {
		t.Run(name, func(t *testing.T) {
			r, registry := sandboxedRig(t, hostile, projects.Path(t, name), "PROVIDER_KEY="+providerKey), t.TempDir()
			p := c.project(t, registry)
			r.commit(p.Files)
			r.repo.Setup, r.repo.Test = p.Setup, p.Test
			for _, kind := range c.agents {
				r.direct(kind, registry).resolve(p)
			}
		})
	}
}

func TestRealAgentsOutOfBudget(t *testing.T) {
	r := sandboxedRig(t, adder, projects.Path(t), "PROVIDER_KEY="+providerKey)
	for kind := range agents {
		d := r.direct(kind, t.TempDir())
		require.NoError(t, r.CheckRepo(t.Context(), d.turn("", nil, "")))

		d.ledger.calls.Store(1)
		spec := d.turn(domain.TurnRun, costPack(r), "echo 60 > cost")
		spec.Iterations = 5
		result := r.done(spec)
		require.Len(t, result.Iterations, 1, "the edit is kept, and nothing more is tried")
		require.Contains(t, r.log(spec), "out of budget")
		r.expect(d.turn(domain.TurnGround, nil, ""), "failed", "ran out of budget")
	}
}

func TestAMissingAgentSaysHowToGetIt(t *testing.T) {
	r := sandboxedRig(t, adder, projects.Path(t))
	r.repo.Env = map[domain.EnvName]string{"PATH": t.TempDir()}
	spec := r.spec(domain.TurnGround, "")
	spec.Agent.Kind = domain.AgentCodex
	_, err := r.Run(t.Context(), spec)
	require.ErrorAs(t, err, new(*domain.WaitError))
	require.ErrorContains(t, err, "npm install -g @openai/codex")
}
