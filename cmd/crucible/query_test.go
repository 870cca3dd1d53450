package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/view/viewtest"
	"github.com/crucible-dev/crucible/internal/web"
	"github.com/crucible-dev/crucible/reconcile"
)

// questioner runs commands in a config folder that holds viewtest.Profile.
type questioner struct {
	tb     testing.TB
	config string
	vars   []string
}

// asking reads a World's database, or with none the folder's own.
func asking(tb testing.TB, w *viewtest.World) questioner {
	q := questioner{tb: tb, config: tb.TempDir()}
	if q.vars = []string{"CRUCIBLE_CONFIG=" + q.config}; w != nil {
		q.vars = append(q.vars, "CRUCIBLE_STATE="+w.Dir)
	}
	require.NoError(tb, os.Mkdir(filepath.Join(q.config, "profiles"), 0o700))
	q.edit(viewtest.Profile)
	return q
}

func (q questioner) edit(profile string) {
	require.NoError(q.tb, os.WriteFile(filepath.Join(q.config, "profiles/default.yaml"), []byte(profile), 0o600))
}

func (q questioner) with(vars ...string) questioner {
	q.vars = append(q.vars[:len(q.vars):len(q.vars)], vars...)
	return q
}

func (q questioner) run(ctx context.Context, out io.Writer, args ...string) (code int, stderr string) {
	var errOut bytes.Buffer
	code = (&cli{out: out, errOut: &errOut, env: testenv.Env(q.tb, q.vars...)}).execute(ctx, args)
	return code, errOut.String()
}

func (q questioner) ok(args ...string) string {
	var out bytes.Buffer
	code, stderr := q.run(q.tb.Context(), &out, args...)
	require.Equal(q.tb, exitOK, code, "%v: %s", args, stderr)
	return out.String()
}

func (q questioner) json(path string, args ...string) string {
	return gjson.Get(q.ok(append(args, "--json")...), path+"|@ugly").Raw
}

func (q questioner) fails(args ...string) string {
	code, stderr := q.run(q.tb.Context(), io.Discard, args...)
	require.Equal(q.tb, exitFailed, code, args)
	return stderr
}

func TestQueriesAnswerBeforeAnyDatabaseAndWriteNothing(t *testing.T) {
	q := asking(t, nil)
	for _, command := range []string{"ls", "ps", "events"} {
		require.Equal(t, "[]\n", q.ok(command, "--json"))
	}
	require.Equal(t, `[[],[]]`, q.json("[needs,parked]", "inbox"))
	require.Equal(t, `[[],[],null]`, q.json("[picks,waiting,review]", "plan"))
	require.Equal(t, `[0,[],[]]`, q.json("[total.spent_usd,by_day,lines]", "report"))
	require.JSONEq(t, `[{"daily_usd":50,"spent_usd":0,"reserved_usd":0}, false, "",
		{"new":0,"scoped":0,"awaiting-approval":0,"running":0,"pr-open":0,"parked":0,"done":0}]`, q.json("[budget,paused,config.error,counts]", "status"))
	for _, command := range []string{"ls", "ps", "events", "inbox", "plan", "report", "status"} {
		q.ok(command)
	}
	require.Contains(t, q.fails("show", "7"), "acme/widgets#7 is not tracked")
	require.NoDirExists(t, filepath.Join(q.config, ".crucible"))

	q.edit(viewtest.Profile + "pasued: true\n")
	require.Contains(t, q.json("config.error", "status"), "pasued", "bad news is still an answer")
	require.Contains(t, q.fails("plan"), "pasued")
}

