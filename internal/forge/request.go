package forge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	pageSize = 100
	perPage  = "per_page=100"
	maxReply = 128 << 20 // a full page of the longest bodies, escaped, is under half of this
)

// request names a path under a repository, or under the API's root if repo is empty.
type request struct {
	method string // empty for GET
	repo   domain.Repo
	path   string
	etag   string
	body   any
}

type reply struct {
	unchanged  bool
	redirected bool
	body       []byte
	etag       string
	next       string    // the next page's URL
	date       time.Time // server time
}

func (r *reply) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return outage(errors.New("the reply is not GitHub's JSON: check forge.api_url, which on Enterprise Server ends in /api/v3"))
	}
	return nil
}

var (
	nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)
	movedTo  = regexp.MustCompile(`/repositories/(\d+)`)
	oneIssue = regexp.MustCompile(`^/issues/\d`)
)

// locate goes straight to a renamed repository, since GitHub counts a redirect as a request.
func (c *Client) locate(r request) string {
	if r.repo == "" {
		return r.path
	}
	if id := c.moved.get(r.repo); id != 0 {
		return fmt.Sprintf("repositories/%d%s", id, r.path)
	}
	return "repos/" + string(r.repo) + r.path
}

func (c *Client) send(ctx context.Context, r request) (*reply, error) {
	out, err := c.sendOnce(ctx, r)
	if c.cfg.App != nil && refusedWith(err, http.StatusUnauthorized, "bad credentials") {
		return c.sendOnce(ctx, r) // the token ended early, and auth has dropped it
	}
	return out, err
}

func (c *Client) sendOnce(ctx context.Context, r request) (*reply, error) {
	req, err := c.api.NewRequest(r.method, c.locate(r), r.body)
	if err != nil {
		return nil, errors.New(c.auth.scrub(err.Error()))
	}
	req.Header.Set("Accept", "application/vnd.github+json")
	if r.etag != "" {
		req.Header.Set("If-None-Match", r.etag)
	}
	timed, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := c.api.BareDo(timed, req)
	unchanged := r.etag != "" && resp != nil && resp.StatusCode == http.StatusNotModified
	if err != nil && !unchanged {
		return nil, c.auth.explain(ctx, err)
	}
	defer resp.Body.Close()
	out := &reply{unchanged: unchanged, redirected: resp.Request.URL.Path != req.URL.Path, etag: resp.Header.Get("ETag")}
	if out.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply)); err != nil {
		return nil, c.auth.explain(ctx, err)
	}
	if out.date, err = http.ParseTime(resp.Header.Get("Date")); err != nil {
		out.date = c.gate.serverNow()
	}
	if link := nextLink.FindStringSubmatch(strings.Join(resp.Header.Values("Link"), ",")); link != nil {
		out.next = link[1]
	}
	// One issue's redirect may be a transfer, which says nothing about its repository.
	if id := movedTo.FindStringSubmatch(resp.Request.URL.Path); id != nil && out.redirected && r.repo != "" && !oneIssue.MatchString(r.path) {
		number, _ := strconv.ParseInt(id[1], 10, 64)
		c.moved.put(r.repo, number)
	}
	return out, nil
}

// get decodes one object.
func (c *Client) get(ctx context.Context, repo domain.Repo, path string, into any) error {
	out, err := c.send(ctx, request{repo: repo, path: path})
	if err != nil {
		return err
	}
	return out.decode(into)
}

// getAgain is get for what is asked often and seldom changes. It always asks, so the answer is
// never stale, but conditionally, so that a repeat is free.
func (c *Client) getAgain(ctx context.Context, repo domain.Repo, path string, into any) error {
	r := request{repo: repo, path: path}
	last := c.replies.get(string(repo) + path)
	if last != nil {
		r.etag = last.etag
	}
	out, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	if out.unchanged {
		out = last
	}
	c.replies.put(string(repo)+path, out)
	return out.decode(into)
}

// write sends one write at a time, each a write interval after the last has ended.
func (c *Client) write(ctx context.Context, r request) (*reply, error) {
	if err := c.writing.enter(ctx); err != nil {
		return nil, err
	}
	defer c.writing.leave()
	select {
	case <-time.After(time.Until(c.lastWrite.Add(c.cfg.WriteInterval.Std()))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { c.lastWrite = time.Now() }()
	return c.send(ctx, r)
}

// pages follows a list's links. It fetches each page while the caller handles the one before, and
// no further ahead, so requests stay serial and memory flat.
func (c *Client) pages(ctx context.Context, first request) iter.Seq2[*reply, error] {
	type result struct {
		*reply
		err error
	}
	return func(yield func(*reply, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		followed := map[string]bool{}
		page, err := c.send(ctx, first)
		for err == nil && !page.unchanged && page.next != "" {
			if followed[page.next] {
				err = outage(errors.New("the list's pages link in a circle"))
				break
			}
			followed[page.next] = true
			ahead := make(chan result, 1)
			go func(link string) {
				next, err := c.send(ctx, request{path: link})
				ahead <- result{next, err}
			}(page.next)
			if !yield(page, nil) {
				cancel()
				<-ahead
				return
			}
			next := <-ahead
			page, err = next.reply, next.err
		}
		yield(page, err)
	}
}

// list reads a whole list. It returns an ETag only if that vouches for all of it: a full first page
// would look the same after the list had grown.
func list[T any](ctx context.Context, c *Client, repo domain.Repo, path string) (all []T, etag string, err error) {
	whole := true
	for page, err := range c.pages(ctx, request{repo: repo, path: path}) {
		if err != nil {
			return nil, "", err
		}
		var items []T
		if err := page.decode(&items); err != nil {
			return nil, "", err
		}
		all, etag = append(all, items...), page.etag
		whole = whole && page.next == "" && len(items) < pageSize
	}
	if !whole {
		etag = ""
	}
	return all, etag, nil
}
