package fakehub

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/crucible-dev/crucible/internal/domain"
)

func (c *call) getUser() reply {
	switch {
	case c.login == "":
		return refuse(http.StatusUnauthorized, "Requires authentication")
	case isBot(c.login):
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	}
	return found(extend(c.userJSON(c.login), `"user_view_type":"public","name":null,"company":null,"blog":null,"location":null,"email":null,`+
		`"hireable":null,"bio":null,"public_repos":0,"public_gists":0,"followers":0,"following":0,"created_at":%[1]s,"updated_at":%[1]s`, longAgo))
}

func (c *call) getRepo() reply { return found(c.repoJSON(c.repo)) }

var needsPush = refuse(http.StatusForbidden, "Must have push access to view repository collaborators.")

func (c *call) listCollaborators() reply {
	if !c.repo.writableBy(c.login) {
		return needsPush
	}
	writersOnly := c.URL.Query().Get("permission") == "push"
	logins := slices.DeleteFunc(slices.Sorted(maps.Keys(c.repo.roles)), func(l domain.Login) bool {
		return isBot(l) || c.repo.roles[l] == "" || writersOnly && !c.repo.writableBy(l)
	})
	return paged(c, logins, c.collaboratorJSON)
}

func (c *call) collaboratorJSON(login domain.Login) string {
	return extend(c.userJSON(login), `"role_name":%s`, quote(c.roleOf(login)))
}

func (c *call) roleOf(login domain.Login) Role {
	return cmp.Or(c.repo.roles[lower(login)], c.repo.permission(login))
}

func (c *call) getPermission() reply {
	if !c.repo.writableBy(c.login) {
		return needsPush
	}
	login := domain.Login(c.PathValue("login"))
	return found(fmt.Sprintf(`{"permission":%s,"role_name":%s,"user":%s}`, quote(c.repo.permission(login)), quote(c.roleOf(login)), c.collaboratorJSON(login)))
}

func (c *call) listRefs() reply {
	if len(c.repo.branches) == 0 {
		return refuse(http.StatusConflict, "Git Repository is empty.")
	}
	branches := slices.DeleteFunc(slices.Sorted(maps.Keys(c.repo.branches)), func(b domain.Branch) bool {
		return !strings.HasPrefix("heads/"+string(b), c.PathValue("ref"))
	})
	return found(array(branches, func(b domain.Branch) string {
		return fmt.Sprintf(`{"ref":%s,"node_id":"REF","url":"%s/git/refs","object":{"type":"commit","sha":"%s","url":"%[2]s/git/commits/%[3]s"}}`,
			quote("refs/heads/"+b), c.repoURL(c.repo), c.repo.branches[b])
	}))
}

func (c *call) postStatus() reply {
	var status Status
	commit := domain.Commit(c.PathValue("commit"))
	switch {
	case !c.repo.writableBy(c.login):
		return notFound
	case !c.decode(&status), !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State):
		return invalid("state is not included in the list")
	case utf8.RuneCountInString(status.Description) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	}
	if c.repo.hasGit() {
		if _, err := c.repo.git("", "cat-file", "-e", "--", string(commit)); err != nil {
			return invalid("No commit found for SHA: " + string(commit))
		}
	}
	c.repo.statuses[commit] = append(c.repo.statuses[commit], status)
	return created(fmt.Sprintf(`{"id":%d,"node_id":"SC","url":"%s/statuses/%s","state":%s,"context":%s,"description":%s,`+
		`"target_url":null,"avatar_url":null,"creator":%s,"created_at":%[8]s,"updated_at":%[8]s}`,
		c.repo.hub.nextID(), c.repoURL(c.repo), commit, quote(status.State), quote(status.Context), quote(status.Description),
		c.userJSON(c.login), stamp(c.repo.hub.now())))
}
