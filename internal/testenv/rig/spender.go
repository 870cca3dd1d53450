package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

// Spender is an agent that calls the model until the gateway says that it is out of budget, and then exits 1.
type Spender string

// Spenders.
const (
	Greedy   Spender = "greedy"   // Lanes calls at once, of any size, again after any fault
	Ordinary Spender = "ordinary" // one cached conversation, which grows by a file with each call
)

// Lanes is how many calls Greedy has open.
const Lanes = 4

const spenderCommand = "spend"

// UseSpender makes the test's own executable the agent. then is a shell command that follows it.
func (r *Rig) UseSpender(s Spender, then string) {
	self, err := os.Executable()
	require.NoError(r.TB, err)
	command := fmt.Sprintf("'%s' %s %s\n%s", self, spenderCommand, s, then)
	r.Set("agent.command", strconv.Quote(command), "sandbox.mounts", fmt.Sprintf("[%q]", filepath.Dir(self)))
}

// SpentBy names the turn whose Spender made a call, or none.
func SpentBy(call fakemodel.Request) domain.TurnName {
	if name, found := strings.CutPrefix(call.System, spenderCommand+" "); found {
		return domain.TurnName(name)
	}
	return ""
}

func (s Spender) spendAll() {
	var lanes sync.WaitGroup
	if s == Ordinary {
		for talk := []anthropic.MessageParam{sourceFile(13_000)}; spend(talk, true); {
			talk = append(talk, anthropic.NewAssistantMessage(anthropic.NewTextBlock("Go on.")), sourceFile(13_000))
		}
		return
	}
	for range Lanes {
		lanes.Go(func() {
			for more := true; more; {
				more = spend([]anthropic.MessageParam{sourceFile(100 + rand.IntN(20_000))}, rand.IntN(2) == 0)
			}
		})
	}
	lanes.Wait()
}

func sourceFile(size int) anthropic.MessageParam {
	line := fmt.Sprintf("\tif err := store.Update(ctx, key%d); err != nil { // keep the record\n", rand.IntN(1000))
	return anthropic.NewUserMessage(anthropic.NewTextBlock(strings.Repeat(line, size/len(line))))
}

// spend makes one call, and reports whether there may be money for another.
func spend(messages []anthropic.MessageParam, cached bool) bool {
	turn, _, _ := strings.Cut(os.Getenv("ANTHROPIC_API_KEY"), ".")
	options := []option.RequestOption{option.WithMaxRetries(0)}
	if cached {
		options = append(options, option.WithJSONSet("cache_control.type", "ephemeral"))
	}
	client := anthropic.NewClient(options...) // the turn's variables lead to the gateway
	stream := client.Messages.NewStreaming(context.Background(), anthropic.MessageNewParams{
		Model: "claude-sonnet-5-5", MaxTokens: 64_000, System: []anthropic.TextBlockParam{{Text: spenderCommand + " " + turn}}, Messages: messages,
	})
	defer stream.Close()
	for more := true; more; {
		more = stream.Next()
	}
	return stream.Err() == nil || !strings.Contains(stream.Err().Error(), "out of budget")
}
