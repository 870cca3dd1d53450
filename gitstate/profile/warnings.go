package profile

import (
	"fmt"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Warnings says, a sentence each, what a valid profile probably does not mean.
func Warnings(p *domain.Profile) []string {
	var w warnings
	w.addIf(p.Paused, "paused is true, so no paid work starts")
	if p.Caps.Daily == 0 {
		w.addIf(true, "caps.daily_usd is 0, so no model is called and every paid turn waits")
	} else {
		w.checkZeros(p.Caps)
		w.checkMoney(p)
	}
	var untested, exposed, imageless []string
	for _, repo := range p.Repos {
		if repo.Test == "" {
			untested = append(untested, string(repo.Name))
		}
		if repo.CI == domain.CIRun && repo.PushRepo() == repo.Name {
			exposed = append(exposed, string(repo.Name))
		}
		if p.Runner.Kind == domain.RunnerKubernetes && p.Runner.Image == "" && repo.Image == "" {
			imageless = append(imageless, string(repo.Name))
		}
	}
	w.addIf(untested != nil, "no test is set for %s, so fixes are not checked for regressions", some(untested))
	w.addIf(exposed != nil, "ci is run for %s, so an agent's code meets the CI's secrets before a person has read it: set push_to, or ci: hold", some(exposed))
	w.addIf(imageless != nil, "no image is set for %s, so turns run in deploy.image: unless that has the toolchain and the agent, set runner.image", some(imageless))
	w.addIf(p.Runner.Kind == domain.RunnerKubernetes && p.Runner.AcceptOpenNetwork, "runner.accept_open_network is true, so agents may be able to reach the network")
	w.addIf(p.Deadlines.Judge > p.Deadlines.Run, "deadlines.judge (%s) is above deadlines.run (%s), so a slow judge ends the run", p.Deadlines.Judge, p.Deadlines.Run)
	return w
}

type warnings []string

func (w *warnings) addIf(applies bool, format string, args ...any) {
	if applies {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

func (w *warnings) checkZeros(c domain.Caps) {
	for _, limit := range []struct {
		name string
		zero bool
	}{
		{"rank_daily_usd", c.RankDaily == 0}, {"issue_usd", c.Issue == 0}, {"scope_usd", c.Scope == 0}, {"run_usd", c.Run == 0},
		{"scopes_per_day", c.ScopesPerDay == 0}, {"concurrent_ranks", c.ConcurrentRanks == 0}, {"concurrent_runs", c.ConcurrentRuns == 0},
		{"concurrent_turns", c.ConcurrentTurns == 0}, {"awaiting_approval", c.AwaitingApproval == 0}, {"open_prs", c.OpenPRs == 0},
		{"run_iterations", c.RunIterations == 0},
	} {
		w.addIf(limit.zero, "caps.%s is 0, so no new issue can finish", limit.name)
	}
}

// checkMoney follows admission: a turn starts only if its whole cap is free, and a ground turn only if
// the scope after it fits too.
func (w *warnings) checkMoney(p *domain.Profile) {
	c, rank := p.Caps, p.TurnCap(domain.TurnRank)
	w.addIf(c.Ground == 0 && p.PrescopeGrounded, "caps.ground_usd is 0 and prescope_grounded is true, so no new issue can finish")
	w.addIf(c.RankDaily > 0 && rank > min(c.RankDaily, c.Daily), "ranking one issue reserves %s, above the %s that caps.rank_daily_usd and caps.daily_usd allow, so every rank waits", rank, min(c.RankDaily, c.Daily))
	w.addIf(c.Scope > c.Daily, "caps.scope_usd (%s) is above caps.daily_usd (%s), so every scope waits", c.Scope, c.Daily)
	w.addIf(c.Scope <= c.Daily && c.Ground+c.Scope > c.Daily, "caps.ground_usd and caps.scope_usd come to %s, above caps.daily_usd (%s), so every ground turn waits", c.Ground+c.Scope, c.Daily)
	w.addIf(c.Run > c.Daily, "caps.run_usd (%s) is above caps.daily_usd (%s), so every run waits", c.Run, c.Daily)
	all := rank + c.Scope + c.Run
	if p.PrescopeGrounded {
		all += c.Ground
	}
	if largest := max(c.Scope, c.Run); c.Issue > 0 && c.Issue <= largest {
		w.addIf(true, "caps.issue_usd (%s) leaves no room for a turn of %s after ranking, so no issue can finish", c.Issue, largest)
	} else {
		w.addIf(c.Issue > 0 && c.Issue < all, "caps.issue_usd (%s) is below the %s that one issue's turns may cost, so an issue can park before its run", c.Issue, all)
	}
}

func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
