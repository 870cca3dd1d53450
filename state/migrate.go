package state

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// formatVersion is the number of the last migration.
const formatVersion = 1

// version reads the database's format, which is 0 before the first migration.
func (s *Store) version() (version int, err error) {
	var tables int
	if err := s.db.Get(&tables, `SELECT count(*) FROM sqlite_schema WHERE name = 'goose_db_version'`); err != nil {
		return 0, fmt.Errorf("%w: restore a backup, or move the file away to start afresh", err)
	}
	if tables > 0 {
		err = s.db.Get(&version, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`)
	}
	if version > formatVersion {
		err = fmt.Errorf("a newer Crucible wrote it (format %d; this one knows %d): upgrade Crucible", version, formatVersion)
	}
	return version, err
}

func (s *Store) migrate() error {
	version, err := s.version()
	if err != nil {
		return err
	}
	if _, err := s.db.Exec(`PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	if version < formatVersion {
		if err := s.applyMigrations(); err != nil {
			return err
		}
	}
	return s.Update(func(tx *Tx) error {
		if id, err := tx.Identity(); err != nil || id.Suffix != "" {
			return err
		}
		return identityFact.Set(tx, Identity{Suffix: newSuffix(), Key: []byte(rand.Text())})
	})
}

func (s *Store) applyMigrations() error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.db.DB, files)
	if err == nil {
		_, err = provider.Up(context.Background())
	}
	return err
}
