//go:build e2e

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
)

// TestMutantsAreCaught builds the simulation over a product with one line broken, which only the
// compiler sees, and expects the random histories to name the promise that this breaks.
func TestMutantsAreCaught(t *testing.T) {
	for _, m := range []struct {
		name, file, right, wrong string
		breaks                   promise
	}{
		{"reservation", "reconcile/admission.go", "caps.Daily - l.Spent - l.Reserved", "caps.Daily - l.Spent", capped},
		{"hold", "reconcile/ledger.go", "most = min(most, room.Left)", "most = max(most, least)", capped},
		{"approver", "reconcile/approval.go", "return !who.Bot && who.CanWrite", "return !who.Bot", approved},
		{"check before a run", "reconcile/turn.go", "c.Pull.applyTo(d)", "_ = c.Pull", approved},
		{"adoption of a Job", "reconcile/controller/turns.go", "&& c.Engine.Started(end.name)", "&& false", survives},
		{"adoption of pull requests", "reconcile/controller/poll.go", "unknown > 0 && !paused", "unknown < 0 && !paused", capped},
	} {
		t.Run(m.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "..", m.file))
			require.NoError(t, err)
			source, err := os.ReadFile(original)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), m.right), "the line to break has changed")

			dir := t.TempDir()
			mutant, overlay, binary := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simulation.test")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {original: mutant}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), m.right, m.wrong, 1)), 0o600))
			out, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", binary, ".").CombinedOutput()
			require.NoError(t, err, "%s", out)

			play := exec.Command(binary, "-test.run=^TestHistories$", "-test.failfast", "-histories=1000")
			play.Env = testenv.Environ(t)
			out, err = play.CombinedOutput()
			require.Error(t, err, "a thousand histories missed it")
			head := strings.SplitN(string(out), "\n", 4)[:3]
			require.Contains(t, head[2], "broken promise ("+string(m.breaks)+")")
			t.Log(strings.Join(strings.Fields(head[1]+head[2]), " "))
		})
	}
}
