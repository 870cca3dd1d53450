package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/reconcile"
)

// Backup writes a consistent copy of the database to path, which must not exist, while the
// controller works on. The copy is paused, because whatever is spent after it is missing from
// its ledger, and it takes a new name for its turns, because the original goes on using the old.
func (s *Store) Backup(path string, now time.Time) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists: name a new file", path)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), ".crucible-backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	draft := filepath.Join(dir, DatabaseFile)
	if _, err := s.db.Exec(`VACUUM INTO ?`, draft); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	backup, err := connect(dir, "rw")
	if err != nil {
		return err
	}
	err = backup.Update(func(tx *Tx) error { return tx.markAsBackup(now) })
	if err = errors.Join(err, backup.Close(), os.Chmod(draft, 0o600)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (tx *Tx) markAsBackup(now time.Time) error {
	id, err := tx.Identity()
	if err != nil {
		return err
	}
	if id.Suffix == "" {
		return errors.New("there is no database to back up: check --state")
	}
	id.Suffix = newSuffix()
	detail := "restored from a backup made at " + now.UTC().Format(time.RFC3339) + "; what was spent since is not in this ledger"
	return errors.Join(
		identityFact.Set(tx, id),
		tx.PutHold(reconcile.Hold{Scope: reconcile.HoldAll, Reason: reconcile.WaitPaused, Detail: detail, Since: now}),
		tx.exec(`UPDATE repos SET doc = json_remove(doc, '$.surveyed')`),
		tx.exec(`UPDATE turns SET revoked = 1 WHERE ended_at IS NULL`),
		tx.exec(`DELETE FROM requests`),
	)
}

func newSuffix() string { return strings.ToLower(rand.Text()[:6]) }
