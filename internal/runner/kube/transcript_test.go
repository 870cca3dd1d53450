package kube

import (
	"bytes"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestTranscript(t *testing.T) {
	for name, tc := range map[string]struct {
		reads []string
		want  string
		gone  bool
	}{
		"each read adds what is new": {reads: []string{"one\n", "one\ntw", "one\ntwo\n", "one\ntwo\n"}, want: "one\ntwo\n"},
		"a rotated log keeps its end": {
			reads: []string{"line 1\nline 2\n", "line 9\n", "line 9\nPASS\n"}, want: "line 1\nline 2\n" + rotatedNote + "line 9\nPASS\n",
		},
		"a log that has shrunk is not whole": {reads: []string{"one\n", ""}, want: "one\n", gone: true},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			var err error
			tr := newTranscript(nil, &log)
			for _, read := range tc.reads {
				err = tr.copy(iotest.OneByteReader(strings.NewReader(read)))
			}
			require.Equal(t, tc.gone, err != nil)
			kept, err := tr.close()
			require.NoError(t, err)
			require.Equal(t, tc.want, log.String())
			require.Equal(t, tc.want, string(kept))
		})
	}
}

func TestTheKubeletsApologyIsNotALog(t *testing.T) {
	var log bytes.Buffer
	require.ErrorIs(t, newTranscript(nil, &log).copy(strings.NewReader(logGonePrefix+"containerd://abc")), errLogGone)
	require.Empty(t, log.String())
}
