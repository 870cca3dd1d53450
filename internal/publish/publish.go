// Package publish makes every branch, commit, pull request and comment that we put on the forge.
//
// Each call may be repeated after a crash or a lost reply at any point: names derive from its
// arguments, and it looks for its own earlier work first. No call overwrites anyone else's commit.
package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/mirror"
)

// Forge is what publishing needs of *forge.Client.
type Forge interface {
	mirror.Remotes
	Branches(ctx context.Context, repo domain.Repo, prefix string) (map[domain.Branch]domain.Commit, error)
	FindPull(ctx context.Context, repo, from domain.Repo, branch domain.Branch) (forge.PullInfo, error)
	OpenPull(ctx context.Context, pull forge.NewPull) (forge.PullInfo, error)
	Pull(ctx context.Context, key domain.Key) (forge.PullInfo, error)
	ClosePull(ctx context.Context, key domain.Key) error
	Comment(ctx context.Context, on domain.Key, id, body string) error
}

// Publisher writes to the forge. It is safe for concurrent use.
type Publisher struct {
	mirror *mirror.Mirror
	forge  Forge
}

// New returns a publisher that makes its commits in m.
func New(m *mirror.Mirror, f Forge) *Publisher { return &Publisher{mirror: m, forge: f} }

// Notify posts or edits a comment, and then closes the pull request if the notice says so.
func (p *Publisher) Notify(ctx context.Context, n domain.Notice) error {
	if err := p.forge.Comment(ctx, n.Pull, n.ID, noticeBody(n)); err != nil || !n.Close {
		return err
	}
	return p.forge.ClosePull(ctx, n.Pull)
}

// place is a branch of from, and its pull request into repo, as the forge has them.
type place struct {
	repo, from domain.Repo
	branch     domain.Branch
	tip        domain.Commit   // in repo's mirror; empty when there is no such branch
	pull       *forge.PullInfo // nil when there is none
}

// look reads a place. When its branch has been deleted, the pull request still knows the tip.
func (p *Publisher) look(ctx context.Context, repo, from domain.Repo, branch domain.Branch) (place, error) {
	at, err := p.findPull(ctx, repo, from, branch)
	if err != nil {
		return at, err
	}
	return at, p.fetchTip(ctx, &at)
}

func (p *Publisher) findPull(ctx context.Context, repo, from domain.Repo, branch domain.Branch) (place, error) {
	at := place{repo: repo, from: from, branch: branch}
	info, err := p.forge.FindPull(ctx, repo, from, branch)
	if err == nil {
		at.pull = &info
	}
	return at, unlessMissing(err)
}

func (p *Publisher) fetchTip(ctx context.Context, at *place) (err error) {
	at.tip, err = p.mirror.Fetch(ctx, at.repo, at.from, at.branch)
	if errors.Is(err, domain.ErrNotFound) && at.pull != nil {
		var last mirror.Revision
		last, err = p.mirror.Show(ctx, at.repo, at.pull.Head)
		at.tip = last.ID
	}
	return unlessMissing(err)
}

func (at place) isOpen() bool { return at.pull != nil && at.pull.Phase == domain.PullOpen }

// record describes the place's pull request, which must exist, as opened with head.
func (at place) record(head domain.Commit) domain.Pull {
	return domain.Pull{Key: at.pull.Key, URL: at.pull.URL, From: at.from, Branch: at.branch, Head: head, PushedAt: at.pull.CreatedAt}
}

// open makes sure that the place has its branch, made at head, and its pull request.
func (p *Publisher) open(ctx context.Context, at place, head domain.Commit, base domain.Branch, title, body string) (domain.Pull, error) {
	if at.pull != nil {
		return at.record(head), nil
	}
	if at.tip == "" {
		if err := p.mirror.Push(ctx, at.repo, mirror.Update{To: at.from, Branch: at.branch, New: head}); err != nil {
			return domain.Pull{}, err
		}
	}
	info, err := p.forge.OpenPull(ctx, forge.NewPull{Repo: at.repo, From: at.from, Branch: at.branch, Base: base, Title: title, Body: body})
	if err != nil {
		return domain.Pull{}, err
	}
	at.pull = &info
	return at.record(head), nil
}

// pushed is pull after our push of head. A push moves the pull request's time of update,
// which is the nearest thing to the server's time of that push.
func (p *Publisher) pushed(ctx context.Context, pull domain.Pull, head domain.Commit) (domain.Pull, error) {
	if head == pull.Head {
		return pull, nil
	}
	info, err := p.forge.Pull(ctx, pull.Key)
	if err != nil {
		return domain.Pull{}, err
	}
	if pull.Head = head; info.UpdatedAt.After(pull.PushedAt) {
		pull.PushedAt = info.UpdatedAt
	}
	return pull, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, domain.ErrNotFound) {
		return nil
	}
	return err
}

// wrap names the operation that failed, if it did.
func wrap(err *error, operation string, subject any) {
	if *err != nil {
		*err = fmt.Errorf("%s %v: %w", operation, subject, *err)
	}
}
