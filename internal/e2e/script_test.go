//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/reconcile"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			s := &script{Rig: rig.New(t)}
			testscript.Run(t, testscript.Params{Files: []string{file}, Setup: s.setup, Cmds: s.commands()})
		})
	}
}

// script gives a test script the rig, and the people who act on its repository.
type script struct {
	*rig.Rig
	ts *testscript.TestScript
}

func (s *script) setup(env *testscript.Env) error {
	env.Vars = append([]string{"WORK=" + env.WorkDir, "CONFIG=" + s.Dir}, s.Environ...)
	env.Setenv("PATH", filepath.Dir(rig.Binary)+":"+env.Getenv("PATH"))
	env.Cd = s.Dir
	return nil
}

func (s *script) commands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, do := range map[string]func(args []string){
		// set PATH VALUE...: edit the profile
		"set": func(a []string) { s.Set(a...) },
		// issue BODY...: a stranger files one issue for each
		"issue": func(a []string) {
			for _, body := range a {
				s.Repo.OpenIssue(fakehub.Stranger, "add subtracts", body)
			}
		},
		// These take a THREAD: an issue's number, or pack:N or fix:N for our newest pull request about issue N.
		"edit":    func(a []string) { s.thread(a[0]).Edit("add subtracts", a[1]) },
		"close":   func(a []string) { s.thread(a[0]).Close() },
		"reopen":  func(a []string) { s.thread(a[0]).Reopen() },
		"merge":   func(a []string) { s.ts.Check(s.thread(a[0]).Merge(fakehub.Maintainer)) },
		"comment": func(a []string) { s.thread(a[0]).Comment(domain.Login(a[1]), a[2]) },
		"review":  s.review,
		"push":    s.push,
		"pull":    s.pull,
		"pulls":   s.pulls,
		"fork": func(a []string) {
			_, err := s.Repo.Fork(domain.Repo(a[0]))
			s.ts.Check(err)
		},
		// app sets $APP_KEY to the App's key; token LOGIN sets $GITHUB_TOKEN to one of that account's
		"app": func([]string) {
			key, err := s.Hub.AppKey()
			s.ts.Check(err)
			s.ts.Setenv("APP_KEY", key)
		},
		"token": func(a []string) { s.ts.Setenv("GITHUB_TOKEN", s.Hub.TokenFor(domain.Login(a[0]))) },
		// refuse METHOD PATH STATUS: GitHub answers so until heal
		"refuse": func(a []string) {
			s.Hub.Inject(fakehub.Fault{Method: a[0], Path: a[1], Status: s.number(a[2]), Times: fakehub.Always})
		},
		// outage STATUS: the model answers so until heal
		"outage": func(a []string) {
			s.Script.Edit(func(_ domain.TurnKind, r *fakemodel.Reply) { r.Status = s.number(a[0]) })
		},
		"heal":    func([]string) { s.Hub.Heal(); s.Script.Edit(nil) },
		"hold":    func(a []string) { s.Script.Hold(domain.TurnKind(a[0])) },
		"release": func(a []string) { s.Script.Release(domain.TurnKind(a[0])) },
		"asked":   s.asked,
		"prompt":  s.prompt,
		"issues":  s.issues,
		"await":   s.await,
		"bill":    s.bill,
		"writes":  func([]string) { fmt.Fprintln(s.ts.Stdout(), s.Hub.ResetCounts().Writes) },
	} {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			s.ts = ts
			do(args)
		}
	}
	return commands
}

func (s *script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.ts.Check(err)
	return n
}

func (s *script) newest(name string) fakehub.Pull {
	kind, issue, _ := strings.Cut(name, ":")
	pulls := rig.Pulls(s.Repo, rig.PullKind(kind), s.number(issue))
	if len(pulls) == 0 {
		s.ts.Fatalf("there is no %s", name)
	}
	return pulls[len(pulls)-1]
}

func (s *script) thread(name string) *fakehub.Thread {
	if strings.Contains(name, ":") {
		return s.Hub.Thread(s.newest(name).Key)
	}
	return s.Hub.Thread(domain.Key{Repo: rig.RepoName, Number: s.number(name)})
}

// review THREAD LOGIN VOTE [BODY [INLINE]]
func (s *script) review(a []string) {
	var inline []fakehub.Inline
	if a = append(a, ""); len(a) > 5 {
		inline = []fakehub.Inline{{Path: "lib.sh", Line: 1, Body: a[4]}}
	}
	_, err := s.thread(a[0]).Review(domain.Login(a[1]), fakehub.Vote(a[2]), a[3], inline...)
	s.ts.Check(err)
}

