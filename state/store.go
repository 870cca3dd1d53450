// Package state is the record: issues, turns, the ledger and events in one SQLite file.
package state

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // the driver
)

// File names in the state folder.
const (
	DatabaseFile = "outer.sqlite"
	EventsFile   = "events.ndjson"
)

// Store is an open database. Any number of goroutines may View it; Updates take turns.
type Store struct {
	dir string
	db  *sqlx.DB

	// AroundCommit, if set before the first Update, stands between every write and its commit.
	// The crash simulation uses it.
	AroundCommit func(commit func() error) error

	mu      sync.Mutex
	writer  *connection
	readers pool

	signal  sync.Mutex
	changed chan struct{}
}

// Open opens the database in dir for writing, creating or migrating it. The caller holds the Lock.
func Open(dir string) (*Store, error) {
	s, err := connect(dir, "rwc")
	if err == nil {
		if err = s.migrate(); err != nil {
			s.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", filepath.Join(dir, DatabaseFile), err)
	}
	return s, nil
}

// OpenBeside opens the database in dir beside its controller, if there is one, and changes
// nothing. Where there is no database yet, it answers as an empty one.
func OpenBeside(dir string) (*Store, error) {
	path := filepath.Join(dir, DatabaseFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return openEmpty(dir)
	}
	s, err := connect(dir, "rw")
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	version, err := s.version()
	switch {
	case err == nil && version == formatVersion:
		return s, nil
	case err == nil && version == 0:
		s.Close()
		return openEmpty(dir)
	case err == nil:
		err = fmt.Errorf("it has format %d: run `crucible triage` once to bring it to %d", version, formatVersion)
	}
	s.Close()
	return nil, fmt.Errorf("open %s: %w", path, err)
}

func connect(dir, mode string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(dir, DatabaseFile))
	if err != nil {
		return nil, err
	}
	query := url.Values{"mode": {mode}, "_pragma": {"busy_timeout(10000)", "synchronous(FULL)", "foreign_keys(ON)", "journal_size_limit(8388608)"}}
	return newStore(dir, (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
}

func openEmpty(dir string) (*Store, error) {
	s, err := newStore(dir, ":memory:")
	if err != nil {
		return nil, err
	}
	// Each connection would have a database of its own, so none may be kept from the next reader.
	s.db.SetMaxOpenConns(1)
	s.readers.most = 0
	return s, s.applyMigrations()
}

func newStore(dir, source string) (*Store, error) {
	db, err := sqlx.Open("sqlite", source)
	return &Store{dir: dir, db: db, readers: pool{most: idleReaders}, changed: make(chan struct{})}, err
}

// Dir is the state folder.
func (s *Store) Dir() string { return s.dir }

// Close releases the database.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readers.close()
	if s.writer != nil {
		s.writer.close()
	}
	return s.db.Close()
}

// View runs read on one snapshot of the database.
func (s *Store) View(read func(Reader) error) error {
	c, err := s.readers.take(s.db)
	if err != nil {
		return err
	}
	r := Reader{prepare: c.prepare}
	defer func() { s.readers.giveBack(c, r.control("ROLLBACK") == nil) }()
	if err := r.control("BEGIN"); err != nil {
		return err
	}
	return read(r)
}

// Query is View for one value.
func Query[T any](s *Store, read func(Reader) (T, error)) (v T, err error) {
	err = s.View(func(r Reader) error {
		v, err = read(r)
		return err
	})
	return v, err
}

// Update runs write in a transaction, which is durable when Update returns nil. write must do no other I/O.
func (s *Store) Update(write func(*Tx) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		if s.writer, err = newConnection(s.db); err != nil {
			return err
		}
	}
	tx := &Tx{Reader: Reader{prepare: s.writer.prepare}}
	if err := tx.control("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	commit := func() error { return tx.control("COMMIT") }
	switch err = write(tx); {
	case err != nil:
	case tx.wrote && s.AroundCommit != nil:
		err = s.AroundCommit(commit)
	default:
		err = commit()
	}
	if err != nil {
		_ = tx.control("ROLLBACK") // after some errors SQLite has already rolled back
		return err
	}
	if tx.logged {
		s.signal.Lock()
		close(s.changed)
		s.changed = make(chan struct{})
		s.signal.Unlock()
	}
	return nil
}

// NextEvent returns a channel that closes when this process next commits an event.
func (s *Store) NextEvent() <-chan struct{} {
	s.signal.Lock()
	defer s.signal.Unlock()
	return s.changed
}
