//go:build e2e

package e2e

import (
	"bytes"
	"database/sql"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

var keepFixture = flag.Bool("fixture", false, "have TestMakeFixture write its database to state/testdata")

// TestMakeFixture leaves a database as a killed controller would, with an issue in each status.
// state's TestFixtures reads the copy that is kept.
func TestMakeFixture(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.File(4)
	r.Run("autopilot", "--once")
	r.Run("approve", "1", "2")
	r.Run("autopilot", "--once")

	r.Hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "/pulls", Status: http.StatusBadGateway, Times: fakehub.Always})
	r.File(1)
	r.Repo.OpenIssue(fakehub.Stranger, "Rename it", "behave=n")
	r.Repo.OpenIssue(fakehub.Stranger, "Needs GPUs", "behave=t3", "performance").Comment(fakehub.Maintainer, "It does.")
	r.Run("autopilot", "--once")

	r.Script.Edit(func(_ domain.TurnKind, reply *fakemodel.Reply) { reply.Pause = make(chan struct{}) })
	r.Run("approve", "3")
	d := r.Start()
	rig.Await(t, "the run's call", func() bool { return r.Script.Asked(domain.TurnRun) == 3 })
	require.NoError(t, r.Hub.Thread(rig.Pulls(r.Repo, rig.Fix, 1)[0].Key).Merge(fakehub.Maintainer))
	rig.Await(t, "the merge", func() bool { return r.Record().Count(reconcile.Done) == 1 })
	r.Run("pause")
	rig.Await(t, "the event log", func() bool { return logLines(t, r) == len(r.Record().Events) })
	d.Kill()
	for _, status := range []reconcile.Status{reconcile.Done, reconcile.PROpen, reconcile.Running, reconcile.AwaitingApproval, reconcile.Scoped, reconcile.Parked, reconcile.New} {
		require.Equal(t, 1, r.Record().Count(status), "%s\n%s", status, r.Run("ls"))
	}

	db, err := sql.Open("sqlite", filepath.Join(r.StateDir(), state.DatabaseFile))
	require.NoError(t, err)
	defer db.Close()
	var format int
	require.NoError(t, db.QueryRow(`SELECT max(version_id) FROM goose_db_version`).Scan(&format))
	compact := filepath.Join(t.TempDir(), state.DatabaseFile)
	_, err = db.Exec(`VACUUM INTO ?`, compact)
	require.NoError(t, err)
	for _, path := range []string{compact, filepath.Join(r.StateDir(), state.EventsFile)} {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		requireNoSecret(t, path, string(data), []string{filepath.Dir(r.Dir), filepath.Dir(rig.Binary), fakehub.Token, rig.ModelKey})
		if *keepFixture {
			projects.WriteFiles(t, fmt.Sprint("../../state/testdata/format-", format), map[string]string{filepath.Base(path): string(data)})
		}
	}
}

func logLines(t *testing.T, r *rig.Rig) int {
	log, err := os.ReadFile(filepath.Join(r.StateDir(), state.EventsFile))
	require.NoError(t, err)
	return bytes.Count(log, []byte("\n"))
}
