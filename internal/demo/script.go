package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

// AgentCommand is the argument that makes our executable call AgentMain.
const AgentCommand = "demo-agent"

// Caller says which turn a request is from, if AgentMain made it.
func Caller(r fakemodel.Request) (turn domain.TurnKind, key domain.Key, isAgent bool) {
	kind, issue, _ := strings.Cut(strings.TrimSpace(r.System), " ")
	key, err := domain.ParseKey(issue)
	return domain.TurnKind(kind), key, err == nil
}

// reply is the scripted model. It bills about what a real one would.
func (s *Stage) reply(r fakemodel.Request) fakemodel.Reply {
	if turn, key, isAgent := Caller(r); isAgent {
		tokens := map[domain.TurnKind]int64{domain.TurnGround: 6_000, domain.TurnScope: 40_000, domain.TurnRun: 25_000}
		return fakemodel.Reply{Text: s.issueFile(key.Number, string(turn)+".sh"), OutputTokens: tokens[turn]}
	}
	for n := 1; s.issueFile(n, "issue.md") != ""; n++ {
		if strings.Contains(r.User, fmt.Sprintf("%s#%d", Repo, n)) {
			return fakemodel.Reply{Text: s.issueFile(n, "rank.json")}
		}
	}
	return fakemodel.Reply{Text: "The script has no line for this."}
}

// AgentMain is the smallest agent of `kind: command`: it sends its prompt through the gateway,
// and runs the answer in the checkout.
func AgentMain() int {
	if err := actAsAgent(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func actAsAgent(ctx context.Context) error {
	if os.Getenv("CRUCIBLE_TURN") == "" {
		return fmt.Errorf("%s runs only inside a turn of `crucible demo`", AgentCommand)
	}
	prompt, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	client := anthropic.NewClient() // the turn's variables lead to the gateway
	stream := client.Messages.NewStreaming(ctx, anthropic.MessageNewParams{
		Model: "claude-sonnet-5-5", MaxTokens: 64_000,
		System:   []anthropic.TextBlockParam{{Text: os.Getenv("CRUCIBLE_TURN") + " " + os.Getenv("CRUCIBLE_ISSUE")}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(string(prompt)))},
	})
	defer stream.Close()
	var script strings.Builder
	for stream.Next() {
		script.WriteString(stream.Current().Delta.Text)
	}
	if err := stream.Err(); err != nil {
		return err
	}
	sh := exec.CommandContext(ctx, "sh", "-ec", script.String())
	sh.Stdout, sh.Stderr = os.Stdout, os.Stderr
	return sh.Run()
}
