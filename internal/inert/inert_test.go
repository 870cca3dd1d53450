package inert_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/inert"
)

func TestPlainHelpers(t *testing.T) {
	for got, want := range map[string]string{
		inert.Text("a\r\n\tb"):         "a\n\tb",
		inert.Text("\x1b[2Jc\rd"):      "\ufffd[2Jc\ufffdd",
		inert.Text("\u202eevil\u009b"): "\ufffdevil\ufffd",
		inert.Line(" a\n b\t\tc "):     "a b c",
		inert.Cell("\t=SUM(A1)"):       "'=SUM(A1)",
		inert.Cell("1+1"):              "1+1",
		inert.Head("héllo, you", 5):    "h…",
		inert.Tail("you, hellé", 6):    "…lé",
		inert.Head("short", 5):         "short",
	} {
		require.Equal(t, want, got)
	}
}

func FuzzPlainHelpers(f *testing.F) {
	for _, seed := range []string{"", "\x1b]0;title\a", " =cmd|x", "\xff\xfe\x9b", "a\u2066b\r\r\n", "日本語のテキスト"} {
		f.Add(seed, uint8(2))
		f.Add(seed, uint8(7))
	}
	f.Fuzz(func(t *testing.T, s string, limit uint8) {
		text := inert.Text(s)
		require.True(t, utf8.ValidString(text))
		require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]`, text)
		require.Equal(t, text, inert.Text(text))
		require.NotRegexp(t, `[\n\t]`, inert.Line(s))
		require.NotRegexp(t, `^[\s=+@-]`, inert.Cell(s))

		head, tail := inert.Head(text, int(limit)), inert.Tail(text, int(limit))
		require.LessOrEqual(t, max(len(head), len(tail)), int(limit))
		require.True(t, utf8.ValidString(head) && utf8.ValidString(tail))
		require.True(t, strings.HasPrefix(text, strings.TrimSuffix(head, "…")))
		require.True(t, strings.HasSuffix(text, strings.TrimPrefix(tail, "…")))
	})
}
