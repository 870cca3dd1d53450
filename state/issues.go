package state

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

type issueRow struct {
	Doc      doc[*reconcile.Issue]
	Spent    domain.Money
	Excluded bool
}

func (row issueRow) issue() *reconcile.Issue {
	row.Doc.v.Spent = row.Spent
	return row.Doc.v
}

// Issue reads one issue, or answers domain.ErrNotFound.
func (r Reader) Issue(key domain.Key) (*reconcile.Issue, error) {
	row, err := one[issueRow](r, `SELECT doc, spent FROM issues WHERE repo = ? AND number = ?`, key.Repo, key.Number)
	if err != nil {
		return nil, err
	}
	return row.issue(), nil
}

// LiveKeys lists the issues for which Decide may have work without any news.
func (r Reader) LiveKeys() ([]domain.Key, error) {
	// Those at work sort before those that rest on a cap.
	return all[domain.Key](r, `SELECT repo, number FROM issues INDEXED BY issues_live WHERE live ORDER BY stage = 'resting'`)
}

const restingOnCap = `FROM issues INDEXED BY issues_live WHERE live AND stage = 'resting' AND park_reason IN ('issue_usd', 'out-of-budget', 'review_rounds')`

// ParkedOnCaps lists the issues whose parks a raised cap may lift.
func (r Reader) ParkedOnCaps() ([]domain.Key, error) {
	return all[domain.Key](r, `SELECT repo, number `+restingOnCap)
}

// OpenNumbers lists the issues of a repository that are open as far as we know.
func (r Reader) OpenNumbers(repo domain.Repo) ([]int, error) {
	return all[int](r, `SELECT number FROM issues WHERE repo = ? AND open`, repo)
}

// ParkedFor lists the open issues whose park has this code, or these words of a person's.
func (r Reader) ParkedFor(reason string) ([]domain.Key, error) {
	return all[domain.Key](r, `SELECT repo, number FROM issues WHERE status = 'parked' AND open
		AND (park_reason = lower(?1) OR park_reason = ?2 AND doc ->> '$.park.detail' = ?1) ORDER BY repo, number`, reason, reconcile.ParkByHand)
}

// Ungrounded lists the issues that wait with no grounded verdict, the longest untouched first:
// those are the likeliest to have been implemented meanwhile.
func (r Reader) Ungrounded() ([]domain.Key, error) {
	return all[domain.Key](r, `SELECT repo, number FROM issues WHERE stage IN (?, ?, ?) AND NOT excluded ORDER BY updated_at, repo, number`,
		reconcile.StageUnranked, reconcile.StageUnsure, reconcile.StageRanked)
}

// Tracked counts one repository's issues.
type Tracked struct {
	Repo      domain.Repo
	All, Open int
}

// Tracked counts the issues of each repository.
func (r Reader) Tracked() (map[domain.Repo]Tracked, error) {
	rows, err := all[Tracked](r, `SELECT repo, sum(n) AS "all", sum(n * open) AS open FROM tally GROUP BY repo`)
	counts := make(map[domain.Repo]Tracked, len(rows))
	for _, row := range rows {
		counts[row.Repo] = row
	}
	return counts, err
}

// Blobs are texts, packs and patches by digest.
type Blobs map[domain.Digest][]byte

// AddText adds an issue's text.
func (b Blobs) AddText(t domain.IssueText) { b.AddBytes(t.Bytes()) }

// AddBytes adds a patch.
func (b Blobs) AddBytes(data []byte) { b[domain.DigestOf(data)] = data }

// AddPack adds a pack.
func (b Blobs) AddPack(p *domain.Pack) (err error) {
	b[p.Digest()], err = json.Marshal(p)
	return err
}

// SaveIssue replaces old, which is nil for a new issue, by is. It keeps those of blobs that the
// issue has come to refer to, and drops those that it has ceased to.
func (tx *Tx) SaveIssue(old, is *reconcile.Issue, rules domain.LabelRules, blobs Blobs) error {
	if reflect.DeepEqual(old, is) {
		return nil
	}
	priority, wanted := rules.Weigh(is.Upstream.Labels)
	var parkReason reconcile.Reason
	if is.Park != nil {
		parkReason = is.Park.Reason
	}
	stage := is.Stage()
	pinned := is.Urgent() || stage == reconcile.StageApproved || is.Status == reconcile.Scoped
	const columns = `(status, stage, slot, tier, tier_order, priority, excluded, open, live, pinned, park_reason, since, updated_at, not_before, edited_at, title, doc`
	const values = `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
	query := `UPDATE issues SET ` + columns + `) = ` + values + `) WHERE repo = ? AND number = ?`
	var had []domain.Digest
	if old == nil {
		query = `INSERT INTO issues ` + columns + `, repo, number) VALUES ` + values + `, ?, ?)`
	} else {
		had = old.Blobs()
	}
	err := tx.exec(query,
		is.Status, stage, is.Slot(), is.Tier(), is.TierOrder(), priority, !wanted, is.Upstream.State == domain.IssueOpen, is.Live(), pinned, parkReason,
		toMillis(is.Since), toMillis(is.Upstream.UpdatedAt), toMillis(is.Retry.NotBefore), toMillis(is.EditedAt), is.Upstream.Title, asDoc(is),
		is.Key.Repo, is.Key.Number)
	if err == nil {
		err = tx.keepBlobs(is.Key, had, is.Blobs(), blobs)
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", is.Key, err)
	}
	return nil
}

func (tx *Tx) keepBlobs(key domain.Key, had, needs []domain.Digest, blobs Blobs) error {
	for _, digest := range needs {
		if slices.Contains(had, digest) {
			continue
		}
		// A blob that the caller did not bring is NULL here, which the table refuses.
		if err := tx.exec(`INSERT INTO blobs VALUES (?, ?, ?, ?)`, key.Repo, key.Number, digest, blobs[digest]); err != nil {
			return err
		}
	}
	for _, digest := range had {
		if slices.Contains(needs, digest) {
			continue
		}
		if err := tx.exec(`DELETE FROM blobs WHERE repo = ? AND number = ? AND digest = ?`, key.Repo, key.Number, digest); err != nil {
			return err
		}
	}
	return nil
}

// Blob reads a patch, or any other blob as it is stored.
func (r Reader) Blob(key domain.Key, digest domain.Digest) ([]byte, error) {
	data, err := one[[]byte](r, `SELECT data FROM blobs WHERE repo = ? AND number = ? AND digest = ?`, key.Repo, key.Number, digest)
	if err != nil {
		return nil, fmt.Errorf("read %s of %s: %w", digest.Short(), key, err)
	}
	return data, nil
}

func decodeBlob[T any](r Reader, key domain.Key, digest domain.Digest) (v T, err error) {
	data, err := r.Blob(key, digest)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	return v, err
}

// Text reads one state of an issue's text.
func (r Reader) Text(key domain.Key, digest domain.Digest) (domain.IssueText, error) {
	return decodeBlob[domain.IssueText](r, key, digest)
}

// Pack reads a pack.
func (r Reader) Pack(key domain.Key, digest domain.Digest) (*domain.Pack, error) {
	return decodeBlob[*domain.Pack](r, key, digest)
}
