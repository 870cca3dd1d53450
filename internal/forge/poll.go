package forge

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	// overlap is how far the watermark stays behind the newest change seen, and so how late a
	// change may reach the list. A later one is left to the sweep.
	overlap = 10 * time.Minute
	// spentRows is how many rows the watermark must be able to leave behind before it moves.
	// Moving it changes the URL, which costs a counted request.
	spentRows = 25
)

// pollMark is what PollCursor.ETag holds: the ETag, and the conditions on trusting it.
type pollMark struct {
	ETag string `json:"etag,omitempty"`
	// Recheck is when to read the list again despite the ETag. A 304 vouches for the first page
	// alone, and during a burst of changes a late one can land behind it.
	Recheck time.Time `json:"recheck,omitzero"`
	// Numbered says that the first listing was paged by number. There an issue that closes
	// meanwhile pulls another back onto a page already read.
	Numbered bool `json:"numbered,omitempty"`
}

// Poll hands over what has changed in a repository since cursor, a page at a time. With a zero cursor,
// or for a sweep, it lists every open issue. The last page carries the next cursor; if nothing has
// changed there is no page at all. A row may come again, or be older than one read by Issue.
func (c *Client) Poll(ctx context.Context, repo domain.Repo, cursor domain.PollCursor, sweep bool, page func(domain.Page) error) (err error) {
	defer wrap(&err, "list the issues of", repo)
	if cursor.RepoID != 0 {
		c.moved.put(repo, cursor.RepoID)
	}
	p := &poll{client: c, repo: repo, handle: page, watermark: cursor.Watermark}
	_ = json.Unmarshal([]byte(cursor.ETag), &p.mark) // an unreadable mark costs one counted request
	if p.watermark.IsZero() {
		err = p.first(ctx)
	} else {
		err = p.resume(ctx, sweep)
	}
	if err != nil || p.held == nil {
		return err
	}
	mark, err := json.Marshal(p.mark)
	if err != nil {
		return err
	}
	p.held.Cursor = &domain.PollCursor{RepoID: c.moved.get(repo), Watermark: p.watermark, ETag: string(mark)}
	return page(*p.held)
}

type poll struct {
	client    *Client
	repo      domain.Repo
	handle    func(domain.Page) error
	watermark time.Time
	mark      pollMark
	held      *domain.Page // the end of the latest list, which may turn out to be the poll's last page
}

func (p *poll) first(ctx context.Context) error {
	open, err := p.readOpen(ctx)
	p.watermark, p.mark = open.watermark(), pollMark{Numbered: open.numbered}
	return err
}

func (p *poll) resume(ctx context.Context, sweep bool) error {
	if sweep {
		// The changes come second, so that the fresher word on an issue is the last.
		if _, err := p.readOpen(ctx); err != nil {
			return err
		}
	}
	numbered := p.mark.Numbered
	changes, err := p.readChanges(ctx, p.mark.ETag)
	if err == nil && changes.unchanged && !p.mark.Recheck.IsZero() && !changes.date.Before(p.mark.Recheck) {
		changes, err = p.readChanges(ctx, "")
	}
	if err == nil && numbered && changes.closures && !sweep {
		_, err = p.readOpen(ctx)
	}
	if err == nil && changes.spent >= spentRows {
		// Reading the new URL now leaves an ETag for it, so the very next poll is free.
		p.watermark = changes.watermark()
		_, err = p.readChanges(ctx, "")
	}
	return err
}

// readOpen lists by creation, an order that no edit disturbs.
func (p *poll) readOpen(ctx context.Context) (survey, error) {
	return p.read(ctx, "state=open&sort=created&direction=desc", "")
}

// readChanges lists the newest change first. So any change alters the first page and its ETag, and an
// edit between pages pushes rows on to pages still to come, never back. The edited row itself is
// newer than the watermark, and comes with the next poll.
func (p *poll) readChanges(ctx context.Context, etag string) (survey, error) {
	s, err := p.read(ctx, "state=all&sort=updated&direction=desc&since="+p.watermark.UTC().Format(time.RFC3339), etag)
	if err == nil && !s.unchanged {
		p.mark = pollMark{ETag: s.etag}
		if settled := s.edge.Add(overlap); settled.After(s.date) {
			p.mark.Recheck = settled
		}
	}
	return s, err
}

// survey is what one reading of a list has shown.
type survey struct {
	unchanged bool
	etag      string    // of the first page
	date      time.Time // of the first page
	edge      time.Time // of the first page's last row, if it has no room for another
	newest    time.Time
	spent     int // rows older than the watermark could be
	closures  bool
	numbered  bool
}

// watermark trails the newest row, so it stands still while the list does, whatever any clock says.
// It also trails the start of the reading, since a later page may show a change newer than one that
// an earlier page missed.
func (s *survey) watermark() time.Time {
	if s.newest.IsZero() || s.newest.After(s.date) {
		return s.date.Add(-overlap)
	}
	return s.newest.Add(-overlap)
}

func (p *poll) read(ctx context.Context, query, etag string) (survey, error) {
	var s survey
	for reply, err := range p.client.pages(ctx, request{repo: p.repo, path: "/issues?" + perPage + "&" + query, etag: etag}) {
		if err != nil {
			return s, err
		}
		if reply.unchanged {
			return survey{unchanged: true, date: reply.date}, nil
		}
		var rows []issueRow
		if err := reply.decode(&rows); err != nil {
			return s, err
		}
		s.note(reply, rows)
		if err := p.release(); err != nil {
			return s, err
		}
		if p.held = pageOf(p.repo, rows); reply.next != "" {
			if err := p.release(); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func (s *survey) note(reply *reply, rows []issueRow) {
	if s.date.IsZero() {
		s.date, s.etag = reply.date, reply.etag
		s.numbered = reply.next != "" && !strings.Contains(reply.next, "after=")
		if len(rows) > 0 && (reply.next != "" || len(rows) >= pageSize) {
			s.edge = rows[len(rows)-1].UpdatedAt
		}
	}
	for i := range rows {
		if rows[i].UpdatedAt.After(s.newest) {
			s.newest = rows[i].UpdatedAt
		}
		if rows[i].UpdatedAt.Before(s.watermark()) {
			s.spent++
		}
		s.closures = s.closures || rows[i].State != domain.IssueOpen
	}
}

// release hands over the held page, now that it is known not to be the last.
func (p *poll) release() error {
	page := p.held
	if p.held = nil; page == nil {
		return nil
	}
	return p.handle(*page)
}

func pageOf(repo domain.Repo, rows []issueRow) *domain.Page {
	page := &domain.Page{}
	for i := range rows {
		if rows[i].Pull == nil {
			page.Issues = append(page.Issues, rows[i].listing(repo))
		} else if claim, theirs := rows[i].claim(repo); theirs {
			page.Claims = append(page.Claims, claim)
		}
	}
	return page
}
