package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

// maxBody is in bytes, and so under GitHub's limit of 65,536 however that is counted.
const maxBody = 60_000

// commentRow is a comment in a conversation or on a line.
type commentRow struct {
	speaker
	ID        int64     `json:"id"`
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	App       struct {
		ID int64 `json:"id"`
	} `json:"performed_via_github_app"`

	Review       int64  `json:"pull_request_review_id"`
	Path         string `json:"path"`
	Line         int    `json:"line"`
	OriginalLine int    `json:"original_line"`
}

// marked reports whether a comment opens as ours do. A quotation of ours does not, and a forger
// only hides their own words.
func (r *commentRow) marked() bool { return strings.HasPrefix(r.Body, domain.Marker) }

func commentsPath(key domain.Key) string { return issuePath(key) + "/comments?" + perPage }

// Comments returns people's comments on an issue, oldest first: no bot's, and none of ours.
// Of a thread of over 2 MiB it keeps the two ends.
func (c *Client) Comments(ctx context.Context, key domain.Key) (comments []domain.Comment, err error) {
	defer wrap(&err, "read the comments on", key)
	var kept thread
	for page, err := range c.pages(ctx, request{repo: key.Repo, path: commentsPath(key)}) {
		var rows []commentRow
		if err == nil {
			err = page.decode(&rows)
		}
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if !row.User.bot() && !row.marked() {
				kept.add(domain.Comment{Author: row.User.Login, Body: row.Body})
			}
		}
	}
	return kept.comments(), nil
}

// Comment makes our comment with this id say body: it posts it, edits it, or finds it already so.
func (c *Client) Comment(ctx context.Context, on domain.Key, id, body string) (err error) {
	defer wrap(&err, "comment on", on)
	// Looking and then posting is one step, or two callers could both find nothing.
	if err := c.commenting.enter(ctx); err != nil {
		return err
	}
	defer c.commenting.leave()
	marker := domain.Marker + id + " -->"
	body = strings.TrimSpace(inert.Head(marker+"\n"+strings.ToValidUTF8(body, "\ufffd"), maxBody))
	old, err := c.ownComment(ctx, on, marker)
	if err != nil {
		return err
	}
	r := request{method: http.MethodPost, repo: on.Repo, path: issuePath(on) + "/comments", body: github.IssueComment{Body: &body}}
	if old != nil {
		if strings.TrimSpace(old.Body) == body {
			return nil
		}
		r.method, r.path = http.MethodPatch, fmt.Sprintf("/issues/comments/%d", old.ID)
	}
	_, err = c.write(ctx, r)
	return err
}

// ownComment finds the comment that opens with marker and that our credential wrote, if any.
func (c *Client) ownComment(ctx context.Context, on domain.Key, marker string) (*commentRow, error) {
	rows, _, err := list[commentRow](ctx, c, on.Repo, commentsPath(on))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if !strings.HasPrefix(row.Body, marker) {
			continue
		}
		me, err := c.Whoami(ctx)
		if err != nil {
			return nil, err
		}
		if me != "" && me.Is(row.User.Login) || me == "" && row.User.bot() && (c.cfg.App == nil || row.App.ID == c.cfg.App.ID) {
			return &row, nil
		}
	}
	return nil, nil
}
