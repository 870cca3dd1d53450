package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// issueRow is the little that we read of an issue. Decoding go-github's whole type takes several times as long.
type issueRow struct {
	Number int               `json:"number"`
	State  domain.IssueState `json:"state"`
	Title  string            `json:"title"`
	Body   string            `json:"body"`
	User   account           `json:"user"`
	URL    string            `json:"html_url"`
	Labels []struct {
		Name domain.Label `json:"name"`
	} `json:"labels"`
	Comments      int       `json:"comments"`
	UpdatedAt     time.Time `json:"updated_at"`
	Pull          *struct{} `json:"pull_request"`
	RepositoryURL string    `json:"repository_url"`
}

func (r *issueRow) listing(repo domain.Repo) domain.Listing {
	l := domain.Listing{
		Key: domain.Key{Repo: repo, Number: r.Number}, State: r.State, Title: r.Title, Body: r.Body,
		Author: r.User.Login, URL: r.URL, Comments: r.Comments, UpdatedAt: r.UpdatedAt,
	}
	for _, label := range r.Labels {
		l.Labels = append(l.Labels, label.Name)
	}
	return l
}

// home is the present name of the row's repository.
func (r *issueRow) home() domain.Repo {
	parts := strings.Split(strings.ToLower(r.RepositoryURL), "/")
	return domain.Repo(strings.Join(parts[max(0, len(parts)-2):], "/"))
}

func issuePath(key domain.Key) string { return fmt.Sprintf("/issues/%d", key.Number) }

// Issue reads one issue. That it was transferred or deleted is a state, not an error; one that moved
// to where we cannot see counts as deleted. A pull request's number is domain.ErrNotFound.
func (c *Client) Issue(ctx context.Context, key domain.Key) (_ domain.Listing, err error) {
	defer wrap(&err, "read", key)
	out, err := c.send(ctx, request{repo: key.Repo, path: issuePath(key)})
	switch {
	case refusedWith(err, http.StatusGone, "disabled"):
		return domain.Listing{}, err // the whole tracker is switched off, and may come back
	case refusedWith(err, http.StatusGone, ""):
		return domain.Listing{Key: key, State: domain.IssueDeleted}, nil
	case errors.Is(err, domain.ErrNotFound):
		if _, err := c.Repo(ctx, key.Repo); err != nil {
			return domain.Listing{}, err
		}
		return domain.Listing{Key: key, State: domain.IssueDeleted}, nil
	case err != nil:
		return domain.Listing{}, err
	}
	var row issueRow
	if err := out.decode(&row); err != nil {
		return domain.Listing{}, err
	}
	if out.redirected {
		// A rename redirects just as a transfer does, but takes the repository along.
		info, err := c.Repo(ctx, key.Repo)
		if err != nil {
			return domain.Listing{}, err
		}
		if row.home() != info.Name || row.Number != key.Number {
			return domain.Listing{Key: key, State: domain.IssueTransferred}, nil
		}
	}
	if row.Pull != nil {
		return domain.Listing{}, fmt.Errorf("it is a pull request, so the issue is %w", domain.ErrNotFound)
	}
	return row.listing(key.Repo), nil
}
