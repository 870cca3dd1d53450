package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

const maxTitle = 256

// NewPull is a pull request to open from Branch of From into Base of Repo. A long Title or Body loses its end.
type NewPull struct {
	Repo, From   domain.Repo
	Branch, Base domain.Branch
	Title, Body  string
}

// PullInfo is a pull request as GitHub describes it. Its times are the server's.
type PullInfo struct {
	Key                  domain.Key
	URL, Body            string
	From                 domain.Repo // empty if that repository is gone
	Branch               domain.Branch
	Head                 domain.Commit
	Phase                domain.PullPhase
	CreatedAt, UpdatedAt time.Time
}

type pullRow struct {
	Number    int       `json:"number"`
	URL       string    `json:"html_url"`
	Body      string    `json:"body"`
	State     string    `json:"state"`
	Merged    bool      `json:"merged"` // absent from lists
	MergedAt  time.Time `json:"merged_at"`
	MergedBy  account   `json:"merged_by"`
	Head      pullEnd   `json:"head"`
	Base      pullEnd   `json:"base"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

type pullEnd struct {
	Branch domain.Branch `json:"ref"`
	Commit domain.Commit `json:"sha"`
	Repo   struct {
		Name domain.Repo `json:"full_name"`
	} `json:"repo"`
}

func (r *pullRow) phase() domain.PullPhase {
	switch {
	case r.Merged || !r.MergedAt.IsZero():
		return domain.PullMerged
	case r.State == "closed":
		return domain.PullClosed
	}
	return domain.PullOpen
}

func (r *pullRow) info(repo, from domain.Repo) PullInfo {
	return PullInfo{
		Key: domain.Key{Repo: repo, Number: r.Number}, URL: r.URL, Body: r.Body, From: from,
		Branch: r.Head.Branch, Head: r.Head.Commit, Phase: r.phase(), CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
	}
}

func pullPath(key domain.Key) string { return fmt.Sprintf("/pulls/%d", key.Number) }

// Pull reads a pull request.
func (c *Client) Pull(ctx context.Context, key domain.Key) (_ PullInfo, err error) {
	defer wrap(&err, "read pull request", key)
	var row pullRow
	if err := c.get(ctx, key.Repo, pullPath(key), &row); err != nil {
		return PullInfo{}, err
	}
	if row.Head.Repo.Name == row.Base.Repo.Name {
		return row.info(key.Repo, key.Repo), nil
	}
	return row.info(key.Repo, row.Head.Repo.Name), nil
}

// FindPull finds the pull request from a branch: the open one, or else the newest.
func (c *Client) FindPull(ctx context.Context, repo, from domain.Repo, branch domain.Branch) (_ PullInfo, err error) {
	defer wrap(&err, "find the pull request from", branch)
	from = cmp.Or(from, repo)
	// The filter wants the owner's present name.
	source, err := c.Repo(ctx, from)
	if err != nil {
		return PullInfo{}, err
	}
	rows, _, err := list[pullRow](ctx, c, repo, "/pulls?state=all&"+perPage+"&head="+url.QueryEscape(source.Name.Owner()+":"+string(branch)))
	if err != nil {
		return PullInfo{}, err
	}
	var best *pullRow
	for _, row := range rows {
		// The filter cannot tell two repositories of one owner apart.
		if row.Head.Branch != branch || cmp.Or(row.Head.Repo.Name, source.Name) != source.Name {
			continue
		}
		if best == nil || best.phase() != domain.PullOpen && (row.phase() == domain.PullOpen || row.Number > best.Number) {
			best = &row
		}
	}
	if best == nil {
		return PullInfo{}, domain.ErrNotFound
	}
	return best.info(repo, from), nil
}

// OpenPull opens a draft pull request, or returns the one that the branch already has, in any state.
func (c *Client) OpenPull(ctx context.Context, p NewPull) (_ PullInfo, err error) {
	defer wrap(&err, "open a pull request in", p.Repo)
	p.From = cmp.Or(p.From, p.Repo)
	// GitHub refuses a duplicate only while the first is open, so one that a person closed would come back.
	if old, err := c.FindPull(ctx, p.Repo, p.From, p.Branch); !errors.Is(err, domain.ErrNotFound) {
		return old, err
	}
	body, err := c.draft(ctx, p)
	if err != nil {
		return PullInfo{}, err
	}
	out, err := c.write(ctx, request{method: http.MethodPost, repo: p.Repo, path: "/pulls", body: body})
	if err == nil {
		var row pullRow
		err = out.decode(&row)
		return row.info(p.Repo, p.From), err
	}
	duplicate := refusedWith(err, http.StatusUnprocessableEntity, "already exists")
	if duplicate || isWait(err) {
		if made, err := c.FindPull(ctx, p.Repo, p.From, p.Branch); err == nil {
			return made, nil
		}
	}
	if duplicate {
		return PullInfo{}, outage(err) // it exists, and the list will catch up
	}
	return PullInfo{}, err
}

func (c *Client) draft(ctx context.Context, p NewPull) (*github.NewPullRequest, error) {
	draft := &github.NewPullRequest{
		Title: new(inert.Head(inert.Line(p.Title), maxTitle)), Body: new(inert.Head(strings.ToValidUTF8(p.Body, "\ufffd"), maxBody)),
		Head: new(string(p.Branch)), Base: new(string(p.Base)), Draft: new(true),
	}
	if p.From == p.Repo {
		return draft, nil
	}
	fork, err := c.Repo(ctx, p.From)
	// head_repo tells a fork from its parent when both have one owner.
	draft.Head, draft.HeadRepo = new(fork.Name.Owner()+":"+string(p.Branch)), new(string(fork.Name))
	if c.cfg.App != nil {
		draft.MaintainerCanModify = new(false) // only a person can grant that
	}
	return draft, err
}

// ClosePull closes a pull request if it is open.
func (c *Client) ClosePull(ctx context.Context, key domain.Key) (err error) {
	defer wrap(&err, "close", key)
	pull, err := c.Pull(ctx, key)
	if err != nil || pull.Phase != domain.PullOpen {
		return err
	}
	_, err = c.write(ctx, request{method: http.MethodPatch, repo: key.Repo, path: pullPath(key), body: github.PullRequest{State: new("closed")}})
	return err
}
