// Package agent knows the agent programs: what each is told, how it is started, and how its output reads.
package agent

import (
	"fmt"
	"strconv"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Setting is where an agent finds itself.
type Setting struct {
	Gateway string // the gateway's URL
	Token   domain.Secret
	Config  string        // an empty folder for the program's own files
	Stall   time.Duration // how long it may be silent
}

// Invocation starts an agent. The prompt goes to its standard input, and the token is only ever in Env.
type Invocation struct {
	Args []string
	Env  []string
}

// Programs names the executables that an agent needs on the PATH.
func Programs(a domain.Agent) []string {
	if a.Kind == domain.AgentCommand {
		return nil
	}
	return []string{string(a.Kind)}
}

// Remedy says how to get an agent's program.
func Remedy(a domain.Agent) string {
	pkg := map[domain.AgentKind]string{domain.AgentClaude: "@anthropic-ai/claude-code", domain.AgentCodex: "@openai/codex"}[a.Kind]
	return fmt.Sprintf("install it (npm install -g %s) on the controller's PATH, or on Kubernetes in the runner's image", pkg)
}

// Invoke returns the command for an agent.
func Invoke(a domain.Agent, s Setting) Invocation {
	endpoint := []string{"ANTHROPIC_BASE_URL=" + s.Gateway, "ANTHROPIC_API_KEY=" + s.Token.Reveal()}
	if a.Provider == domain.OpenAI {
		endpoint = []string{"OPENAI_BASE_URL=" + s.Gateway + "/v1", "OPENAI_API_KEY=" + s.Token.Reveal()}
	}
	var in Invocation
	switch a.Kind {
	case domain.AgentClaude:
		in = claude(string(a.Model.Model), s)
	case domain.AgentCodex:
		in = codex(string(a.Model.Model), s)
	default:
		in.Args = []string{"sh", "-c", a.Command}
	}
	in.Env = append(append(in.Env, endpoint...), "CRUCIBLE_MODEL="+string(a.Model.Model))
	return in
}

// The sandbox is what confines an agent, so its own permission prompts and sandbox are off. The flags keep
// out the checkout's settings, hooks and MCP servers, and the tools that the gateway could not price.
func claude(model string, s Setting) Invocation {
	// A command that hangs should cost the agent that command, not its turn.
	commandLimit := strconv.FormatInt((s.Stall * 9 / 10).Milliseconds(), 10)
	in := Invocation{
		Args: []string{
			"claude", "--print", "--bare", "--output-format", "stream-json", "--verbose", "--model", model,
			"--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence",
			"--permission-mode", "bypassPermissions", "--tools", "Bash,Read,Edit",
		},
		Env: []string{
			"CLAUDE_CONFIG_DIR=" + s.Config, "IS_SANDBOX=1",
			"BASH_DEFAULT_TIMEOUT_MS=" + commandLimit, "BASH_MAX_TIMEOUT_MS=" + commandLimit,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
			"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1",
		},
	}
	for _, name := range []string{"ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"} {
		in.Env = append(in.Env, name+"="+model)
	}
	return in
}

func codex(model string, s Setting) Invocation {
	args := []string{
		"codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules",
		"--dangerously-bypass-approvals-and-sandbox", "--model", model,
	}
	for _, setting := range []string{
		`model_provider="crucible"`,
		fmt.Sprintf(`model_providers.crucible={name="crucible",base_url=%q,env_key="OPENAI_API_KEY",wire_api="responses"}`, s.Gateway+"/v1"),
		`web_search="disabled"`, `analytics.enabled=false`, `feedback.enabled=false`, `check_for_update_on_startup=false`,
		`project_doc_max_bytes=0`, `allow_login_shell=false`, `skills.include_instructions=false`, `skills.bundled.enabled=false`,
		// Sub-agents may choose another model, and the rest call services of their own.
		`features.multi_agent=false`, `features.apps=false`, `features.plugins=false`, `features.hooks=false`, `features.memories=false`,
		`features.view_image=false`, // the gateway cannot price an image here, and its refusal would end the turn
	} {
		args = append(args, "-c", setting)
	}
	return Invocation{Args: append(args, "-"), Env: []string{"CODEX_HOME=" + s.Config}}
}
