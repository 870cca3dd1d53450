package fakehub

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

// deepestPage is the last that the issue list serves without a cursor.
const deepestPage = 10

// version is a row from the time that it reaches the issue list.
type version struct {
	Row
	from time.Time // zero for at once, wherever the clock is moved
}

func (t *Thread) publish() {
	v := version{Row: t.row}
	if h := t.repo.hub; h.lag > 0 {
		v.from = h.now().Add(h.lag)
	} else {
		t.versions = nil
	}
	t.versions = append(t.versions, v)
	t.repo.index = issueIndex{}
}

type issueQuery struct {
	state     string
	since     time.Time
	byUpdate  bool
	ascending bool
}

// place is a row's rank in a list. A cursor is the place of the last row served.
type place struct {
	time   int64
	number int
}

func (p place) compare(o place) int {
	return cmp.Or(cmp.Compare(p.time, o.time), cmp.Compare(p.number, o.number))
}

type entry struct {
	place
	id  int64
	row *Row
}

// issueIndex keeps the last query's answer, so that paging through a long list sorts it once.
type issueIndex struct {
	query   issueQuery
	entries []entry
	lagging bool // it may change with time alone
}

func (r *Repo) search(q issueQuery) []entry {
	if r.index.query == q && !r.index.lagging {
		return r.index.entries
	}
	index, now := issueIndex{query: q}, r.hub.now()
	for _, t := range r.threads {
		var row *Row
		for i := range t.versions {
			if t.versions[i].from.After(now) {
				index.lagging = true
			} else {
				row = &t.versions[i].Row
			}
		}
		if row == nil || t.gone || q.state != "all" && q.state != stateOf(row.Closed) ||
			row.UpdatedAt.Before(q.since) || r.hub.opts.ExclusiveSince && row.UpdatedAt.Equal(q.since) {
			continue
		}
		p := place{row.CreatedAt.Unix(), row.Number}
		if q.byUpdate {
			p.time = row.UpdatedAt.Unix()
		}
		if !q.ascending {
			p = place{-p.time, -p.number}
		}
		index.entries = append(index.entries, entry{p, t.id, row})
	}
	slices.SortFunc(index.entries, func(a, b entry) int { return a.compare(b.place) })
	r.index = index
	return index.entries
}

func (c *call) listIssues() reply {
	params := c.URL.Query()
	q := issueQuery{state: cmp.Or(params.Get("state"), "open"), byUpdate: params.Get("sort") == "updated", ascending: params.Get("direction") == "asc"}
	if params.Has("since") {
		var err error
		if q.since, err = time.Parse(time.RFC3339, params.Get("since")); err != nil {
			return invalid("The since parameter needs to be in ISO 8601 format")
		}
	}
	entries := c.repo.search(q)
	render := func(e entry) string { return c.issueJSON(c.repo, e.id, e.row) }
	if c.repo.hub.opts.OffsetPages {
		return paged(c, entries, render)
	}
	page, size := c.paging()
	start := min((page-1)*size, len(entries))
	var after place
	if _, err := fmt.Sscanf(params.Get("after"), "%d_%d", &after.time, &after.number); err == nil {
		start = sort.Search(len(entries), func(i int) bool { return entries[i].compare(after) > 0 })
	} else if page > deepestPage {
		return refuse(http.StatusUnprocessableEntity, "Pagination with the page parameter is not supported for large datasets, please use cursor based pagination (after/before)")
	}
	end := min(start+size, len(entries))
	if end < len(entries) {
		c.linkNext(page, fmt.Sprintf("%d_%d", entries[end-1].time, entries[end-1].number))
	}
	return found(array(entries[start:end], render))
}

func (c *call) paging() (page, size int) {
	page, _ = strconv.Atoi(c.URL.Query().Get("page"))
	size, _ = strconv.Atoi(c.URL.Query().Get("per_page"))
	return max(page, 1), min(cmp.Or(max(size, 0), 30), 100)
}

func (c *call) linkNext(page int, after string) {
	params := c.URL.Query()
	params.Set("page", strconv.Itoa(page+1))
	if after != "" {
		params.Set("after", after)
	}
	c.header.Set("Link", fmt.Sprintf(`<%s/repositories/%d%s?%s>; rel="next"`, c.api, c.repo.id, c.rest, params.Encode()))
}

// paged serves the numbered page that a call asks for.
func paged[T any](c *call, items []T, render func(T) string) reply {
	page, size := c.paging()
	if page*size < len(items) {
		c.linkNext(page, "")
	}
	return found(array(items[min((page-1)*size, len(items)):min(page*size, len(items))], render))
}

func array[T any](items []T, render func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = render(item)
	}
	return "[" + strings.Join(parts, ",") + "]"
}
