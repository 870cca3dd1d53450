package state

import (
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Repo is what is stored about a repository.
type Repo struct {
	Cursor  domain.PollCursor `json:"cursor"`
	SweptAt time.Time         `json:"swept_at,omitzero"`
	// Surveyed is set once the forge has been searched for work of ours that this database does not know.
	Surveyed bool `json:"surveyed,omitempty"`
	// Rules names the label rules under which its issues are indexed.
	Rules domain.Digest `json:"rules"`
}

// Repos reads every repository that has ever been in the profile.
func (r Reader) Repos() (map[domain.Repo]Repo, error) {
	rows, err := all[struct {
		Repo domain.Repo
		Doc  doc[Repo]
	}](r, `SELECT repo, doc FROM repos`)
	repos := make(map[domain.Repo]Repo, len(rows))
	for _, row := range rows {
		repos[row.Repo] = row.Doc.v
	}
	return repos, err
}

// Repo reads one repository.
func (r Reader) Repo(name domain.Repo) (Repo, error) {
	d, err := orZero(one[doc[Repo]](r, `SELECT doc FROM repos WHERE repo = ?`, name))
	return d.v, err
}

// EditRepo changes one repository, and writes nothing if edit changes nothing.
func (tx *Tx) EditRepo(name domain.Repo, edit func(*Repo)) error {
	old, err := tx.Repo(name)
	repo := old
	if edit(&repo); err != nil || repo == old {
		return err
	}
	return tx.exec(`INSERT OR REPLACE INTO repos VALUES (?, ?)`, name, asDoc(repo))
}

// SetConfig makes cfg the profile in force, and indexes the issues under its label rules.
func (tx *Tx) SetConfig(cfg domain.Config) error {
	repos, err := tx.Repos()
	if err != nil {
		return err
	}
	for _, name := range cfg.Profile.RepoNames() {
		if _, known := repos[name]; !known {
			repos[name] = Repo{}
		}
	}
	for name, repo := range repos {
		settings, _ := cfg.Profile.Repo(name)
		if repo.Rules == settings.Labels.Digest() {
			continue
		}
		if err := tx.relabel(name, settings.Labels); err != nil {
			return err
		}
	}
	return ConfigFact.Set(tx, cfg)
}

func (tx *Tx) relabel(repo domain.Repo, rules domain.LabelRules) error {
	rows, err := all[struct {
		Number, Priority int
		Excluded         bool
		Labels           doc[[]domain.Label]
	}](tx.Reader, `SELECT number, priority, excluded, doc -> '$.upstream.labels' AS labels FROM issues WHERE repo = ?`, repo)
	if err != nil {
		return err
	}
	for _, row := range rows {
		priority, wanted := rules.Weigh(row.Labels.v)
		if priority == row.Priority && wanted != row.Excluded {
			continue
		}
		if err := tx.exec(`UPDATE issues SET priority = ?, excluded = ? WHERE repo = ? AND number = ?`, priority, !wanted, repo, row.Number); err != nil {
			return err
		}
	}
	return tx.EditRepo(repo, func(r *Repo) { r.Rules = rules.Digest() })
}

// SetClaim records what a pull request claims now, and returns every issue that this may concern.
func (tx *Tx) SetClaim(repo domain.Repo, c domain.Claim) ([]int, error) {
	had, err := all[int](tx.Reader, `SELECT number FROM claims WHERE repo = ? AND pull = ?`, repo, c.Pull)
	if err == nil && len(had) > 0 {
		err = tx.exec(`DELETE FROM claims WHERE repo = ? AND pull = ?`, repo, c.Pull)
	}
	for _, number := range c.Issues {
		if err == nil {
			err = tx.exec(`INSERT OR IGNORE INTO claims VALUES (?, ?, ?)`, repo, c.Pull, number)
		}
	}
	return append(had, c.Issues...), err
}

// Claimants lists the pull requests that claim any issue of a repository.
func (r Reader) Claimants(repo domain.Repo) ([]int, error) {
	return all[int](r, `SELECT DISTINCT pull FROM claims WHERE repo = ?`, repo)
}

// Rival is the oldest pull request that claims an issue, or 0.
func (r Reader) Rival(key domain.Key) (int, error) {
	return one[int](r, `SELECT coalesce(min(pull), 0) FROM claims INDEXED BY claims_by_issue WHERE repo = ? AND number = ?`, key.Repo, key.Number)
}

// Holds reads every hold.
func (r Reader) Holds() (reconcile.Holds, error) {
	rows, err := all[doc[reconcile.Hold]](r, `SELECT doc FROM holds`)
	holds := make(reconcile.Holds, len(rows))
	for _, row := range rows {
		holds[row.v.Scope] = row.v
	}
	return holds, err
}

// PutHold sets the hold on a scope.
func (tx *Tx) PutHold(h reconcile.Hold) error {
	return tx.exec(`INSERT OR REPLACE INTO holds VALUES (?, ?)`, h.Scope, asDoc(h))
}

// LiftHold removes the hold on a scope.
func (tx *Tx) LiftHold(scope reconcile.HoldScope) error {
	return tx.exec(`DELETE FROM holds WHERE scope = ?`, scope)
}
