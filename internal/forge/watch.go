package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// blindSpot is how long after a pull request's last change another can leave its ETag as it was:
// the rest of that second, and one more for the servers' clocks to differ.
const blindSpot = 2 * time.Second

// watchMark is what a WatchCursor holds.
type watchMark struct {
	ETag  string            `json:"etag"`
	Gist  string            `json:"gist"`
	Lists [listCount]string `json:"lists"` // ETags, in the order of remarkPaths
	// Doubt is when the blind spot ends, until the lists have been checked after that.
	Doubt time.Time `json:"doubt,omitzero"`
}

// watchUpdate is a better mark for a cursor, learnt without any change that the caller would store.
type watchUpdate struct {
	cursor domain.WatchCursor
	mark   watchMark
}

// gist covers what we read of a pull request. Its ETag covers more, down to the repository's stars.
func (r *pullRow) gist() string {
	return fmt.Sprint(r.phase(), " ", r.Head.Commit, " ", r.UpdatedAt.Unix())
}

// Watch reads a pull request and everything said on it, unless nothing has changed since cursor.
// Then changed is false and state holds only the same cursor.
func (c *Client) Watch(ctx context.Context, pull domain.Key, cursor domain.WatchCursor) (state domain.PullState, changed bool, err error) {
	defer wrap(&err, "watch", pull)
	var mark watchMark
	if update := c.watches.get(pull); update.cursor == cursor {
		mark = update.mark
	} else {
		_ = json.Unmarshal([]byte(cursor), &mark) // an unreadable cursor costs one full reading
	}
	out, err := c.send(ctx, request{repo: pull.Repo, path: pullPath(pull), etag: mark.ETag})
	if err != nil {
		return state, false, err
	}
	if out.unchanged && mark.Doubt.IsZero() {
		return domain.PullState{Cursor: cursor}, false, nil
	}
	var row pullRow
	if !out.unchanged {
		if err := out.decode(&row); err != nil {
			return state, false, err
		}
		mark.ETag = out.etag
	}
	if out.unchanged || row.gist() == mark.Gist {
		same, err := c.sameRemarks(ctx, pull, mark.Lists)
		if err != nil {
			return state, false, err
		}
		if same {
			mark.settle(out.date)
			c.watches.put(pull, watchUpdate{cursor, mark})
			return domain.PullState{Cursor: cursor}, false, nil
		}
	}
	if out.unchanged {
		if out, err = c.send(ctx, request{repo: pull.Repo, path: pullPath(pull)}); err != nil {
			return state, false, err
		}
		if err := out.decode(&row); err != nil {
			return state, false, err
		}
	}
	state, err = c.readState(ctx, pull, &row, out)
	return state, err == nil, err
}

// settle ends the doubt if the lists were read after the given server time and that is late enough.
func (m *watchMark) settle(readAfter time.Time) {
	if !readAfter.Before(m.Doubt) {
		m.Doubt = time.Time{}
	}
}

func (c *Client) sameRemarks(ctx context.Context, pull domain.Key, etags [listCount]string) (bool, error) {
	for i, path := range remarkPaths(pull) {
		if etags[i] == "" {
			return false, nil
		}
		if out, err := c.send(ctx, request{repo: pull.Repo, path: path, etag: etags[i]}); err != nil || !out.unchanged {
			return false, err
		}
	}
	return true, nil
}

// readState reads the lists after the pull request, so whatever they miss changes an ETag that the cursor holds.
func (c *Client) readState(ctx context.Context, pull domain.Key, row *pullRow, out *reply) (domain.PullState, error) {
	talk, err := c.readTalk(ctx, pull)
	if err != nil {
		return domain.PullState{}, err
	}
	writers, err := c.writers(ctx, pull.Repo, append([]speaker{{User: row.MergedBy}}, talk.speakers()...))
	if err != nil {
		return domain.PullState{}, err
	}
	state := domain.PullState{Phase: row.phase(), Head: row.Head.Commit, MergedBy: row.MergedBy.person(), Remarks: talk.remarks()}
	state.MergedBy.CanWrite = writers[state.MergedBy.Login]
	for i := range state.Remarks {
		state.Remarks[i].By.CanWrite = writers[state.Remarks[i].By.Login]
	}
	if len(state.Remarks) > 0 || state.Phase == domain.PullMerged {
		if state.Rewritten, err = c.forcePushed(ctx, pull); err != nil {
			return domain.PullState{}, err
		}
	}
	mark := watchMark{ETag: out.etag, Gist: row.gist(), Lists: talk.etags, Doubt: row.UpdatedAt.Add(blindSpot)}
	mark.settle(out.date)
	cursor, err := json.Marshal(mark)
	state.Cursor = domain.WatchCursor(cursor)
	return state, err
}
