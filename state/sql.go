package state

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Reader reads one snapshot.
type Reader struct {
	prepare func(query string) (*sqlx.Stmt, error)
}

// Tx reads and writes in one transaction.
type Tx struct {
	Reader
	wrote, logged bool
}

// all scans every row of a query.
func all[T any](r Reader, query string, args ...any) ([]T, error) {
	stmt, err := r.prepare(query)
	if err != nil {
		return nil, err
	}
	var rows []T
	err = stmt.Select(&rows, args...)
	return rows, err
}

// one scans the first row of a query, and answers domain.ErrNotFound if there is none.
func one[T any](r Reader, query string, args ...any) (row T, err error) {
	stmt, err := r.prepare(query)
	if err != nil {
		return row, err
	}
	if err = stmt.Get(&row, args...); errors.Is(err, sql.ErrNoRows) {
		err = domain.ErrNotFound
	}
	return row, err
}

// orZero makes a missing row read as the zero value.
func orZero[T any](row T, err error) (T, error) {
	if errors.Is(err, domain.ErrNotFound) {
		err = nil
	}
	return row, err
}

func (r Reader) control(statement string) error {
	stmt, err := r.prepare(statement)
	if err == nil {
		_, err = stmt.Exec()
	}
	return err
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.execResult(query, args...)
	return err
}

// insert returns the new row's id.
func (tx *Tx) insert(query string, args ...any) (int64, error) {
	result, err := tx.execResult(query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

func (tx *Tx) execResult(query string, args ...any) (sql.Result, error) {
	stmt, err := tx.prepare(query)
	if err != nil {
		return nil, err
	}
	tx.wrote = true
	return stmt.Exec(args...)
}

// doc is a column that holds T as JSON. NULL reads as the zero value.
type doc[T any] struct{ v T }

func asDoc[T any](v T) doc[T] { return doc[T]{v} }

func (d doc[T]) Value() (driver.Value, error) {
	b, err := json.Marshal(d.v)
	return string(b), err
}

func (d *doc[T]) Scan(src any) error {
	switch text := src.(type) {
	case nil:
		return nil
	case string:
		return json.Unmarshal([]byte(text), &d.v)
	default:
		return fmt.Errorf("a %T is not JSON text", src)
	}
}

// millis is a time as it is stored; 0 is the zero time.
type millis int64

func toMillis(t time.Time) millis {
	if t.IsZero() {
		return 0
	}
	return millis(t.UnixMilli())
}

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

// convert maps rows to the values that callers see.
func convert[R, T any](rows []R, f func(R) T) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = f(row)
	}
	return values
}
