package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

func TestOrdinaryTurnUsesMostOfItsCap(t *testing.T) {
	const limit = 4 * domain.Dollar
	r := newRig(t, anthropicModel, limit, always(fakemodel.Reply{OutputTokens: 10_000}))
	var results []string
	var got reply
	for got.status != http.StatusBadRequest {
		results = append(results, source(13_000))
		got = r.post(messagesPath, conversation(sonnet, results))
	}
	t.Logf("%s of %s in %d calls, the last of %d KB", r.total(), limit, len(r.rows), len(r.provider.Calls()[len(r.rows)-1].Body)/1000)
	require.Contains(t, got.body, "out of budget")
	require.ErrorAs(t, r.reports[len(r.reports)-1], new(*domain.OverCapError))
	require.GreaterOrEqual(t, r.total(), limit*80/100)
	r.requireExact()
}

func TestParallelCallsShareTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, anthropicModel, domain.Dollar, always(fakemodel.Reply{Delay: time.Minute, OutputTokens: 500}))
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() { r.post(messagesPath, hello(messagesPath, true)) })
		}
		synctest.Wait()
		require.Equal(t, 3, r.provider.Count(), "each asks for more than the whole cap")
		calls.Wait()

		require.Equal(t, make([]error, 20), r.reports)
		for _, call := range r.provider.Calls() {
			require.GreaterOrEqual(t, call.MaxTokens, int64(16_000))
		}
		r.requireExact()
	})
}

func TestOutputLimitRisesWithNeedAndFallsWithMoney(t *testing.T) {
	r := newRig(t, anthropicModel, 3*domain.Dollar, always(fakemodel.Reply{OutputTokens: 1e6}))
	for r.post(messagesPath, hello(messagesPath, true)).status == http.StatusOK {
		r.requireExact()
	}
	var limits []int64
	for _, call := range r.provider.Calls() {
		limits = append(limits, call.MaxTokens/1000)
	}
	require.Equal(t, []int64{32, 64, 128, 75}, limits)
}

// With every reply as long as it may be and no cache hit, a bound that is too low shows as a cost above its hold.
func TestBoundHoldsHoweverAConversationChanges(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		const thinking = 3000
		r := newRig(t, anthropicModel, 1000*domain.Dollar, always(fakemodel.Reply{Thinking: thinking}))
		var messages, seals []string
		for step := range rapid.IntRange(1, 8).Draw(rt, "calls") {
			blocks := []string{
				`{"type":"text","text":` + quote(strings.Repeat(rapid.SampledFrom([]string{"prose ", "#", "\x01", "漢"}).Draw(rt, "text"), 3000)) + "}",
				`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}`,
			}
			added := `{"role":"user","content":[` + rapid.SampledFrom(append(blocks, seals...)).Draw(rt, "block") + "]}"
			from := rapid.IntRange(0, len(messages)).Draw(rt, "from")
			to := rapid.IntRange(from, len(messages)).Draw(rt, "to")
			messages = slices.Replace(messages, from, to, slices.Repeat([]string{added}, rapid.IntRange(1, 4).Draw(rt, "copies"))...)
			cache := rapid.SampledFrom([]string{"null", `{"type":"ephemeral"}`, `{"type":"ephemeral","ttl":"1h"}`}).Draw(rt, "cache")

			got := r.post(messagesPath, fmt.Sprintf(`{"model":%q,"max_tokens":%d,"system":"%d","cache_control":%s,"messages":[%s]}`,
				sonnet, thinking, step, cache, strings.Join(messages, ",")))
			require.Equal(rt, http.StatusOK, got.status, got.body)
			require.LessOrEqual(rt, r.rows[step].cost, r.rows[step].held)
			seals = append(seals, gjson.Get(got.body, "content.0").Raw)
		}
	})
}

func TestEightTurnsSpendingInParallel(t *testing.T) {
	for seed := range uint64(12) {
		faults := seed%2 == 1
		t.Run(fmt.Sprint("seed=", seed, " faults=", faults), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { spendInParallel(t, seed, faults) })
		})
	}
}

func spendInParallel(t *testing.T, seed uint64, faults bool) {
	const turnCap, dailyCap = 2 * domain.Dollar, 12 * domain.Dollar
	r := newRig(t, anthropicModel, turnCap, func(req fakemodel.Request) fakemodel.Reply {
		dice, _ := strconv.ParseUint(strings.Fields(req.User)[1], 10, 64)
		random := rand.New(rand.NewPCG(seed, dice))
		reply := fakemodel.Reply{OutputTokens: 1 << random.IntN(18), Delay: time.Duration(random.IntN(1e9))}
		if fault := random.IntN(10); faults {
			reply.Cut, reply.NoUsage, reply.Status = fault < 2, fault == 2, map[int]int{3: 529, 4: 504}[fault]
		}
		return reply
	})
	r.dailyCap = dailyCap
	paths := []string{messagesPath, responsesPath, chatPath}
	name := func(i int) domain.TurnName { return domain.TurnName(fmt.Sprint("run-", i)) }
	for i := range 8 {
		r.start(name(i), modelFor[paths[i%3]])
	}
	var agents sync.WaitGroup
	for i := range 8 * 4 {
		agents.Go(func() {
			turn, path, random := name(i%8), paths[i%8%3], rand.New(rand.NewPCG(seed, uint64(i)))
			for status := 0; status != http.StatusBadRequest; {
				text := quote(fmt.Sprint(turn, " ", random.Uint64(), " ", source(random.IntN(20_000))))
				status = r.do(newRequest(t.Context(), turn, path, strings.Replace(hello(path, random.IntN(4) > 0), `"hello"`, text, 1))).status
			}
		})
	}
	agents.Wait()

	bills := map[domain.TurnName]domain.Money{}
	for _, call := range r.provider.Calls() {
		bills[domain.TurnName(strings.Fields(call.User)[0])] += call.Cost
	}
	require.Len(t, bills, 8)
	for turn, bill := range bills {
		require.LessOrEqual(t, bill, r.spent[turn])
		require.LessOrEqual(t, r.spent[turn], turnCap)
	}
	require.LessOrEqual(t, r.total(), dailyCap)
	require.Greater(t, r.total(), dailyCap*8/10)
	if !faults {
		r.requireExact()
	}
}
