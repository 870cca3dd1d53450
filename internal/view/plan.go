package view

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/render"
)

// PlanArgs hold the profile to preview. Without one, the plan is of the profile in force.
type PlanArgs struct {
	Preview *domain.Config `json:"preview,omitempty"`
	// Rendered are the manifests that are committed, by file name.
	Rendered map[string][]byte `json:"rendered,omitempty"`
}

// Prospect is the next admission pass.
type Prospect struct {
	Profile   string           `json:"profile"`
	Overrides []string         `json:"overrides"`
	Warnings  []string         `json:"warnings"`
	Budget    reconcile.Budget `json:"budget"`
	Picks     []reconcile.Pick `json:"picks"`
	Waiting   []Waiting        `json:"waiting"`
	Unlisted  []domain.Repo    `json:"unlisted"` // never polled, so their issues are in no pick or forecast
	Forecast  Forecast         `json:"forecast"`
	Review    *Review          `json:"review"` // null unless the preview differs from a profile in force
}

// Waiting counts the issues that wait for one reason.
type Waiting struct {
	Advice
	Count int `json:"count"`
}

// Review is what would change if a previewed profile took force.
type Review struct {
	Against   domain.Revision  `json:"against"`
	Changes   []profile.Change `json:"changes"`
	Appear    []reconcile.Pick `json:"appear"`
	Vanish    []reconcile.Pick `json:"vanish"`
	Manifests []string         `json:"manifests"` // file names
}

func plan(s *snapshot, args PlanArgs) (Prospect, error) {
	if args.Preview != nil {
		if args.Preview.Profile == nil {
			return Prospect{}, badArgument("the preview holds no profile")
		}
		s.from.WorkingTree = nil // it has been read already
	}
	current, err := s.profile()
	if err != nil {
		return Prospect{}, err
	}
	cfg := domain.Config{Name: current.State.Profile, Profile: current.Profile, Overrides: current.State.Overrides}
	if args.Preview != nil {
		cfg = *args.Preview
	}
	schedule, planErr := s.Plan(cfg.Profile, s.now)
	forecast, forecastErr := s.forecast(cfg.Profile)
	repos, reposErr := s.Repos()
	unlisted := slices.DeleteFunc(cfg.Profile.RepoNames(), func(name domain.Repo) bool { return repos[name].Cursor != domain.PollCursor{} })
	prospect := Prospect{
		Profile: cfg.Name, Overrides: orEmpty(cfg.Overrides), Warnings: orEmpty(profile.Warnings(cfg.Profile)),
		Budget: schedule.Budget, Picks: schedule.Picks, Waiting: waitingOf(schedule), Unlisted: unlisted, Forecast: forecast,
	}
	if args.Preview != nil && current.State.InForce {
		prospect.Review, err = s.review(current, args, schedule.Picks)
	}
	return prospect, errors.Join(planErr, forecastErr, reposErr, err)
}

func waitingOf(schedule reconcile.Schedule) []Waiting {
	return mapped(schedule.Waiting, func(w reconcile.Waiting) Waiting { return Waiting{adviceOn(w.Reason, domain.Key{}), w.Count} })
}

func (s *snapshot) review(current *setting, args PlanArgs, picks []reconcile.Pick) (*Review, error) {
	changes := profile.Diff(current.Profile, args.Preview.Profile)
	if len(changes) == 0 {
		return nil, nil
	}
	before, planErr := s.Plan(current.Profile, s.now)
	changed, renderErr := changedManifests(current, args)
	return &Review{
		Against: current.State.Revision, Changes: changes, Manifests: changed,
		Appear: without(picks, before.Picks), Vanish: without(before.Picks, picks),
	}, errors.Join(planErr, renderErr)
}

// without takes a pick whose price alone has changed to be the same pick.
func without(picks, others []reconcile.Pick) []reconcile.Pick {
	return slices.DeleteFunc(slices.Clone(picks), func(p reconcile.Pick) bool {
		return slices.ContainsFunc(others, func(o reconcile.Pick) bool { return o.Key == p.Key && o.Action == p.Action })
	})
}

// changedManifests compares with what is committed or, if nothing is, with what the profile in force renders.
func changedManifests(current *setting, args PlanArgs) ([]string, error) {
	changed := []string{}
	if args.Preview.Profile.Deploy == nil {
		return changed, nil // the daemon then leaves rendered/ alone
	}
	after, err := render.Controller(args.Preview.Name, args.Preview.Profile)
	if err != nil {
		return nil, ArgumentError{err}
	}
	before := args.Rendered
	if len(before) == 0 {
		before, _ = render.Controller(current.State.Profile, current.Profile) // with no deploy section, every file is new
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if !bytes.Equal(before[name], after[name]) {
			changed = append(changed, name)
		}
	}
	return changed, nil
}