func TestLsKeepsItsContract(t *testing.T) {
	w := viewtest.New(t)
	for n, step := range []viewtest.Step{viewtest.Discovered, viewtest.Ranked, viewtest.Offered} {
		w.Add(viewtest.Key(n+1), "An issue", step)
	}
	w.Override(viewtest.Key(2), reconcile.VerbPark, "not now")
	w.List(w.Listing(viewtest.Key(3), "Edited"))
	q := asking(t, w)
	require.JSONEq(t, `[
		["acme/widgets#3", "Edited", "awaiting-approval", "T1", null, null, null, true, 2.156234899],
		["acme/widgets#1", "An issue", "new", null, null, null, null, false, 0],
		["acme/widgets#2", "An issue", "parked", "T1", "human", "not now", "by-hand", false, 0.001234567]]`,
		q.json("#.[key,title,status,tier,parked_by,park_reason,park_code,pack_outdated,spent_usd]", "ls"))
	require.Equal(t, "acme/widgets#2\tparked\tT1\t$0.0012\tby-hand\tAn issue\n", q.ok("ls", "--status", "Parked", "--repo", "ACME/Widgets"))
	require.Contains(t, q.fails("ls", "--status", "parkd"), "write one of new, scoped")
	require.Contains(t, q.ok("__complete", "show", "ACME/widgets#3"), "acme/widgets#3\tEdited\n:")
	require.Contains(t, q.ok("__complete", "ls", "--status", ""), "awaiting-approval\n")
}

func TestStatusReportsTheProfileInForceAndWhatIsWrong(t *testing.T) {
	w := viewtest.New(t)
	require.Contains(t, asking(t, w).with("CONTROLLER_PRESCOPE_GROUNDED=false").ok("status"), "is set here, but was not")
	w.Config.Overrides = []string{"CONTROLLER_PRESCOPE_GROUNDED sets prescope_grounded to false"}
	w.Configure(func(p *domain.Profile) { p.Caps.Daily = 7 * domain.Dollar })
	w.Reject("caps.daly_usd: unknown field")
	w.Hold(reconcile.Hold{Scope: reconcile.HoldAll, Reason: reconcile.WaitPaused, Detail: "for the release"})
	q := asking(t, w)
	q.edit("not: [a profile")
	require.Equal(t, `[7,true,"`+string(w.Config.Revision)+`","caps.daly_usd: unknown field"]`, q.json("[budget.daily_usd,paused,config.revision,config.error]", "status"))
	text := q.ok("status")
	for _, part := range []string{"CONTROLLER_PRESCOPE_GROUNDED", "0badc0ffee15 is rejected", "daly_usd", "for the release", "crucible resume"} {
		require.Contains(t, text, part)
	}
}

func TestPlanReviewsAnEdit(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "Workable", viewtest.Grounded)
	w.Add(viewtest.Key(2), "Needs a GPU", viewtest.Discovered)
	w.Judge(viewtest.Key(2), domain.TurnRank, domain.T3)
	q := asking(t, w)
	require.Equal(t, `[[["acme/widgets#1","scope",4]],[["allow_t3",1]],null]`, q.json("[picks.#.[key,action,max_usd],waiting.#.[reason,count],review]", "plan"))

	q.edit(viewtest.Profile + "allow_t3: true\n")
	text := q.with("CONTROLLER_PRESCOPE_GROUNDED=false").ok("plan")
	for _, part := range []string{"CONTROLLER_PRESCOPE_GROUNDED sets", "allow_t3: false → true", "+ scope acme/widgets#2, at most $4.00", "nothing restarts"} {
		require.Contains(t, text, part)
	}

	deploy := func(tag string) string {
		return viewtest.Profile + "paused: true\ndeploy: {namespace: crucible, image: 'registry.example/crucible:" + tag + "', config_url: 'https://git.example/config.git'}\n"
	}
	q.edit(deploy("1"))
	q.ok("deploy", "render", "--controller", "--out", filepath.Join(q.config, "rendered/default"))
	q.edit(deploy("2"))
	require.Equal(t, `[[],["acme/widgets#1"],["deployment.yaml"]]`, q.json("review.[appear,vanish.#.key,manifests]", "plan"))
}

