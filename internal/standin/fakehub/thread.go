package fakehub

import (
	"slices"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Thread is an issue or a pull request: GitHub numbers them together.
type Thread struct {
	repo     *Repo
	id       int64
	row      Row
	versions []version // of row, as the issue list learns of them
	comments []Comment
	pull     *pull
	gone     bool
	movedTo  *Thread
}

// Comment is a comment in a conversation, or on a line of a pull request.
type Comment struct {
	ID        int64
	By        domain.Login
	Body      string
	CreatedAt time.Time
	UpdatedAt time.Time
	Path      string // this and the rest: inline only
	Line      int
	Review    int64
	Commit    domain.Commit
}

// OpenIssue files an issue.
func (r *Repo) OpenIssue(by domain.Login, title, body string, labels ...domain.Label) *Thread {
	defer r.hub.lock()()
	return r.put(Row{Author: by, Title: title, Body: body, Labels: labels})
}

// Thread finds an issue or a pull request; nil if there is none.
func (h *Hub) Thread(key domain.Key) *Thread {
	defer h.lock()()
	if r := h.names[key.Repo]; r != nil {
		return r.threads[key.Number]
	}
	return nil
}

// Key names the thread under its repository's present name.
func (t *Thread) Key() domain.Key {
	defer t.repo.hub.lock()()
	return t.key()
}

func (t *Thread) key() domain.Key { return domain.Key{Repo: t.repo.name, Number: t.row.Number} }

// Row returns the thread as it stands.
func (t *Thread) Row() Row {
	defer t.repo.hub.lock()()
	return t.row
}

// Comments returns the conversation.
func (t *Thread) Comments() []Comment {
	defer t.repo.hub.lock()()
	return slices.Clone(t.comments)
}

// Edit replaces the title and the body.
func (t *Thread) Edit(title, body string) {
	defer t.change()()
	t.row.Title, t.row.Body = title, body
}

// Label replaces the labels.
func (t *Thread) Label(labels ...domain.Label) {
	defer t.change()()
	t.row.Labels = labels
}

// Close closes an issue, or a pull request without merging it.
func (t *Thread) Close() {
	defer t.change()()
	t.row.Closed = true
}

// Reopen undoes Close.
func (t *Thread) Reopen() {
	defer t.change()()
	t.row.Closed = t.pull != nil && t.pull.mergedBy != ""
}

// Comment adds to the conversation, and returns the comment's id.
func (t *Thread) Comment(by domain.Login, body string) int64 {
	defer t.repo.hub.lock()()
	return t.comment(by, body).ID
}

// EditComment replaces a comment's text.
func (t *Thread) EditComment(id int64, body string) {
	defer t.repo.hub.lock()()
	if c := t.findComment(id); c != nil {
		t.editComment(c, body)
	}
}

// DeleteComment removes a comment without trace.
func (t *Thread) DeleteComment(id int64) {
	defer t.change()()
	t.comments = slices.DeleteFunc(t.comments, func(c Comment) bool { return c.ID == id })
	t.row.Comments = len(t.comments)
}

// Delete removes an issue. It drops out of lists, and nothing reports that.
func (t *Thread) Delete() {
	defer t.change()()
	t.gone = true
}

// Transfer moves an issue to another repository, and returns what it becomes there.
func (t *Thread) Transfer(to *Repo) *Thread {
	defer t.change()()
	row := t.row
	row.Number, row.UpdatedAt, row.recorded = 0, time.Time{}, ""
	t.gone, t.movedTo = true, to.put(row)
	t.movedTo.comments = t.comments
	return t.movedTo
}

// change locks the hub; the function that it returns dates the change and unlocks.
func (t *Thread) change() (done func()) {
	unlock := t.repo.hub.lock()
	return func() {
		t.touch()
		unlock()
	}
}

func (t *Thread) touch() {
	t.row.UpdatedAt, t.row.recorded = t.repo.hub.now(), ""
	t.publish()
}

func (t *Thread) comment(by domain.Login, body string) Comment {
	now := t.repo.hub.now()
	c := Comment{ID: t.repo.hub.nextID(), By: by, Body: body, CreatedAt: now, UpdatedAt: now}
	t.comments = append(t.comments, c)
	t.row.Comments = len(t.comments)
	t.touch()
	return c
}

func (t *Thread) findComment(id int64) *Comment {
	if i := slices.IndexFunc(t.comments, func(c Comment) bool { return c.ID == id }); i >= 0 {
		return &t.comments[i]
	}
	return nil
}

func (t *Thread) editComment(c *Comment, body string) {
	c.Body, c.UpdatedAt = body, t.repo.hub.now()
	t.touch()
}
