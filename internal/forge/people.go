package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// crowd is the most newcomers whom we ask about with no sign that they may write.
const crowd = 10

// regulars are the associations that a stranger cannot take on. They decide whom we ask about, never the answer.
var regulars = []string{"OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR"}

// speaker is the author of a comment or a review.
type speaker struct {
	User        account `json:"user"`
	Association string  `json:"author_association"`
}

type account struct {
	Login domain.Login `json:"login"`
	Type  string       `json:"type"`
}

func (a account) bot() bool { return a.Type == "Bot" || strings.HasSuffix(string(a.Login), "[bot]") }

func (a account) person() domain.Person { return domain.Person{Login: a.Login, Bot: a.bot()} }

// Whoami is the token's owner. An App is nobody, and so is an installation's token given as the token.
func (c *Client) Whoami(ctx context.Context) (_ domain.Login, err error) {
	defer wrap(&err, "identify", c.auth.source)
	if c.cfg.App != nil {
		return "", nil
	}
	var me account
	if err := c.getAgain(ctx, "", "user", &me); err != nil && !refusedWith(err, http.StatusForbidden, "integration") {
		return "", err
	}
	return me.Login, nil
}

// CanWrite reports whether a person may push to a repository, by any grant.
func (c *Client) CanWrite(ctx context.Context, repo domain.Repo, login domain.Login) (_ bool, err error) {
	defer wrap(&err, "read the permission of", fmt.Sprintf("%s on %s", login, repo))
	if login == "" {
		return false, nil
	}
	var level struct {
		Permission string `json:"permission"`
	}
	err = c.getAgain(ctx, repo, "/collaborators/"+url.PathEscape(string(login))+"/permission", &level)
	if errors.Is(err, domain.ErrNotFound) {
		_, err = c.Repo(ctx, repo) // no such person, unless it is the repository that is hidden
		return false, err
	}
	return level.Permission == "admin" || level.Permission == "write", err
}

// writers finds who among speakers, newest first, may write. Anyone can comment on a public
// repository, so the cost must not grow with the number of newcomers.
func (c *Client) writers(ctx context.Context, repo domain.Repo, speakers []speaker) (map[domain.Login]bool, error) {
	var ask, newcomers []domain.Login
	seen := map[domain.Login]bool{"": true}
	for _, s := range speakers {
		switch {
		case s.User.bot() || seen[s.User.Login]:
		case slices.Contains(regulars, s.Association):
			ask = append(ask, s.User.Login)
		default:
			newcomers = append(newcomers, s.User.Login)
		}
		seen[s.User.Login] = true
	}
	if len(newcomers) > crowd {
		// A private member can look like a newcomer. Some credentials may not read this list.
		listed, _, err := list[account](ctx, c, repo, "/collaborators?permission=push&"+perPage)
		if isWait(err) {
			return nil, err
		}
		for _, writer := range listed {
			if slices.Contains(newcomers[crowd:], writer.Login) {
				ask = append(ask, writer.Login)
			}
		}
		newcomers = newcomers[:crowd]
	}
	writers := map[domain.Login]bool{}
	for _, login := range append(ask, newcomers...) {
		can, err := c.CanWrite(ctx, repo, login)
		if refusedWith(err, http.StatusForbidden, "push access") {
			// GitHub tells only writers who the writers are. From a fork we can vouch for nobody,
			// but must still see the merge.
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		writers[login] = can
	}
	return writers, nil
}