func TestAHostileTitleStaysText(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), viewtest.Hostile, viewtest.Offered)
	w.Add(viewtest.Key(2), viewtest.Hostile, viewtest.Ranked)
	w.Turn(viewtest.Key(2), domain.TurnGround, domain.TurnResult{
		Outcome: domain.OutcomeDone, Verdict: &domain.Verdict{Tier: domain.Stale, Rationale: viewtest.Hostile, Evidence: []string{"a.go:1"}},
	})
	w.Add(viewtest.Key(3), viewtest.Hostile, viewtest.Grounded)
	w.Add(viewtest.Key(4), viewtest.Hostile, viewtest.Approved)
	w.Start(viewtest.Key(4), domain.TurnRun)
	q := asking(t, w)
	for _, command := range []string{"ls", "show 1", "show 2", "inbox", "plan", "ps", "events", "report --by issue", "report --by issue --csv", "__complete show acme"} {
		text := q.ok(strings.Fields(command)...)
		require.Contains(t, text, "<script>document.title", command)
		require.NotRegexp(t, "[\x1b\x07\u202e]", text, command)
	}
	records, err := csv.NewReader(strings.NewReader(q.ok("report", "--by", "issue", "--csv"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, records, 5)
	for _, record := range records[1:] {
		require.True(t, strings.HasPrefix(record[1], "'=cmd"), record[1])
	}
	for _, command := range []string{"inbox --markdown", "report --by issue --markdown"} {
		text := q.ok(strings.Fields(command)...)
		require.Contains(t, text, `\<script\>`, command)
		require.NotRegexp(t, `[^\\]<(script|img|!)|@here|\x1b`, text, command)
	}
	require.Contains(t, q.ok("inbox", "--markdown"), "  - `a.go:1`")
}

func TestADaemonGivesTheSameAnswers(t *testing.T) {
	w := viewtest.Fleet(t, 400, 3)
	server, err := web.Listen(web.Options{Addr: "0", Token: "made-up", Store: w.Store, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	go server.Serve(t.Context()) //nolint:errcheck // the questions below would fail
	local := asking(t, w)
	remote := local.with("CRUCIBLE_STATE="+t.TempDir(), "CRUCIBLE_SERVER="+server.URL(), "CRUCIBLE_SERVER_TOKEN=made-up\n")
	clock := regexp.MustCompile(`(?m)^  "at": .*|_seconds": \d+`)
	for _, command := range []string{"ls", "ls --status done --limit 3", "show acme/widgets#1", "status", "inbox", "plan", "ps", "logs acme/widgets#1", "events --last 7", "report --since 7d"} {
		args := append(strings.Fields(command), "--json")
		require.Equal(t, clock.ReplaceAllString(local.ok(args...), ""), clock.ReplaceAllString(remote.ok(args...), ""), command)
	}
	require.Equal(t, local.fails("show", "acme/cli#9999"), remote.fails("show", "acme/cli#9999"))
	require.Contains(t, remote.with("CRUCIBLE_SERVER_TOKEN=wrong").fails("status"), "missing or wrong")

	t.Chdir(t.TempDir())
	require.Equal(t, `["default",null]`, remote.with("CRUCIBLE_CONFIG=").json("[profile,review]", "plan"), "outside a config repo, the plan is of the profile in force")
}

// reacting is an output that does something at each write.
type reacting func(written string)

func (r reacting) Write(p []byte) (int, error) {
	r(string(p))
	return len(p), nil
}

func TestEventsFollowUntilInterrupted(t *testing.T) {
	w := viewtest.New(t)
	w.Add(viewtest.Key(1), "First", viewtest.Ranked)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var keys []string
	code, stderr := asking(t, w).run(ctx, reacting(func(line string) {
		if keys = append(keys, gjson.Get(line, "key").Str); len(keys) == 1 {
			w.Add(viewtest.Key(2), "Second", viewtest.Ranked)
		} else {
			interrupt()
		}
	}), "events", "--follow", "--json", "--kind", "verdict")
	require.Equal(t, exitOK, code, stderr)
	require.Equal(t, []string{"acme/widgets#1", "acme/widgets#2"}, keys)
}
