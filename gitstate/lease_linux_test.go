package gitstate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The cap is new, so only the open file shows that more is to come.
func TestAFileThatIsOpenForWritingTakesNoForce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, profilePath, budget(50))
	s := open(t, dir)
	await := watch(t, s)
	await(50)

	f, err := os.Create(filepath.Join(dir, profilePath))
	require.NoError(t, err)
	_, err = f.WriteString(budget(500))
	require.NoError(t, err)
	rejected(t, s, "profiles/default.yaml: is still being written")
	_, err = f.WriteString(tightCap)
	require.NoError(t, err)
	rejected(t, open(t, dir), "is still being written")
	require.NoError(t, f.Close())
	await(500)
}
