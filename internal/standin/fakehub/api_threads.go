package fakehub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

func (c *call) getIssue() reply { return found(c.issueJSON(c.repo, c.thread.id, &c.thread.row)) }

func (c *call) listComments() reply { return paged(c, c.thread.comments, c.commentJSON) }

func (c *call) listEvents() reply {
	var times []time.Time
	if c.thread.pull != nil {
		times = c.thread.pull.forcePushes
	}
	return paged(c, times, func(at time.Time) string {
		return fmt.Sprintf(`{"id":%d,"node_id":"HRFPE","url":"%s/issues/events/%[1]d","event":"head_ref_force_pushed","actor":%[3]s,`+
			`"commit_id":null,"commit_url":null,"performed_via_github_app":null,"created_at":%s}`, at.Unix(), c.repoURL(c.repo), c.userJSON(Maintainer), stamp(at))
	})
}

var badComment = invalid("Body is blank or too long (maximum is 65536 characters)")

func (c *call) commentBody() (string, bool) {
	var in struct{ Body string }
	ok := c.decode(&in)
	return in.Body, ok && in.Body != "" && len(in.Body) <= 262144
}

func (c *call) postComment() reply {
	body, ok := c.commentBody()
	if !ok {
		return badComment
	}
	return created(c.commentJSON(c.thread.comment(c.login, body)))
}

func (c *call) patchComment() reply {
	id, _ := strconv.ParseInt(c.PathValue("comment"), 10, 64)
	body, ok := c.commentBody()
	for _, c.thread = range c.repo.threads {
		switch comment := c.thread.findComment(id); {
		case comment == nil:
		case !ok:
			return badComment
		case !comment.By.Is(c.login) && !c.repo.writableBy(c.login):
			return refuse(http.StatusForbidden, "Must have write access to edit another's comment.")
		default:
			c.thread.editComment(comment, body)
			return found(c.commentJSON(*comment))
		}
	}
	return notFound
}

func (c *call) getPull() reply { return found(c.fullPullJSON(c.thread)) }

func (c *call) listPulls() reply {
	state := cmp.Or(c.URL.Query().Get("state"), "open")
	// GitHub ignores a head filter that names no owner.
	owner, branch, filtered := strings.Cut(c.URL.Query().Get("head"), ":")
	pulls := slices.DeleteFunc(slices.Clone(c.repo.pulls), func(t *Thread) bool {
		return state != "all" && state != stateOf(t.row.Closed) ||
			filtered && (!strings.EqualFold(owner, t.pull.from.name.Owner()) || branch != string(t.pull.branch))
	})
	slices.Reverse(pulls)
	return paged(c, pulls, c.pullJSON)
}

func (c *call) postPull() reply {
	var in struct {
		Title, Body, Head string
		HeadRepo          domain.Repo `json:"head_repo"`
		Base              domain.Branch
		Draft             bool
	}
	if !c.decode(&in) || in.Base == "" {
		return invalid("base is invalid")
	}
	owner, branch, qualified := strings.Cut(in.Head, ":")
	if !qualified {
		owner, branch = c.repo.name.Owner(), in.Head
	}
	from := c.repo.hub.names[in.HeadRepo]
	if from == nil && strings.EqualFold(owner, c.repo.name.Owner()) {
		from = c.repo
	}
	for _, r := range c.repo.hub.repos {
		if from == nil && r.parent == c.repo && strings.EqualFold(owner, r.name.Owner()) {
			from = r
		}
	}
	if from == nil || from != c.repo && from.parent != c.repo {
		return invalid("head is invalid")
	}
	t, err := c.repo.openPull(NewPull{By: c.login, From: from, Branch: domain.Branch(branch), Base: in.Base, Title: in.Title, Body: in.Body, Draft: in.Draft})
	if err != nil {
		return invalid(err.Error())
	}
	return created(c.fullPullJSON(t))
}

func (c *call) patchPull() reply {
	var in struct{ State string }
	switch t := c.thread; {
	case !t.row.Author.Is(c.login) && !c.repo.writableBy(c.login):
		return refuse(http.StatusForbidden, "Must have write access to change another's pull request.")
	case !c.decode(&in), in.State != "open" && in.State != "closed", t.pull.mergedBy != "":
		return invalid("state cannot be changed")
	default:
		t.row.Closed = in.State == "closed"
		t.touch()
		return found(c.fullPullJSON(t))
	}
}

func (c *call) hidden(r Review) bool { return r.Vote == Pending && !r.By.Is(c.login) }

func (c *call) listReviews() reply {
	return paged(c, slices.DeleteFunc(slices.Clone(c.thread.pull.reviews), c.hidden), c.reviewJSON)
}

func (c *call) listInline() reply {
	p := c.thread.pull
	return paged(c, slices.DeleteFunc(slices.Clone(p.inline), func(comment Comment) bool {
		return slices.ContainsFunc(p.reviews, func(r Review) bool { return r.ID == comment.Review && c.hidden(r) })
	}), c.inlineJSON)
}