// push main|THREAD PATH TEXT: the maintainer commits a file
func (s *script) push(a []string) {
	change := fakehub.Change{Message: "A person's commit", Files: fakehub.Files{a[1]: a[2] + "\n"}}
	if a[0] != "main" {
		change.Branch = s.newest(a[0]).Branch
	}
	_, err := s.Repo.Commit(change)
	s.ts.Check(err)
}

// pull THREAD prints a pull request: its state, texts, commits and diff.
func (s *script) pull(a []string) {
	p, out := s.newest(a[0]), s.ts.Stdout()
	log, err := s.Hub.Repo(p.From).Git("log", "--patch", "--format=commit by %an: %B", string(p.Base)+".."+string(p.Head))
	s.ts.Check(err)
	fmt.Fprintf(out, "%s draft=%t from=%s base=%s\n%s\n%s\n%s\n", p.Phase, p.Draft, p.From, p.Base, p.Title, p.Body, log)
	for _, c := range p.Comments {
		fmt.Fprintf(out, "comment by %s: %s\n", c.By, strings.ReplaceAll(c.Body, "\n", " "))
	}
}

// pulls PACKS FIXES requires so many of our pull requests in all.
func (s *script) pulls(a []string) {
	counts := map[string]int{}
	for _, p := range s.Repo.Pulls() {
		counts[strings.Split(string(p.Branch), "/")[1]]++
	}
	if counts["pack"] != s.number(a[0]) || counts["fix"] != s.number(a[1]) {
		s.ts.Fatalf("the pull requests are %v", counts)
	}
}

// asked KIND N requires that the model has had so many calls from turns of a kind; N+ waits for at least so many.
func (s *script) asked(a []string) {
	count := func() int { return s.Script.Asked(domain.TurnKind(a[0])) }
	if least, wait := strings.CutSuffix(a[1], "+"); wait {
		rig.Await(s.TB, "the call", func() bool { return count() >= s.number(least) })
	} else if count() != s.number(a[1]) {
		s.ts.Fatalf("there were %d", count())
	}
}

// prompt prints the last call's.
func (s *script) prompt([]string) {
	calls := s.Model.Calls()
	fmt.Fprintln(s.ts.Stdout(), calls[len(calls)-1].User)
}

// row is the contract of `ls --json`.
type row struct {
	Key          domain.Key         `json:"key"`
	Title        string             `json:"title"`
	Status       reconcile.Status   `json:"status"`
	Tier         *domain.Tier       `json:"tier"`
	ParkedBy     reconcile.ParkedBy `json:"parked_by"`
	ParkReason   string             `json:"park_reason"`
	PackOutdated bool               `json:"pack_outdated"`
	Spent        domain.Money       `json:"spent_usd"`
}

// plan is the contract of `plan --json`.
type plan struct {
	Budget  reconcile.Budget    `json:"budget"`
	Picks   []reconcile.Pick    `json:"picks"`
	Waiting []reconcile.Waiting `json:"waiting"`
}

// summary is a line for each issue, pick and reason to wait.
func summary(r *rig.Rig) string {
	var out strings.Builder
	for _, is := range rig.Query[[]row](r, "ls") {
		tier := domain.Tier("unranked")
		if is.Tier != nil {
			tier = *is.Tier
		}
		line := fmt.Sprintf("#%d %s %s %s %s", is.Key.Number, is.Status, tier, is.ParkedBy, is.ParkReason)
		if is.PackOutdated {
			line += " outdated"
		}
		fmt.Fprintln(&out, strings.Join(strings.Fields(line), " "))
	}
	next := rig.Query[plan](r, "plan")
	for _, pick := range next.Picks {
		fmt.Fprintf(&out, "next: %s #%d for %s\n", pick.Action, pick.Key.Number, pick.Max)
	}
	for _, w := range next.Waiting {
		fmt.Fprintf(&out, "waiting: %d for %s\n", w.Count, w.Reason)
	}
	return out.String()
}

// issues PATTERN... requires each to match a line of the summary, from its start.
func (s *script) issues(patterns []string) {
	if text := summary(s.Rig); !matchesAll(text, patterns) {
		s.ts.Fatalf("no match in:\n%s", text)
	}
}

// await is issues for a daemon that is still at work.
func (s *script) await(patterns []string) {
	rig.Await(s.TB, fmt.Sprint(patterns), func() bool { return matchesAll(summary(s.Rig), patterns) })
}

func matchesAll(text string, patterns []string) bool {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(text) {
			return false
		}
	}
	return true
}

// bill requires the ledger to equal the provider's own count.
func (s *script) bill([]string) {
	var ledger domain.Money
	for _, is := range rig.Query[[]row](s.Rig, "ls") {
		ledger += is.Spent
	}
	if difference := ledger - s.Model.Bill(); difference < 0 || difference >= domain.Cent || ledger == 0 {
		s.ts.Fatalf("the ledger has %s and the provider bills %s", ledger.Decimal(), s.Model.Bill().Decimal())
	}
}
