package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// The lists that hold a pull request's remarks.
const (
	conversationList = iota
	inlineList
	reviewList
	listCount
)

func remarkPaths(pull domain.Key) [listCount]string {
	return [listCount]string{
		conversationList: commentsPath(pull),
		inlineList:       pullPath(pull) + "/comments?" + perPage,
		reviewList:       pullPath(pull) + "/reviews?" + perPage,
	}
}

type reviewRow struct {
	speaker
	ID          int64         `json:"id"`
	State       string        `json:"state"`
	Body        string        `json:"body"`
	Commit      domain.Commit `json:"commit_id"`
	SubmittedAt time.Time     `json:"submitted_at"`
}

// reviewKinds leaves out PENDING, and any state that GitHub may add.
var reviewKinds = map[string]domain.RemarkKind{
	"APPROVED":          domain.RemarkApproval,
	"CHANGES_REQUESTED": domain.RemarkChanges,
	"COMMENTED":         domain.RemarkComment,
	"DISMISSED":         domain.RemarkDismissed,
}

// talk is what has been said on a pull request, as GitHub lists it.
type talk struct {
	conversation, inline []commentRow
	reviews              []reviewRow
	etags                [listCount]string
}

func (c *Client) readTalk(ctx context.Context, pull domain.Key) (t talk, err error) {
	paths := remarkPaths(pull)
	if t.conversation, t.etags[conversationList], err = list[commentRow](ctx, c, pull.Repo, paths[conversationList]); err != nil {
		return t, err
	}
	if t.inline, t.etags[inlineList], err = list[commentRow](ctx, c, pull.Repo, paths[inlineList]); err != nil {
		return t, err
	}
	t.reviews, t.etags[reviewList], err = list[reviewRow](ctx, c, pull.Repo, paths[reviewList])
	return t, err
}

// speakers lists reviewers and then commenters, the newest of each first.
func (t *talk) speakers() (speakers []speaker) {
	for _, row := range slices.Backward(t.reviews) {
		speakers = append(speakers, row.speaker)
	}
	for _, row := range slices.Backward(slices.Concat(t.inline, t.conversation)) {
		if !row.marked() {
			speakers = append(speakers, row.speaker)
		}
	}
	return speakers
}

// remarks is what others have said, oldest first. Within one second GitHub gives no order across
// lists; reviews go last, so that a request for changes wins such a tie.
func (t *talk) remarks() (remarks []domain.Remark) {
	for _, row := range t.conversation {
		if !row.marked() {
			remarks = append(remarks, row.remark(domain.RemarkComment))
		}
	}
	byID := map[int64]reviewRow{}
	for _, row := range t.reviews {
		byID[row.ID] = row
	}
	for _, row := range t.inline {
		// A comment drafted in a review is said when the review is submitted.
		review, remark := byID[row.Review], row.remark(domain.RemarkInline)
		if review.SubmittedAt.After(remark.At) {
			remark.At = review.SubmittedAt
		}
		if review.State != "PENDING" {
			remarks = append(remarks, remark)
		}
	}
	for _, row := range t.reviews {
		// GitHub wraps every lone inline comment in an empty review.
		if kind, ok := reviewKinds[row.State]; ok && (kind != domain.RemarkComment || row.Body != "") {
			remarks = append(remarks, domain.Remark{
				ID: domain.RemarkID(fmt.Sprintf("review-%d", row.ID)), Kind: kind, By: row.User.person(), At: row.SubmittedAt, Body: row.Body, Commit: row.Commit,
			})
		}
	}
	slices.SortStableFunc(remarks, func(a, b domain.Remark) int { return a.At.Compare(b.At) })
	return remarks
}

func (r *commentRow) remark(kind domain.RemarkKind) domain.Remark {
	return domain.Remark{
		ID: domain.RemarkID(fmt.Sprintf("%s-%d", kind, r.ID)), Kind: kind, By: r.User.person(), At: r.CreatedAt, Body: r.Body,
		Edited: r.UpdatedAt.Sub(r.CreatedAt) > time.Second, // an untouched comment can show a second between them
		Path:   r.Path, Line: cmp.Or(r.Line, r.OriginalLine),
	}
}

func (c *Client) forcePushed(ctx context.Context, pull domain.Key) (bool, error) {
	type event struct {
		Event string `json:"event"`
	}
	events, _, err := list[event](ctx, c, pull.Repo, issuePath(pull)+"/events?"+perPage)
	if errors.Is(err, domain.ErrNotFound) {
		return false, nil
	}
	return slices.Contains(events, event{"head_ref_force_pushed"}), err
}
