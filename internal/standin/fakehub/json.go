package fakehub

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/url"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Replies carry every field that GitHub's OpenAPI description requires, so they are as heavy to
// decode as real ones. Most are constant, which is why they are written as text.

// site is where a client reached the hub.
type site struct{ web, api string }

const longAgo = `"2020-01-01T00:00:00Z"`

func quote[S ~string](s S) string {
	text, _ := json.Marshal(s) // a string always encodes
	return string(text)
}

func stamp(t time.Time) string { return `"` + t.UTC().Format(time.RFC3339) + `"` }

func nullUnless(present bool, value string) string {
	if present {
		return value
	}
	return "null"
}

// extend adds fields to an object.
func extend(object, format string, args ...any) string {
	return object[:len(object)-1] + "," + fmt.Sprintf(format, args...) + "}"
}

// links writes a NAME_url field under base for each name.
func links(base, names string) string {
	var out strings.Builder
	for name := range strings.FieldsSeq(names) {
		for _, part := range [...]string{`"`, name, `_url":"`, base, "/", name, `",`} {
			out.WriteString(part)
		}
	}
	return strings.TrimSuffix(out.String(), ",")
}

// hrefs writes a _links object.
func hrefs(target, names string) string {
	return `{"` + strings.Join(strings.Fields(names), `":{"href":"`+target+`"},"`) + `":{"href":"` + target + `"}}`
}

func stateOf(closed bool) string {
	if closed {
		return "closed"
	}
	return "open"
}

func (s site) repoURL(r *Repo) string { return s.api + "/repos/" + string(r.name) }

func (s site) userJSON(login domain.Login) string {
	kind, name := "User", url.PathEscape(string(login))
	if isBot(login) {
		kind = "Bot"
	}
	self := s.api + "/users/" + name
	return fmt.Sprintf(`{"login":%s,"id":%d,"node_id":"U","type":"%s","site_admin":false,"gravatar_id":"","url":"%s","html_url":"%s/%s",%s}`,
		quote(login), crc32.ChecksumIEEE([]byte(lower(login))), kind, self, s.web, name,
		links(self, "avatar events followers following gists organizations received_events repos starred subscriptions"))
}

func (s site) repoJSON(r *Repo) string {
	self := s.repoURL(r)
	return fmt.Sprintf(`{"id":%d,"node_id":"R","name":%s,"full_name":%s,"owner":%s,"private":%t,"archived":%t,"fork":%t,"default_branch":"%s",`+
		`"url":"%s","html_url":"%[10]s","clone_url":"%[10]s.git","stargazers_count":%d,"created_at":%[12]s,"updated_at":%[12]s,"pushed_at":%[12]s,`+
		`"description":null,"homepage":null,"language":null,"license":null,"mirror_url":null,"disabled":false,"has_issues":true,`+
		`"has_discussions":false,"has_downloads":false,"has_pages":false,"has_projects":false,"has_wiki":false,"size":1,"forks":0,"forks_count":0,`+
		`"network_count":0,"open_issues":0,"open_issues_count":0,"subscribers_count":0,"watchers":0,"watchers_count":0,%s}`,
		r.id, quote(r.name.Name()), quote(r.name), s.userJSON(domain.Login(r.name.Owner())), r.private, r.archived, r.parent != nil, DefaultBranch,
		self, s.web+"/"+string(r.name), r.stars, longAgo,
		links(self, `archive assignees blobs branches collaborators comments commits compare contents contributors deployments downloads events
			forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages merges milestones notifications
			pulls releases ssh stargazers statuses subscribers subscription svn tags teams trees`))
}

// association says little of access, as on GitHub: a reader is a collaborator too, and a
// maintainer whose membership is private shows as nobody.
func association(r *Repo, login domain.Login) string {
	switch r.roles[lower(login)] {
	case "", Maintain:
		return "NONE"
	}
	return "COLLABORATOR"
}

func (s site) threadPage(r *Repo, row *Row) string {
	if row.Pull {
		return fmt.Sprintf("%s/%s/pull/%d", s.web, r.name, row.Number)
	}
	return fmt.Sprintf("%s/%s/issues/%d", s.web, r.name, row.Number)
}

// threadJSON is what an issue and a pull request have in common.
func (s site) threadJSON(r *Repo, id int64, row *Row) string {
	labels := array(row.Labels, func(l domain.Label) string {
		return fmt.Sprintf(`{"id":1,"node_id":"LA","url":"%s/labels/%s","name":%s,"color":"ededed","default":false,"description":"","archived_at":null,"archived_by":null}`,
			s.repoURL(r), url.PathEscape(string(l)), quote(l))
	})
	return fmt.Sprintf(`{"id":%d,"node_id":"I","number":%d,"html_url":"%s","state":"%s","title":%s,"body":%s,"user":%s,"author_association":"%s",`+
		`"labels":%s,"locked":false,"assignee":null,"milestone":null,"created_at":%s,"updated_at":%s,"closed_at":%s}`,
		id, row.Number, s.threadPage(r, row), stateOf(row.Closed), quote(row.Title), nullUnless(row.Body != "", quote(row.Body)), s.userJSON(row.Author),
		association(r, row.Author), labels, stamp(row.CreatedAt), stamp(row.UpdatedAt), nullUnless(row.Closed, stamp(row.UpdatedAt)))
}

