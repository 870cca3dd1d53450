package screen_test

import (
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/screen"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func draw(t *testing.T, width int, vars []string, write func(*screen.Screen)) string {
	var out strings.Builder
	s := screen.Sized(&out, width, testenv.Env(t, vars...))
	write(s)
	require.NoError(t, s.Flush())
	return out.String()
}

func records(s *screen.Screen) {
	table := screen.Table{Header: []string{"ISSUE", "SPENT", "TITLE"}, Right: []int{1}}
	table.Add(screen.Green.Of("acme/widgets#1"), "$1.00", "日本語のとても長いタイトルがここに続きます")
	table.Add("acme/widgets#22", "$12.00", "Two\tfields\nand lines")
	s.Records(table)
}

func TestATableFitsEveryWidth(t *testing.T) {
	for width := 8; width < 90; width++ {
		for line := range strings.Lines(draw(t, width, []string{"NO_COLOR=1"}, records)) {
			require.LessOrEqual(t, displaywidth.String(line), width, line)
		}
	}
	require.Equal(t, "ISSUE             SPENT  TITLE\nacme/widgets#1    $1.00  日本語のとても…\nacme/widgets#22  $12.00  Two fields and…\n",
		draw(t, 40, []string{"NO_COLOR=1"}, records))
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	require.Contains(t, draw(t, 80, nil, records), "\x1b[32macme/widgets#1\x1b[0m")
	require.NotContains(t, draw(t, 80, []string{"TERM=dumb"}, records), "\x1b")
	require.Equal(t, "acme/widgets#1\t$1.00\t日本語のとても長いタイトルがここに続きます\nacme/widgets#22\t$12.00\tTwo fields and lines\n", draw(t, 0, nil, records))
}

func TestProseWrapsBetweenWordsOnly(t *testing.T) {
	say := func(s *screen.Screen) {
		s.Say(2, screen.Plain, "Read it at https://forge.example/a-b/pull/1 now\nand then")
	}
	require.Equal(t, "  Read it at\n  https://forge.example/a-b/pull/1\n  now\n  and then\n", draw(t, 20, nil, say))
}

func TestNoTextReachesTheTerminalAsAnEscape(t *testing.T) {
	const hostile = "a\x1b]0;title\x07\u009b2J\rb\u202e"
	out := draw(t, 80, []string{"NO_COLOR=1"}, func(s *screen.Screen) {
		var table screen.Table
		table.Add(hostile)
		s.Table(table)
		s.Heading("%s", hostile)
		s.Say(0, screen.Red, hostile)
		s.Verbatim(hostile)
		s.Diff(hostile)
	})
	require.Equal(t, 5, strings.Count(out, "]0;title"))
	require.NotRegexp(t, "[\x1b\x07\u009b\r\u202e]", out)
}
