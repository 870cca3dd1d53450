package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

const maxStatusDescription = 140

// Repo describes a repository, under its new name if it has been renamed.
func (c *Client) Repo(ctx context.Context, repo domain.Repo) (_ domain.RepoInfo, err error) {
	defer wrap(&err, "read repository", repo)
	var r github.Repository
	if err := c.getAgain(ctx, repo, "", &r); err != nil {
		return domain.RepoInfo{}, err
	}
	name, err := domain.ParseRepo(r.GetFullName())
	return domain.RepoInfo{ID: r.GetID(), Name: name, CloneURL: r.GetCloneURL(), DefaultBranch: domain.Branch(r.GetDefaultBranch()), Archived: r.GetArchived()}, err
}

// Remote says how git reaches a repository now. It holds no token if the clone URL is not this forge's.
func (c *Client) Remote(ctx context.Context, repo domain.Repo) (domain.Remote, error) {
	info, err := c.Repo(ctx, repo)
	if err != nil {
		return domain.Remote{}, err
	}
	remote := domain.Remote{URL: info.CloneURL, DefaultBranch: info.DefaultBranch}
	if c.hosts(info.CloneURL) {
		remote.Token, err = c.Token(ctx)
	}
	return remote, err
}

// hosts reports whether a clone URL is this forge's. github.com and ghe.com serve git from the
// API's host less its "api.".
func (c *Client) hosts(cloneURL string) bool {
	clone, err := url.Parse(cloneURL)
	if err != nil {
		return false
	}
	return servesGit(c.gate.base, clone) || isLoopback(clone) && isLoopback(c.gate.base)
}

// Token is a credential that git can use now.
func (c *Client) Token(ctx context.Context) (domain.Secret, error) { return c.auth.token(ctx) }

// Branches returns the head of each branch whose name starts with prefix.
func (c *Client) Branches(ctx context.Context, repo domain.Repo, prefix string) (_ map[domain.Branch]domain.Commit, err error) {
	defer wrap(&err, "list the branches of", repo)
	refs, _, err := list[github.Reference](ctx, c, repo, "/git/matching-refs/heads/"+(&url.URL{Path: prefix}).EscapedPath())
	if err != nil && !errors.Is(err, domain.ErrNotFound) && !refusedWith(err, http.StatusConflict, "") {
		return nil, err
	}
	heads := map[domain.Branch]domain.Commit{}
	for _, ref := range refs {
		if name, ok := strings.CutPrefix(ref.GetRef(), "refs/heads/"); ok && strings.HasPrefix(name, prefix) {
			heads[domain.Branch(name)] = domain.Commit(ref.GetObject().GetSHA())
		}
	}
	return heads, nil
}

// SetStatus marks a commit as passing or failing the named check.
func (c *Client) SetStatus(ctx context.Context, repo domain.Repo, commit domain.Commit, check string, ok bool, description string) (err error) {
	defer wrap(&err, "set a status on", fmt.Sprintf("%s@%s", repo, commit.Short()))
	state := "failure"
	if ok {
		state = "success"
	}
	_, err = c.write(ctx, request{method: http.MethodPost, repo: repo, path: "/statuses/" + url.PathEscape(string(commit)), body: github.RepoStatus{
		State: &state, Context: &check, Description: new(inert.Head(inert.Line(description), maxStatusDescription)),
	}})
	return err
}
