package fakehub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/tidwall/sjson"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Row is what the issue list shows of a thread.
type Row struct {
	Number    int // zero takes the next
	Pull      bool
	Closed    bool
	Author    domain.Login
	Title     string
	Body      string
	Labels    []domain.Label
	Comments  int
	CreatedAt time.Time // zero takes UpdatedAt
	UpdatedAt time.Time // zero takes the present

	recorded string // served as it is, until the thread changes
}

// Put adds rows, or replaces those with the same numbers. A pull request made so shows only among the issues.
func (r *Repo) Put(rows ...Row) {
	defer r.hub.lock()()
	for _, row := range rows {
		r.put(row)
	}
}

// Fill adds n open issues of a usual size, a minute apart, the last of them an hour old.
func (r *Repo) Fill(n int) {
	defer r.hub.lock()()
	body := strings.Repeat("Steps, what was expected, and what happened instead.\n", 15)
	first := r.hub.now().Add(-time.Hour - time.Duration(n)*time.Minute)
	for i := range n {
		r.put(Row{Title: fmt.Sprintf("Fault %d in %s", r.last+1, r.name), Body: body, UpdatedAt: first.Add(time.Duration(i+1) * time.Minute)})
	}
}

// LoadOpen reads recorded rows of GitHub's issue list, one JSON object a line, and serves each as open.
func (r *Repo) LoadOpen(lines io.Reader) error {
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var raw json.RawMessage
		var issue github.Issue
		if err := cmp.Or(decoder.Decode(&raw), json.Unmarshal(raw, &issue)); err != nil {
			return fmt.Errorf("read a recorded row: %w", err)
		}
		recorded, err := sjson.Set(string(raw), "state", "open")
		if err != nil {
			return fmt.Errorf("open a recorded row: %w", err)
		}
		row := Row{
			Number: issue.GetNumber(), Pull: issue.IsPullRequest(), Author: domain.Login(issue.GetUser().GetLogin()),
			Title: issue.GetTitle(), Body: issue.GetBody(), Comments: issue.GetComments(),
			CreatedAt: issue.GetCreatedAt().Time, UpdatedAt: issue.GetUpdatedAt().Time, recorded: recorded,
		}
		for _, label := range issue.Labels {
			row.Labels = append(row.Labels, domain.Label(label.GetName()))
		}
		r.Put(row)
	}
	return nil
}

func (r *Repo) put(row Row) *Thread {
	row.Number, row.Author = cmp.Or(row.Number, r.last+1), cmp.Or(row.Author, Stranger)
	t := r.threads[row.Number]
	if t == nil {
		t = &Thread{repo: r, id: r.hub.nextID()}
		r.threads[row.Number], r.last = t, max(r.last, row.Number)
	}
	row.UpdatedAt = cmp.Or(row.UpdatedAt, r.hub.now()).Truncate(time.Second)
	row.CreatedAt = cmp.Or(row.CreatedAt, t.row.CreatedAt, row.UpdatedAt).Truncate(time.Second)
	t.row = row
	t.publish()
	return t
}
