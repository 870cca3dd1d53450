//go:build e2e

package bench

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // the store's driver
)

// startUp is the least that the binary can do.
func (f *fleet) startUp() { f.discard("--version") }

// bareCommit returns a durable transaction of two prepared statements, on the store's driver, settings and disk.
func bareCommit(b *testing.B) func() {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(b.TempDir(), "bare.sqlite")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)")
	require.NoError(b, err)
	b.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(1)
	_, err = db.Exec(`CREATE TABLE issues (id INTEGER PRIMARY KEY, status INTEGER); INSERT INTO issues VALUES (1, 0);
		CREATE TABLE events (seq INTEGER PRIMARY KEY, detail TEXT)`)
	require.NoError(b, err)
	var steps []*sql.Stmt
	for _, query := range []string{`BEGIN IMMEDIATE`, `UPDATE issues SET status = status + 1 WHERE id = 1`, `INSERT INTO events VALUES (NULL, 'moved')`, `COMMIT`} {
		step, err := db.Prepare(query)
		require.NoError(b, err)
		steps = append(steps, step)
	}
	commit := func() {
		for _, step := range steps {
			_, err := step.Exec()
			require.NoError(b, err)
		}
	}
	for range 600 {
		commit() // until the log is being reused: a commit that grows the file is slower, and would flatter us
	}
	return commit
}

// memory reads a field of a process's status, which is 0 once it has exited.
func memory(pid int, field string) (size kibibyte) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	_, _ = fmt.Sscan(rest, &size)
	return size
}

// peakMemory runs a command, and looks at it until it ends. The kernel's own figure at exit would
// include this process, from which it was forked.
func peakMemory(b *testing.B, cmd *exec.Cmd, every time.Duration) (peak kibibyte) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	require.NoError(b, cmd.Start())
	for now := kibibyte(1); now > 0; time.Sleep(every) {
		now = memory(cmd.Process.Pid, "VmHWM")
		peak = max(peak, now)
	}
	require.NoError(b, cmd.Wait(), &stderr)
	return peak
}
