package fakehub

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Vote is a review's state.
type Vote string

// Votes.
const (
	Approve        Vote = "APPROVED"
	RequestChanges Vote = "CHANGES_REQUESTED"
	Commented      Vote = "COMMENTED"
	Pending        Vote = "PENDING" // not submitted, and seen only by its author
	Dismissed      Vote = "DISMISSED"
)

// Review is a review of a pull request.
type Review struct {
	ID     int64
	By     domain.Login
	Vote   Vote
	Body   string
	Commit domain.Commit
	At     time.Time
}

// Inline is a review's comment on a line.
type Inline struct {
	Path string
	Line int
	Body string
}

// NewPull describes a pull request to open.
type NewPull struct {
	By          domain.Login
	From        *Repo // nil for the same repository
	Branch      domain.Branch
	Base        domain.Branch // empty for the default branch
	Title, Body string
	Draft       bool
}

// Pull is a pull request as it stood when asked for.
type Pull struct {
	Key          domain.Key
	Author       domain.Login
	From         domain.Repo
	Branch, Base domain.Branch
	Head         domain.Commit
	Title, Body  string
	Draft        bool
	Phase        domain.PullPhase
	Comments     []Comment
	Reviews      []Review
}

type pull struct {
	from         *Repo
	branch, base domain.Branch
	head         domain.Commit
	draft        bool
	mergedBy     domain.Login
	reviews      []Review
	inline       []Comment
	forcePushes  []time.Time
}

// OpenPull opens a pull request into the repository.
func (r *Repo) OpenPull(p NewPull) (*Thread, error) {
	defer r.hub.lock()()
	return r.openPull(p)
}

// Pulls returns the pull requests into the repository, oldest first.
func (r *Repo) Pulls() []Pull {
	defer r.hub.lock()()
	pulls := make([]Pull, len(r.pulls))
	for i, t := range r.pulls {
		p, phase := t.pull, domain.PullPhase(stateOf(t.row.Closed))
		if p.mergedBy != "" {
			phase = domain.PullMerged
		}
		pulls[i] = Pull{
			Key: t.key(), Author: t.row.Author, From: p.from.name, Branch: p.branch, Base: p.base, Head: p.head,
			Title: t.row.Title, Body: t.row.Body, Draft: p.draft, Phase: phase,
			Comments: slices.Clone(t.comments), Reviews: slices.Clone(p.reviews),
		}
	}
	return pulls
}

func (r *Repo) openPull(n NewPull) (*Thread, error) {
	p := &pull{from: cmp.Or(n.From, r), branch: n.Branch, base: cmp.Or(n.Base, DefaultBranch), draft: n.Draft}
	p.head = p.from.branches[p.branch]
	duplicate := func(t *Thread) bool {
		return !t.row.Closed && t.pull.from == p.from && t.pull.branch == p.branch && t.pull.base == p.base
	}
	// These are GitHub's own words, which clients match.
	var refusal string
	switch {
	case p.head == "":
		refusal = "head is invalid"
	case r.branches[p.base] == "":
		refusal = "base is invalid"
	case n.Title == "" || utf8.RuneCountInString(n.Title) > 256:
		refusal = "title is missing or too long (maximum is 256 characters)"
	case utf8.RuneCountInString(n.Body) > 65536:
		refusal = "body is too long (maximum is 65536 characters)"
	case slices.ContainsFunc(r.pulls, duplicate):
		refusal = fmt.Sprintf("A pull request already exists for %s:%s.", p.from.name.Owner(), p.branch)
	default:
		if err := r.fetchHead(p, r.last+1); err != nil {
			return nil, err
		}
		refusal = r.unmergeable(p)
	}
	if refusal != "" {
		return nil, errors.New(refusal)
	}
	t := r.put(Row{Pull: true, Author: n.By, Title: n.Title, Body: n.Body})
	t.pull = p
	r.pulls, p.from.outgoing = append(r.pulls, t), append(p.from.outgoing, t)
	return t, nil
}

// Review reviews the pull request's present head, and returns the review's id.
func (t *Thread) Review(by domain.Login, vote Vote, body string, inline ...Inline) (int64, error) {
	h := t.repo.hub
	defer h.lock()()
	switch {
	case t.pull == nil:
		return 0, fmt.Errorf("review %s: it is not a pull request", t.key())
	case by.Is(t.row.Author) && (vote == Approve || vote == RequestChanges):
		return 0, fmt.Errorf("review %s: its author can neither approve it nor request changes", t.key())
	}
	review := Review{ID: h.nextID(), By: by, Vote: vote, Body: body, Commit: t.pull.head, At: h.now()}
	t.pull.reviews = append(t.pull.reviews, review)
	for _, c := range inline {
		t.pull.inline = append(t.pull.inline, Comment{
			ID: h.nextID(), By: by, Body: c.Body, CreatedAt: review.At, UpdatedAt: review.At,
			Path: c.Path, Line: c.Line, Review: review.ID, Commit: review.Commit,
		})
	}
	if vote != Pending {
		t.touch()
	}
	return review.ID, nil
}

// Dismiss dismisses a review of a pull request.
func (t *Thread) Dismiss(review int64) {
	defer t.change()()
	for i := range t.pull.reviews {
		if t.pull.reviews[i].ID == review {
			t.pull.reviews[i].Vote = Dismissed
		}
	}
}

var closingWords = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#(\d+)`)

// Merge marks a pull request ready and merges it. On the default branch that closes the issues which its body says it fixes.
func (t *Thread) Merge(by domain.Login) error {
	r := t.repo
	defer r.hub.lock()()
	if t.pull == nil || t.row.Closed || !r.writableBy(by) {
		return fmt.Errorf("merge %s: it takes an open pull request and write access", t.key())
	}
	if err := r.merge(t, by); err != nil {
		return fmt.Errorf("merge %s: %w", t.key(), err)
	}
	t.row.Closed, t.pull.draft, t.pull.mergedBy = true, false, by
	t.touch()
	for _, match := range closingWords.FindAllStringSubmatch(t.row.Body, -1) {
		number, _ := strconv.Atoi(match[2])
		name, _ := domain.ParseRepo(cmp.Or(match[1], string(r.name)))
		if issue := r.threads[number]; issue != nil && r.hub.names[name] == r && t.pull.base == DefaultBranch {
			issue.row.Closed = true
			issue.touch()
		}
	}
	return nil
}

// moveBranch records a branch's new head, or its deletion, and lets open pull requests follow.
func (r *Repo) moveBranch(branch domain.Branch, head domain.Commit, forced bool) error {
	if r.branches[branch] = head; head == "" {
		delete(r.branches, branch)
	}
	for _, t := range r.outgoing {
		p := t.pull
		if t.row.Closed || p.branch != branch || p.head == head {
			continue
		}
		t.row.Closed, p.head = head == "", cmp.Or(head, p.head)
		t.touch()
		if head == "" {
			continue
		}
		if forced {
			p.forcePushes = append(p.forcePushes, r.hub.now())
			// GitHub does this only now and then; doing it always is the worst case.
			for i := range p.reviews {
				p.reviews[i].Commit = head
			}
		}
		if err := t.repo.fetchHead(p, t.row.Number); err != nil {
			return err
		}
	}
	return nil
}
