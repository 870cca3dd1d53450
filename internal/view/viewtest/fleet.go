package viewtest

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/state"
)

var (
	repoNames = []domain.Repo{"acme/widgets", "acme/gateway", "acme/cli", "acme/scheduler", "acme/sdk-go"}
	subjects  = []string{"Pagination", "The retry loop", "Config reload", "CSV export", "Name lookup", "Token refresh", "The file watcher", "Bulk delete", "Log rotation", "Date parsing", "The cache"}
	symptoms  = []string{"drops the last page", "panics", "leaks a goroutine", "is quadratic", "ignores the timeout", "returns stale results", "hangs"}
	settings  = []string{"on an empty response", "after a restart", "with more than 1,000 items", "when the path has a space", "behind a proxy", "on Windows", "under load", "across midnight UTC"}
)

// Fleet is a month of a made-up loop's history, up to now, the same on every run. Its first
// issue, Key(1), has been merged.
func Fleet(tb testing.TB, issues, repos int) *World {
	f := &fleet{World: New(tb), random: rand.New(rand.NewPCG(7, 7))}
	f.Configure(func(p *domain.Profile) {
		settings := p.Repos[0]
		for p.Repos = nil; len(p.Repos) < repos; p.Repos = append(p.Repos, settings) {
			settings.Name = RepoName(len(p.Repos))
		}
	})
	now := f.Now
	f.Write(func(*state.Tx) error {
		for day := 29; day > 0; day-- {
			f.Now = now.Truncate(24*time.Hour).AddDate(0, 0, -day)
			f.pastDay()
			for f.count < (issues-20)*(30-day)/29 {
				f.backlog()
			}
		}
		f.today(now)
		for f.count < issues {
			f.add(Discovered)
		}
		return nil
	})
	return f.World
}

// RepoName names a Fleet's repositories, from 0.
func RepoName(n int) domain.Repo {
	if n < len(repoNames) {
		return repoNames[n]
	}
	return domain.Repo(fmt.Sprintf("acme/service-%d", n))
}

type fleet struct {
	*World
	random *rand.Rand
	count  int
}

func (f *fleet) add(to Step) domain.Key {
	repos := f.Config.Profile.Repos
	key := domain.Key{Repo: repos[f.count%len(repos)].Name, Number: 1 + f.count/len(repos)}
	f.count++
	pick := func(words []string) string { return words[f.random.IntN(len(words))] }
	f.Add(key, pick(subjects)+" "+pick(symptoms)+" "+pick(settings), to)
	return key
}

func (f *fleet) pastDay() {
	for range 1 + f.random.IntN(4) {
		key := f.add(Offered)
		f.Pass(time.Duration(f.random.IntN(90)) * time.Minute)
		f.Advance(key, Offered, Proposed)
		f.Pass(time.Duration(f.random.IntN(150)) * time.Minute)
		f.Advance(key, Proposed, Merged)
	}
	for range f.random.IntN(5) {
		f.Judge(f.add(Ranked), domain.TurnGround, domain.Stale)
	}
	for range f.random.IntN(3) {
		f.Turn(f.add(Grounded), domain.TurnScope, domain.TurnResult{Outcome: domain.OutcomeRejected, Rejection: domain.RejectSelftest, Detail: "the judge passes on the untouched base"})
	}
	for range f.random.IntN(3) {
		f.Turn(f.add(Approved), domain.TurnRun, domain.TurnResult{Outcome: domain.OutcomeRejected, Rejection: domain.RejectNoImprovement, Detail: "6 candidates, none better than the base"})
	}
}

func (f *fleet) backlog() {
	tiers := []domain.Tier{domain.T0, domain.T0, domain.T0, domain.T0, domain.T1, domain.T2, domain.T2, domain.T3, domain.TierN, domain.TierN}
	f.Judge(f.add(Discovered), domain.TurnRank, tiers[f.random.IntN(len(tiers))])
}

func (f *fleet) today(now time.Time) {
	for i, step := range []Step{Proposed, Offered, Proposed, Offered} {
		f.Now = now.Add(-time.Duration(4-i) * 95 * time.Minute)
		f.add(step)
	}
	for i, kind := range []domain.TurnKind{domain.TurnRun, domain.TurnScope, domain.TurnGround} {
		f.Now = now.Add(-time.Hour)
		key := f.add([]Step{Approved, Grounded, Ranked}[i])
		f.Now = now.Add(-time.Duration(2-i)*4*time.Minute - 20*time.Second)
		f.Bill(f.Start(key, kind), f.Config.Profile.TurnCap(kind)*domain.Money(41-9*i)/100)
	}
	f.Now = now
}
