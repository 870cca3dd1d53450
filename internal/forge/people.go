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

// crowd is the most people whom we ask about one by one without first narrowing them down.
const crowd = 5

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

// markWriters sets CanWrite on those of people who have it.
func (c *Client) markWriters(ctx context.Context, repo domain.Repo, people []*domain.Person) error {
	ask := map[domain.Login][]*domain.Person{}
	for _, p := range people {
		if !p.Bot && p.Login != "" {
			ask[p.Login] = append(ask[p.Login], p)
		}
	}
	if len(ask) > crowd {
		// However many strangers come, the cost is bounded by the number of writers.
		writers, _, err := list[account](ctx, c, repo, "/collaborators?permission=push&"+perPage)
		if isWait(err) {
			return err
		}
		for login := range ask {
			if err == nil && !slices.ContainsFunc(writers, func(w account) bool { return w.Login.Is(login) }) {
				delete(ask, login)
			}
		}
	}
	for login, appearances := range ask {
		can, err := c.CanWrite(ctx, repo, login)
		if refusedWith(err, http.StatusForbidden, "push access") {
			// GitHub tells only writers who the writers are. From a fork we can vouch for nobody,
			// but must still see the merge.
			return nil
		}
		if err != nil {
			return err
		}
		for _, p := range appearances {
			p.CanWrite = can
		}
	}
	return nil
}
