package state

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
)

// Request is a command's wish, left for the controller: the only thing that changes a status.
type Request struct {
	ID  RequestID  `json:"-"`
	Key domain.Key `json:"key,omitzero"`
	reconcile.Override
}

// RequestID numbers a request.
type RequestID int64

// requestLife is how long a request stands. Its command has given up long before, and an
// approval must not be acted on days after whoever typed it saw it fail.
const requestLife = time.Hour

// Submit stores requests and rings for the controller.
func (s *Store) Submit(requests []Request, now time.Time) ([]RequestID, error) {
	ids := make([]RequestID, len(requests))
	err := s.Update(func(tx *Tx) error {
		for i, request := range requests {
			id, err := tx.insert(`INSERT INTO requests (at, doc) VALUES (?, ?)`, toMillis(now), asDoc(request))
			if err != nil {
				return err
			}
			ids[i] = RequestID(id)
		}
		return tx.exec(`DELETE FROM requests WHERE at < ?`, toMillis(now.Add(-requestLife)))
	})
	if err != nil {
		return nil, err
	}
	return ids, s.ring()
}

// Withdraw deletes requests, answered or not.
func (s *Store) Withdraw(ids []RequestID) error {
	return s.Update(func(tx *Tx) error {
		return tx.exec(`DELETE FROM requests WHERE id IN (SELECT value FROM json_each(?))`, asDoc(ids))
	})
}

// Pending lists the oldest requests that have no answer.
func (r Reader) Pending(now time.Time, limit int) ([]Request, error) {
	type row struct {
		ID  RequestID
		Doc doc[Request]
	}
	rows, err := all[row](r, `SELECT id, doc FROM requests WHERE answer IS NULL AND at >= ? ORDER BY id LIMIT ?`, toMillis(now.Add(-requestLife)), limit)
	return convert(rows, func(row row) Request {
		row.Doc.v.ID = row.ID
		return row.Doc.v
	}), err
}

// Answer closes a request.
func (tx *Tx) Answer(id RequestID, a reconcile.Answer) error {
	return tx.exec(`UPDATE requests SET answer = ? WHERE id = ?`, asDoc(a), id)
}

// AnswerTo reads a request's answer, which is nil while it is pending.
func (r Reader) AnswerTo(id RequestID) (*reconcile.Answer, error) {
	d, err := one[doc[*reconcile.Answer]](r, `SELECT answer FROM requests WHERE id = ?`, id)
	return d.v, err
}

func (s *Store) doorbell() string { return filepath.Join(s.dir, "doorbell") }

func (s *Store) ring() error { return os.WriteFile(s.doorbell(), []byte{'\n'}, 0o600) }

// Listen calls rung once it is listening, and then whenever any process submits a request, until ctx ends.
func (s *Store) Listen(ctx context.Context, rung func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer watcher.Close()
	if err := s.ring(); err != nil {
		return err
	}
	if err := watcher.Add(s.doorbell()); err != nil {
		return err
	}
	for {
		rung()
		select {
		case <-watcher.Events:
		case <-watcher.Errors: // events were lost, so look anyway
		case <-ctx.Done():
			return nil
		}
	}
}