func (s site) issueJSON(r *Repo, id int64, row *Row) string {
	if row.recorded != "" {
		return row.recorded
	}
	self := fmt.Sprintf("%s/issues/%d", s.repoURL(r), row.Number)
	issue := extend(s.threadJSON(r, id, row), `"url":"%s","repository_url":"%s","comments":%d,%s`, self, s.repoURL(r), row.Comments, links(self, "comments events labels"))
	if row.Pull {
		return extend(issue, `"pull_request":{"url":"%s/pulls/%d",%s}`, s.repoURL(r), row.Number, links(s.threadPage(r, row), "html diff patch"))
	}
	return issue
}

func (s site) pullURL(t *Thread) string {
	return fmt.Sprintf("%s/pulls/%d", s.repoURL(t.repo), t.row.Number)
}

func (s site) pullJSON(t *Thread) string {
	end := func(r *Repo, branch domain.Branch, head domain.Commit) string {
		return fmt.Sprintf(`{"label":%s,"ref":%s,"sha":%s,"user":%s,"repo":%s}`,
			quote(r.name.Owner()+":"+string(branch)), quote(branch), quote(head), s.userJSON(domain.Login(r.name.Owner())), s.repoJSON(r))
	}
	p, self := t.pull, s.pullURL(t)
	return extend(s.threadJSON(t.repo, t.id, &t.row), `"url":"%s","draft":%t,"head":%s,"base":%s,"merged_at":%s,"merge_commit_sha":null,"auto_merge":null,"_links":%s,%s`,
		self, p.draft, end(p.from, p.branch, p.head), end(t.repo, p.base, t.repo.branches[p.base]), nullUnless(p.mergedBy != "", stamp(t.row.UpdatedAt)),
		hrefs(self, "comments commits statuses html issue review_comments review_comment self"),
		links(self, "comments commits diff issue patch review_comment review_comments statuses"))
}

func (s site) fullPullJSON(t *Thread) string {
	p := t.pull
	return extend(s.pullJSON(t), `"merged":%t,"merged_by":%s,"comments":%d,"review_comments":%d,"mergeable":null,"mergeable_state":"unknown",`+
		`"maintainer_can_modify":false,"commits":1,"additions":1,"deletions":0,"changed_files":1`,
		p.mergedBy != "", nullUnless(p.mergedBy != "", s.userJSON(p.mergedBy)), len(t.comments), len(p.inline))
}

// remarkJSON is what comments and reviews have in common.
func (c *call) remarkJSON(id int64, by domain.Login, body string) string {
	return fmt.Sprintf(`{"id":%d,"node_id":"C","html_url":"%s#%[1]d","user":%[3]s,"author_association":"%s","body":%s}`,
		id, c.threadPage(c.repo, &c.thread.row), c.userJSON(by), association(c.repo, by), quote(body))
}

func (c *call) commentJSON(m Comment) string {
	app := fmt.Sprintf(`{"id":%d,"node_id":"A","name":"Crucible","owner":%s,"description":null,"external_url":"%[3]s","html_url":"%[3]s",`+
		`"created_at":%[4]s,"updated_at":%[4]s,"permissions":{},"events":[]}`, AppID, c.userJSON(Maintainer), c.web, longAgo)
	return extend(c.remarkJSON(m.ID, m.By, m.Body), `"url":"%s/issues/comments/%d","issue_url":"%[1]s/issues/%[3]d","created_at":%s,"updated_at":%s,"performed_via_github_app":%s`,
		c.repoURL(c.repo), m.ID, c.thread.row.Number, stamp(m.CreatedAt), stamp(m.UpdatedAt), nullUnless(m.By == App, app))
}

func (c *call) reviewJSON(r Review) string {
	pull := c.pullURL(c.thread)
	review := extend(c.remarkJSON(r.ID, r.By, r.Body), `"state":"%s","commit_id":%s,"pull_request_url":"%s","_links":%s`,
		r.Vote, quote(r.Commit), pull, hrefs(pull, "html pull_request"))
	if r.Vote == Pending {
		return review
	}
	return extend(review, `"submitted_at":%s`, stamp(r.At))
}

func (c *call) inlineJSON(m Comment) string {
	pull := c.pullURL(c.thread)
	return extend(c.remarkJSON(m.ID, m.By, m.Body), `"url":"%s/pulls/comments/%d","pull_request_url":"%s","pull_request_review_id":%d,"path":%s,"line":%d,`+
		`"diff_hunk":"@@ -1 +1 @@","commit_id":%[7]s,"original_commit_id":%[7]s,"created_at":%s,"updated_at":%s,"_links":%s`,
		c.repoURL(c.repo), m.ID, pull, m.Review, quote(m.Path), m.Line, quote(m.Commit), stamp(m.CreatedAt), stamp(m.UpdatedAt), hrefs(pull, "self html pull_request"))
}
