//go:build e2e

package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/state"
)

// BenchmarkGateway calls a daemon's gateway with a live turn's token. The provider replays one
// answer of the stand-in, so that only the hop differs.
func BenchmarkGateway(b *testing.B) {
	atEachSize(b, func(b *testing.B, issues int) {
		f := newFleet(b, fleetRepos)
		_, answer := call(b, f.ModelURL, rig.ModelKey, conversation(0))
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(answer)
		}))
		defer provider.Close()
		proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: provider.Listener.Addr().String()}))
		defer proxy.Close()

		f.File(1)
		f.Set("caps.concurrent_turns", "0")
		f.Run("autopilot", "--once") // ranks the issue
		f.fill(issues)
		f.triage(issues)
		f.Set("agent.command", "sleep 600", "agent.base_url", provider.URL, "caps.concurrent_turns", "1", "caps.ground_usd", "1000", "caps.issue_usd", "5000")
		address := freeAddress(b)
		f.listen("--gateway-listen", address).await("turn=ground-")
		f.awaitRest()
		token := read(f, state.Reader.Identity).Token(f.liveTurns(domain.TurnGround)[0])

		var bare, fresh, known, commits samples
		commit := bareCommit(b)
		for n := range 300 {
			body := conversation(n)
			through := func(times *samples, server string) {
				firstByte, _ := call(b, server, token, body)
				*times = append(*times, firstByte)
			}
			through(&bare, proxy.URL)
			through(&fresh, "http://"+address)
			through(&known, "http://"+address)
			commits.time(commit)
		}
		record(b, "delay, new prompt", fresh.median()-bare.median(), commits.median(), 4)
		record(b, "delay, known prompt", known.median()-bare.median(), commits.median(), 4)
		record(b, "first byte, new prompt", fresh.median(), bare.median(), noTarget)
	})
}

func call(b *testing.B, server string, key domain.Secret, body string) (firstByte span, answer []byte) {
	req, err := http.NewRequest(http.MethodPost, server+"/v1/messages", strings.NewReader(body))
	require.NoError(b, err)
	req.Header.Set("X-Api-Key", key.Reveal())
	req.Header.Set("Anthropic-Version", "2023-06-01")
	start := time.Now()
	res, err := http.DefaultClient.Do(req)
	require.NoError(b, err)
	defer res.Body.Close()
	stream := bufio.NewReader(res.Body)
	_, _ = stream.Peek(1) // its error comes again
	firstByte = span(time.Since(start))
	answer, err = io.ReadAll(stream)
	require.NoError(b, err)
	require.Equal(b, http.StatusOK, res.StatusCode, "%s", answer)
	return firstByte, answer
}

// conversation is 400 KB of an agent's reading thirty source files. No two numbers give the same.
func conversation(n int) string {
	file := strconv.Quote(strings.Repeat("\tif err := store.Update(ctx, \"name\", value); err != nil { // keep the older value when this fails\n", 130))
	var exchanges strings.Builder
	for i := range 30 {
		fmt.Fprintf(&exchanges, `,{"role":"assistant","content":[{"type":"tool_use","id":"t%d","name":"Bash","input":{"command":"cat %[1]d.go"}}]}
			,{"role":"user","content":[{"type":"tool_result","tool_use_id":"t%[1]d","content":%s}]}`, i, file)
	}
	return fmt.Sprintf(`{"model":"claude-sonnet-5-5","max_tokens":64000,"stream":true,"cache_control":{"type":"ephemeral"},"system":"Fix issue %d.",
		"tools":[{"name":"Bash","input_schema":{"type":"object"}}],"messages":[{"role":"user","content":"Go."}%s]}`, n, &exchanges)
}

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	return listener.Addr().String()
}
