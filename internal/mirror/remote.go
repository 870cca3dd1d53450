package mirror

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Fetched refs only tell the server what we have. Leases are what keep commits.
const (
	defaultRef = "refs/fetched/default"
	otherRef   = "refs/fetched/other"
)

// Head fetches the default branch and returns its commit.
func (m *Mirror) Head(ctx context.Context, repo domain.Repo) (domain.Commit, error) {
	head, err := m.update(ctx, repo, repo, "")
	return head, wrap(err, "fetch %s", repo)
}

// Fetch brings from's branch into repo's mirror. A missing branch is domain.ErrNotFound.
func (m *Mirror) Fetch(ctx context.Context, repo, from domain.Repo, branch domain.Branch) (domain.Commit, error) {
	ref, err := branchRef(branch)
	if err != nil {
		return "", err
	}
	head, err := m.update(ctx, repo, from, ref)
	return head, wrap(err, "fetch %s from %s", branch, from)
}

func (m *Mirror) update(ctx context.Context, repo, from domain.Repo, source string) (domain.Commit, error) {
	if err := m.tidy(ctx, repo); err != nil {
		return "", err
	}
	return with(ctx, m, repo, nil, func(s *store) (domain.Commit, error) { return s.fetch(ctx, from, source) })
}

// fetch brings in and leases source: a ref, a commit or, when empty, the default branch.
func (s *store) fetch(ctx context.Context, from domain.Repo, source string) (domain.Commit, error) {
	s, unlock, err := s.lock(ctx, fetchLock, exclusive)
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := s.removeStaleLocks(); err != nil {
		return "", err
	}
	remote, err := s.remotes.Remote(ctx, from)
	if err != nil {
		return "", err
	}
	ref := otherRef
	if source == "" {
		if source, err = branchRef(remote.DefaultBranch); err != nil {
			return "", err
		}
		ref = defaultRef
	}
	_, err = s.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", remote.URL, "+"+source+":"+ref).as(remote).run(ctx)
	if said(err, "couldn't find remote ref", "not our ref", "unadvertised object") {
		return "", fmt.Errorf("%s has no %s: %w", from, source, domain.ErrNotFound)
	} else if err != nil {
		return "", obstacle(err)
	}
	head, err := s.git("rev-parse", "--verify", ref+"^{commit}").line(ctx)
	if err != nil {
		return "", err
	}
	return domain.Commit(head), s.lease(domain.Commit(head))
}

// Update moves a branch of the repository To from Old to New. An empty Old creates the branch.
type Update struct {
	To       domain.Repo
	Branch   domain.Branch
	Old, New domain.Commit
}

// Push carries out u with commits from repo's mirror. The server compares and swaps, so nobody's
// commit is overwritten: a branch that is at neither Old nor New gives domain.ErrMoved.
func (m *Mirror) Push(ctx context.Context, repo domain.Repo, u Update) error {
	_, err := with(ctx, m, repo, []domain.Commit{u.New}, func(s *store) (struct{}, error) { return struct{}{}, s.push(ctx, u) })
	return wrap(err, "push %s to %s", u.Branch, u.To)
}

func (s *store) push(ctx context.Context, u Update) error {
	ref, err := branchRef(u.Branch)
	if err != nil {
		return err
	}
	remote, err := s.remotes.Remote(ctx, u.To)
	if err != nil {
		return err
	}
	_, refusal := s.git("push", "--quiet", "--force-with-lease="+ref+":"+string(u.Old), "--", remote.URL, string(u.New)+":"+ref).as(remote).run(ctx)
	switch {
	case said(refusal, "returned error: 403", "returned error: 404", "repository not found") && !rateLimited(refusal):
		return fmt.Errorf("%w: give the forge credential write access to the contents of %s, or name a repository that it can write in push_to or approval.repo", refusal, u.To)
	case !said(refusal, "rejected]"):
		return obstacle(refusal)
	}

	// Servers word a lost race in many ways; where the branch now stands is the fact.
	listing, err := s.git("ls-remote", "--", remote.URL, ref).as(remote).run(ctx)
	if err != nil {
		return obstacle(err)
	}
	var now domain.Commit
	for line := range strings.Lines(string(listing)) {
		if commit, ok := strings.CutSuffix(line, "\t"+ref+"\n"); ok {
			now = domain.Commit(commit)
		}
	}
	switch {
	case now == u.New:
		return nil
	case now != u.Old || said(refusal, "(stale info)"):
		return domain.ErrMoved
	case said(refusal, "push protection"):
		return fmt.Errorf("%w: the forge took something in the commit for a secret; read it before you allow it", refusal)
	case said(refusal, "update workflow"):
		return fmt.Errorf("%w: the push carries a change to a CI workflow; if %s is a fork, sync it with its parent", refusal, u.To)
	}
	return fmt.Errorf("%w: exempt the branches crucible/** from the protection and rules of %s, or name another repository in push_to or approval.repo", refusal, u.To)
}

// as gives the command the remote's token, as a header for that URL alone.
func (c *command) as(remote domain.Remote) *command {
	token := remote.Token.Reveal()
	if token == "" || !strings.HasPrefix(remote.URL, "http") {
		return c
	}
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	c.secrets = []string{basic, token}
	return c.config("http."+remote.URL+".extraHeader", "Authorization: Basic "+basic)
}

func rateLimited(err error) bool { return said(err, "error: 429", "http 429", "rate limit") }

// obstacle marks a transfer's failure as a wait, unless the fault is on this machine.
// Git, curl and the TLS libraries have too many words for a broken network to list those instead.
func obstacle(err error) error {
	var failure *gitError
	switch {
	case !errors.As(err, &failure) || diskFault(err):
		return err
	case said(err, "is corrupt", "bad object", "not a git repository"):
		return fmt.Errorf("%w: if the mirror is damaged, delete its folder and it will be fetched again", err)
	case rateLimited(err):
		return &domain.WaitError{Obstacle: domain.RateLimited, Err: err}
	case said(err, "could not read username", "authentication failed", "error: 401", "http 401", "error: 403", "http 403", "' not found"):
		return &domain.WaitError{Obstacle: domain.BadCredential, Err: fmt.Errorf("%w: check that the forge credential is valid and may read the repository's contents", err)}
	}
	return &domain.WaitError{Obstacle: domain.Outage, Err: err}
}

func diskFault(err error) bool {
	return said(err, "no space left", "out of diskspace", "disk quota", "input/output error", "read-only file system", "insufficient permission")
}

// branchRef refuses what would change the meaning of a refspec. Git checks the rest of the name.
func branchRef(branch domain.Branch) (string, error) {
	if branch == "" || strings.ContainsAny(string(branch), ":*^~ \n") {
		return "", fmt.Errorf("%q is not a branch name", branch)
	}
	return "refs/heads/" + string(branch), nil
}
