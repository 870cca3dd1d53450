//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

func TestRealAgentsOpenADraftPullRequest(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		toolchain string
		project   func(*testing.T, string) projects.Project
		agent     domain.AgentKind
		provider  domain.Provider
	}{
		{"go", projects.Go, domain.AgentClaude, domain.Anthropic},
		{"go", projects.Go, domain.AgentCodex, domain.OpenAI},
		{"node", projects.Node, domain.AgentCodex, domain.OpenAI},
		{"python3", projects.Python, domain.AgentClaude, domain.Vertex},
	} {
		t.Run(fmt.Sprintf("%s-%s-%s", c.toolchain, c.agent, c.provider), func(t *testing.T) {
			t.Parallel()
			r, registry := rig.New(t), t.TempDir()
			p := c.project(t, registry)
			_, err := r.Repo.Commit(fakehub.Change{Message: "Start again", Files: p.Files, Remove: []string{"lib.sh", "tests/run.sh"}})
			require.NoError(t, err)
			credentials := filepath.Join(t.TempDir(), "key.json")
			require.NoError(t, os.WriteFile(credentials, fakemodel.GoogleCredentials(r.ModelURL), 0o600))
			r.Environ = append(r.Environ, projects.Path(t, c.toolchain), "OPENAI_API_KEY="+rig.ModelKey, "GOOGLE_APPLICATION_CREDENTIALS="+credentials)
			r.Set("repos.0.setup", strconv.Quote(p.Setup), "repos.0.test", p.Test, "sandbox.mounts", fmt.Sprintf("[%q]", registry),
				"agent.command", "", "agent.kind", string(c.agent), "agent.provider", string(c.provider))
			switch c.provider {
			case domain.OpenAI:
				r.Set("agent.model", "gpt-5.5", "prices", "{gpt-5.5: {input: 2, output: 10, cache_read: 0.1}}")
			case domain.Vertex:
				r.Set("agent.region", "us-east5", "ranker.provider", "vertex")
			}
			r.Script.Amend(directAgent(p))
			r.File(1)

			r.Run("autopilot", "--once")
			r.RequireBlameless()
			r.Approve()
			// What follows works from what setup left.
			require.NoError(t, errors.Join(os.RemoveAll(registry), os.Mkdir(registry, 0o700)))
			r.Run("autopilot", "--once")
			r.RequireBlameless()

			requireProvenFix(t, r, p)
			require.InDelta(t, r.Model.Bill().Dollars(), r.Record().Spent.Dollars(), 1e-6)
			if c.provider == domain.Vertex {
				requireVertexShape(t, r.Model.Calls())
			}
		})
	}
}

// directAgent has an agent call its shell once, and then answer. Its first attempt at the fix is wrong.
func directAgent(p projects.Project) func(fakemodel.Request, *fakemodel.Reply) {
	shell := fmt.Sprintf(`case $CRUCIBLE_TURN in
ground) echo '{"verdict": "T0", "rationale": "It subtracts.", "evidence": ["%[1]s:1"]}' > "$CRUCIBLE_OUT/verdict.json" ;;
scope) %[2]s ;;
run) if [ -e ~/tried ]; then %[3]s; else touch ~/tried; sed -i 's/a - b/a - b - b/' %[1]s; fi ;;
esac`, p.Source, p.Scope(), p.Repair())
	return func(call fakemodel.Request, reply *fakemodel.Reply) {
		switch {
		case len(call.Tools) == 0: // the ranker
		case len(call.Results) == 0:
			*reply = fakemodel.Reply{Shell: shell}
		default:
			*reply = fakemodel.Reply{Text: "The sign was wrong."}
		}
	}
}

func requireProvenFix(t *testing.T, r *rig.Rig, p projects.Project) {
	fixes := rig.Pulls(r.Repo, rig.Fix, 1)
	require.Len(t, fixes, 1, r.Run("events"))
	require.True(t, fixes[0].Draft)
	require.Contains(t, fixes[0].Body, "The sign was wrong.")
	changed, err := r.Repo.Git("diff", "--name-only", "main", string(fixes[0].Head))
	require.NoError(t, err)
	require.ElementsMatch(t, []string{p.Source, p.Check}, strings.Fields(changed), "nothing that setup left is pushed")
	source, err := r.Repo.File(fixes[0].Branch, p.Source)
	require.NoError(t, err)
	require.Equal(t, strings.TrimSpace(strings.Replace(p.Files[p.Source], "a - b", "a + b", 1)), strings.TrimSpace(source))

	turns := r.Record().Turns
	var kinds []domain.TurnKind
	for _, turn := range turns {
		kinds = append(kinds, turn.Kind)
	}
	require.Equal(t, everyTurn, kinds)
	// One judge told the base, a wrong candidate and a right one apart, so it ran the code of each.
	tries, proof := turns[slices.Index(kinds, domain.TurnRun)].Result.Iterations, turns[len(turns)-1].Result.Proof
	require.Len(t, tries, 2)
	require.True(t, !tries[0].Reading.Passed && tries[1].Kept, "%+v", tries)
	require.True(t, !proof.Before.Passed && proof.After.Passed && proof.Tested, "%+v", proof)
}

var everyTurn = []domain.TurnKind{domain.TurnRank, domain.TurnGround, domain.TurnScope, domain.TurnSelftest, domain.TurnRun, domain.TurnVerify}

func requireVertexShape(t *testing.T, calls []fakemodel.Call) {
	const path = "/v1/projects/" + fakemodel.GoogleProject + "/locations/%s/publishers/anthropic/models/%s"
	require.Regexp(t, fmt.Sprintf("^"+path+"$", "global", "claude-haiku-5-5:(streamR|r)awPredict"), calls[0].Path)
	for _, call := range calls[1:] {
		require.Equal(t, fmt.Sprintf(path, "us-east5", "claude-sonnet-5-5:streamRawPredict"), call.Path)
	}
	for _, call := range calls {
		require.Equal(t, "Bearer "+fakemodel.GoogleToken, call.Header.Get("Authorization"))
		require.Empty(t, call.Header.Get("X-Api-Key"))
		require.Equal(t, "vertex-2023-10-16", gjson.GetBytes(call.Body, "anthropic_version").Str)
		require.False(t, gjson.GetBytes(call.Body, "model").Exists())
	}
}
