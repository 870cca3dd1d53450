package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const (
	providerKey = "sk-made-up-0123456789-abcdefghij"
	sonnet      = "claude-sonnet-5-5"
	theTurn     = "run-1"

	messagesPath  = "/v1/messages"
	responsesPath = "/v1/responses"
	chatPath      = "/v1/chat/completions"
)

var (
	anthropicModel = domain.Model{Provider: domain.Anthropic, Model: sonnet, BaseURL: "http://provider.invalid", KeyEnv: "KEY"}
	openAIModel    = domain.Model{Provider: domain.OpenAI, Model: sonnet, BaseURL: "http://provider.invalid/v1", KeyEnv: "KEY"}
	modelFor       = map[string]domain.Model{messagesPath: anthropicModel, responsesPath: openAIModel, chatPath: openAIModel}
)

type row struct {
	turn       domain.TurnName
	held, cost domain.Money // the cost is the hold until it is settled
	settled    bool
	usage      *domain.Usage
}

// ledger keeps its rows in memory. A turn's token is its name.
type ledger struct {
	mu       sync.Mutex
	grants   map[domain.TurnName]domain.Grant
	turnCap  domain.Money
	dailyCap domain.Money
	rows     []row
	spent    map[domain.TurnName]domain.Money // the empty name has the total
	reports  []error
}

func (l *ledger) Grant(_ context.Context, token domain.Secret) (domain.Grant, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if grant, ok := l.grants[domain.TurnName(token)]; ok {
		return grant, nil
	}
	return domain.Grant{}, domain.ErrNoGrant
}

func (l *ledger) Hold(_ context.Context, turn domain.TurnName, least, most domain.Money) (domain.Hold, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := min(l.turnCap-l.spent[turn], l.dailyCap-l.spent[""])
	if least > left {
		return domain.Hold{}, &domain.OverCapError{Cap: domain.CapTurn, Left: left}
	}
	amount := min(most, left)
	l.rows = append(l.rows, row{turn: turn, held: amount, cost: amount})
	l.spent[turn] += amount
	l.spent[""] += amount
	return domain.Hold{Call: domain.CallID(len(l.rows) - 1), Amount: amount}, nil
}

func (l *ledger) Settle(_ context.Context, call domain.CallID, cost domain.Money, usage *domain.Usage) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &l.rows[call]
	if r.settled {
		panic("settled twice")
	}
	l.spent[r.turn] += cost - r.held
	l.spent[""] += cost - r.held
	r.cost, r.usage, r.settled = cost, usage, true
	return nil
}

func (l *ledger) Called(_ domain.Grant, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reports = append(l.reports, err)
}

func (l *ledger) total() domain.Money {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spent[""]
}

// rig is a gateway between that ledger and the stand-in.
type rig struct {
	*ledger
	*gateway.Gateway
	tb       testing.TB
	provider *fakemodel.Server
}

// newRig reaches the stand-in in process, unless a tweak says otherwise.
func newRig(tb testing.TB, model domain.Model, turnCap domain.Money, script fakemodel.Script, tweaks ...func(*gateway.Options)) *rig {
	r := &rig{tb: tb, provider: fakemodel.New(fakemodel.Options{Key: providerKey, Script: script})}
	r.ledger = &ledger{grants: map[domain.TurnName]domain.Grant{}, spent: map[domain.TurnName]domain.Money{}, turnCap: turnCap, dailyCap: 1e6 * domain.Dollar}
	opts := gateway.Options{Ledger: r.ledger, Observer: r.ledger, Env: testenv.Env(tb, "KEY="+providerKey+"\n"), Transport: r.provider}
	for _, tweak := range tweaks {
		tweak(&opts)
	}
	r.Gateway = gateway.New(opts)
	r.start(theTurn, model)
	return r
}

func (r *rig) start(turn domain.TurnName, model domain.Model) {
	price, ok := new(domain.Profile).Price(model)
	if !ok {
		price, _ = new(domain.Profile).Price(anthropicModel)
	}
	r.grants[turn] = domain.Grant{Turn: turn, Model: model, Price: price}
	r.tb.Cleanup(func() { r.Forget(turn) })
}

func newRequest(ctx context.Context, turn domain.TurnName, path, body string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://gateway.invalid"+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+string(turn))
	return req
}

type reply struct {
	status int
	body   string
	err    error
}

func (r *rig) do(req *http.Request) reply {
	res, err := r.RoundTrip(req)
	if err != nil {
		return reply{err: err}
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return reply{res.StatusCode, string(body), err}
}

func (r *rig) post(path, body string) reply {
	return r.do(newRequest(context.Background(), theTurn, path, body))
}

// requireExact checks that each call stayed within its hold, and that the books agree.
func (r *rig) requireExact() {
	r.tb.Helper()
	for i, row := range r.rows {
		require.True(r.tb, row.settled, "call %d", i)
		require.LessOrEqual(r.tb, row.cost, row.held, "call %d", i)
	}
	require.Equal(r.tb, r.provider.Bill(), r.total())
}

// hello is the smallest request of an API, with more members if given.
func hello(path string, stream bool, more ...string) string {
	rest := `"max_tokens":128000,"messages":[{"role":"user","content":"hello"}]`
	if path == responsesPath {
		rest = `"input":"hello"`
	}
	return fmt.Sprintf(`{"model":%q,"stream":%t,%s}`, sonnet, stream, strings.Join(append(more, rest), ","))
}

func always(reply fakemodel.Reply) fakemodel.Script {
	return func(fakemodel.Request) fakemodel.Reply { return reply }
}

func eachAPI(t *testing.T, test func(t *testing.T, path string, stream bool)) {
	for path := range modelFor {
		for _, stream := range []bool{true, false} {
			t.Run(fmt.Sprint(path[len("/v1/"):], " stream=", stream), func(t *testing.T) { test(t, path, stream) })
		}
	}
}

func quote(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

// source is n bytes of text as an agent reads it.
func source(n int) string {
	const line = "\tif err := store.Update(ctx, \"name\", value); err != nil { // keep the older value when this fails\n"
	return strings.Repeat(line, n/len(line)+1)[:n]
}

// conversation is a request as Claude Code sends it, with a cache marker on the last of its exchanges.
func conversation(model domain.ModelID, results []string) string {
	var messages []string
	for i, result := range results {
		marker := ""
		if i == len(results)-1 {
			marker = `"cache_control":{"type":"ephemeral"},`
		}
		messages = append(messages,
			fmt.Sprintf(`{"role":"assistant","content":[{"type":"tool_use","id":"t%d","name":"Bash","input":{"command":"cat %d.go"}}]}`, i, i),
			fmt.Sprintf(`{"role":"user","content":[{%s"type":"tool_result","tool_use_id":"t%d","content":%s}]}`, marker, i, quote(result)))
	}
	return fmt.Sprintf(`{"model":%q,"max_tokens":128000,"stream":true,"thinking":{"type":"adaptive"},"system":"Fix the issue.",
		"tools":[{"name":"Bash","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"Go."},%s]}`, model, strings.Join(messages, ","))
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
