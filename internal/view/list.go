package view

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// Row is an issue in a list. What does not apply to it is null.
type Row struct {
	Key          domain.Key          `json:"key"`
	Title        string              `json:"title"`
	Status       reconcile.Status    `json:"status"`
	Tier         *domain.Tier        `json:"tier"`
	ParkedBy     *reconcile.ParkedBy `json:"parked_by"`
	ParkReason   *string             `json:"park_reason"`
	ParkCode     *reconcile.Reason   `json:"park_code"`
	PackOutdated bool                `json:"pack_outdated"`
	Spent        domain.Money        `json:"spent_usd"`
	Since        time.Time           `json:"since"`
	URL          string              `json:"url"`
}

func rowOf(is *reconcile.Issue) Row {
	row := Row{
		Key: is.Key, Title: is.Upstream.Title, Status: is.Status, PackOutdated: is.PackOutdated(),
		Spent: is.Spent, Since: is.Since, URL: is.Upstream.URL,
	}
	if tier := is.Tier(); tier != "" {
		row.Tier = &tier
	}
	if park := is.Park; park != nil {
		row.ParkedBy, row.ParkReason, row.ParkCode = new(park.By()), new(park.String()), new(park.Reason)
	}
	return row
}

// Listing is a page of issues.
type Listing struct {
	Rows []Row `json:"rows"`
	More bool  `json:"more"` // the limit left some out
	// Counts are of the filter's repository, tier and reason, whatever its statuses and search.
	Counts map[reconcile.Status]int `json:"counts"`
	Repos  []domain.Repo            `json:"repos"`
}

func list(s *snapshot, f state.IssueFilter) (Listing, error) {
	if err := normalise(&f); err != nil {
		return Listing{}, err
	}
	limit := f.Limit
	if limit > 0 {
		f.Limit++
	}
	issues, listErr := s.List(f)
	counts, countErr := s.Counts(f)
	repos, reposErr := s.RepoNames()
	more := limit > 0 && len(issues) > limit
	if more {
		issues = issues[:limit]
	}
	return Listing{mapped(issues, rowOf), more, counts, orEmpty(repos)}, errors.Join(listErr, countErr, reposErr)
}

// Tiers are those that an issue can have.
var Tiers = []domain.Tier{domain.T0, domain.T1, domain.T2, domain.T3, domain.TierN}

func normalise(f *state.IssueFilter) (err error) {
	if f.Limit < 0 || f.Offset < 0 {
		return badArgument("a limit or an offset cannot be negative")
	}
	if f.Statuses, err = allOf("a status", f.Statuses, reconcile.Statuses); err != nil {
		return err
	}
	if f.Tier != "" {
		f.Tier, err = oneOf("a tier", f.Tier, Tiers)
	}
	if f.Reason != "" && err == nil {
		f.Reason, err = oneOf("a reason", f.Reason, reconcile.Reasons())
	}
	return err
}

// oneOf finds a word among those allowed, in any letter case. A typo must not read as "there are none".
func oneOf[T ~string](what string, word T, allowed []T) (T, error) {
	i := slices.IndexFunc(allowed, func(a T) bool { return strings.EqualFold(string(a), strings.TrimSpace(string(word))) })
	if i < 0 {
		return "", badArgument("%q is not %s: write one of %s", word, what, strings.Join(Words(allowed), ", "))
	}
	return allowed[i], nil
}

func allOf[T ~string](what string, words, allowed []T) (found []T, err error) {
	found = make([]T, len(words))
	for i := 0; i < len(words) && err == nil; i++ {
		found[i], err = oneOf(what, words[i], allowed)
	}
	return found, err
}

// Words is a list of names as plain strings.
func Words[T ~string](names []T) []string {
	return mapped(names, func(name T) string { return string(name) })
}

// UntrackedError is a well-formed key of which the database knows nothing.
type UntrackedError struct{ Key domain.Key }

func (e UntrackedError) Error() string {
	return fmt.Sprintf("%s is not tracked: `crucible triage` finds the open issues of the profile's repositories, and `crucible ls` lists them", e.Key)
}

// issue finds the issue that a user means by a key, a URL or a bare number.
func (s *snapshot) issue(arg string) (*reconcile.Issue, error) {
	key, err := domain.ParseKey(arg)
	if err != nil {
		p, profileErr := s.profile()
		if profileErr != nil {
			return nil, profileErr
		}
		if key, err = domain.ParseKey(arg, p.RepoNames()...); err != nil {
			return nil, ArgumentError{err}
		}
	}
	is, err := s.Issue(key)
	if errors.Is(err, domain.ErrNotFound) {
		err = UntrackedError{key}
	}
	return is, err
}
