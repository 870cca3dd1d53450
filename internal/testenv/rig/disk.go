package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
)

// What OnSmallDisk tells the test that it runs again.
const (
	binaryVariable = "CRUCIBLE_RIG_BINARY"
	diskVariable   = "CRUCIBLE_RIG_DISK"
)

// OnSmallDisk runs a top-level test again in namespaces of its own, and there calls test with a
// rig whose folder is a tmpfs of so many bytes.
func OnSmallDisk(t *testing.T, size int, test func(*Rig)) {
	if disk := os.Getenv(diskVariable); disk != "" {
		r := New(t)
		r.Dir = filepath.Join(disk, "config")
		r.Set()
		test(r)
		return
	}
	disk := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "bwrap", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/", "--size", strconv.Itoa(size), "--tmpfs", disk,
		os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=10m")
	cmd.Env = testenv.Environ(t, binaryVariable+"="+Binary, diskVariable+"="+disk)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
}
