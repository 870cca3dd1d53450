//go:build e2e

package gateway_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv"
)

// TestRealAgents runs itself again in a network namespace, where the agents can reach the gateway and nothing else.
func TestRealAgents(t *testing.T) {
	claude, codex := testenv.Tool(t, "npm/node_modules/.bin/claude"), testenv.Tool(t, "npm/node_modules/.bin/codex")
	if os.Getenv("CRUCIBLE_TEST_ISOLATED") == "" {
		cmd := exec.CommandContext(t.Context(), "bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", "--bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
			os.Args[0], "-test.run=^TestRealAgents$", "-test.v", "-test.timeout=3m")
		cmd.Env = testenv.Environ(t, "CRUCIBLE_TEST_ISOLATED=1", "CRUCIBLE_TOOLS="+os.Getenv("CRUCIBLE_TOOLS"))
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		t.Logf("%s", out)
		return
	}

	const steps, resultBytes = 5, 8000
	for _, id := range []domain.ModelID{sonnet, "claude-haiku-4-5-20251001", "gpt-5.5", "gpt-6.3-astra", "my-model"} {
		t.Run(string(id), func(t *testing.T) {
			model := openAIModel
			if strings.HasPrefix(string(id), "claude") {
				model = anthropicModel
			}
			model.Model = id
			r := newRig(t, model, 4*domain.Dollar, func(req fakemodel.Request) fakemodel.Reply {
				if len(req.Results) == steps {
					return fakemodel.Reply{Text: "all done"}
				}
				return fakemodel.Reply{Text: "next", Thinking: 300, Shell: fmt.Sprintf("yes 'a line of text' | head -c %d; echo step-$((%d+1))", resultBytes, len(req.Results))}
			})
			server := httptest.NewServer(r)
			defer server.Close()
			run := func() (string, error) {
				cmd := exec.CommandContext(t.Context(), claude, "-p", "go", "--bare", "--model", string(id), "--output-format", "json", "--allowedTools", "Bash")
				if model.Provider == domain.OpenAI {
					cmd = exec.CommandContext(t.Context(), codex, "exec", "--json", "--skip-git-repo-check", "--sandbox", "danger-full-access", "-m", string(id),
						"-c", `web_search="disabled"`, "-c", "features.view_image=false", "-c", `model_provider="g"`,
						"-c", fmt.Sprintf(`model_providers.g={name="g",base_url="%s/v1",env_key="TOKEN",wire_api="responses"}`, server.URL), "go")
				}
				cmd.Dir = t.TempDir()
				cmd.Env = testenv.Environ(t, "ANTHROPIC_BASE_URL="+server.URL, "ANTHROPIC_API_KEY="+theTurn, "TOKEN="+theTurn, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
				out, err := cmd.CombinedOutput()
				return string(out), err
			}

			out, err := run()
			require.NoError(t, err, out)
			require.Contains(t, out, "all done")
			calls := r.provider.Calls()
			require.Len(t, calls, steps+1)
			require.Contains(t, calls[steps].Results[steps-1], fmt.Sprint("step-", steps))
			r.requireExact()

			// The conversation is recognised from call to call: only its newest exchange is bounded by its bytes.
			last, price := calls[steps], r.grants[theTurn].Price
			require.Less(t, r.rows[steps].held, price.Worst(last.Usage.Prompt()+resultBytes*3/2, last.MaxTokens, domain.CacheShort))

			r.turnCap = r.total()
			out, err = run()
			require.Error(t, err)
			require.Contains(t, out, "out of budget")
			require.Len(t, r.provider.Calls(), steps+1)
		})
	}
}
