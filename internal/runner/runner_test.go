package runner_test

import (
	"archive/tar"
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/runner"
)

func TestBoundKeepsBothEnds(t *testing.T) {
	const limit = 400
	random := rand.New(rand.NewPCG(1, 2))
	bound := func(data []byte) []byte {
		var out bytes.Buffer
		w := runner.Bound(&out, limit)
		for chunk := range slices.Chunk(data, 1+random.IntN(300)) {
			_, err := w.Write(chunk)
			require.NoError(t, err)
		}
		require.NoError(t, w.Close())
		return out.Bytes()
	}
	var data []byte
	for range 3 * limit {
		data = append(data, byte(random.Uint32()))
		out := bound(data)
		if len(data) <= limit {
			require.Equal(t, data, out)
			continue
		}
		require.Len(t, out, limit)
		require.True(t, bytes.HasPrefix(out, data[:300]) && bytes.HasSuffix(out, data[len(data)-50:]))
		require.Equal(t, out, bound(out))
	}
}

func archive(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		require.NoError(t, w.WriteHeader(&h))
		_, err := w.Write(make([]byte, h.Size))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return &out
}

func TestUnpackStaysInItsFolderAndItsLimit(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "dir")
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside}
	for name, headers := range map[string][]tar.Header{
		"climbing":       {{Name: "../escaped"}},
		"absolute":       {{Name: outside + "/escaped"}},
		"through a link": {link, {Name: "link/escaped"}},
		"hard link":      {{Typeflag: tar.TypeLink, Name: "hard", Linkname: "../escaped"}},
		"pipe":           {{Typeflag: tar.TypeFifo, Name: "pipe"}},
		"large":          {{Name: "large", Size: 1 << 20}},
		"many":           slices.Repeat([]tar.Header{{Name: "empty"}}, 100),
	} {
		require.Error(t, runner.Unpack(archive(t, headers...), dir, 100<<10), name)
		require.NoFileExists(t, filepath.Join(outside, "escaped"), name)
	}

	link.Linkname += "/escaped"
	require.NoError(t, runner.Unpack(archive(t, link, tar.Header{Name: "link", Mode: 0o4755}), dir, 100<<10))
	info, err := os.Lstat(filepath.Join(dir, "link"))
	require.NoError(t, err)
	require.Zero(t, info.Mode()&^os.ModePerm, "a plain file replaces the link, and is not setuid")
	require.NoFileExists(t, link.Linkname)
}
