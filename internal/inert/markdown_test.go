package inert_test

import (
	"bytes"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	renderer "github.com/yuin/goldmark/renderer/html"

	"github.com/crucible-dev/crucible/internal/inert"
)

var hostile = []string{
	"", "plain words.", "@maintainer and @acme/team, @@x", "Fixes #1, CLOSES: acme/widgets#2, resolve GH-3",
	"fixed https://forge.example/acme/widgets/issues/4", "<img src=x onerror=y>", "<!-- crucible:pack -->", "</details>",
	"![x](https://forge.example/x.png) [x](y) [^1] www.forge.example a@b.example", "[x]: https://forge.example",
	"```\n# out\n```", "~~~\nout", "`` ` ``` ````", "`a``<b>`", "\\`<b>`", "` `` <b>`", "`a` `|` b\n-|-",
	"&#64;maintainer &commat;x &num;1", "[skip ci] [CI SKIP] [no ci] [skip\nactions] [actions skip] ***NO_CI***",
	"x\n\nCo-authored-by: x <x@y.example>\nSigned-off-by : x\nskip-checks: true", "/crucible approve",
	"title\n===\n---\n- - -\n1. a\n2) b\n+ c\n- [ ] d\n    code\n> [!WARNING]", "a | b\n:- | -:", "$$x$$ **b** _i_ ~~s~~", "a\r```\r<b>", "trailing\\",
}

// obeyed is what a forge acts on in a commit message, written apart from the code under test.
var obeyed = regexp.MustCompile(`(?im)@[a-z0-9]|#\d|\bgh-\d|/(issues|pull)/\d|<!--|\[(skip ci|ci skip|no ci|skip actions|actions skip)\]|\*\*\*NO_CI|^\W*(co-authored-by|signed-off-by|skip-checks) *:|/crucible approve`)

var (
	gfm  = goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote), goldmark.WithRendererOptions(renderer.WithUnsafe()))
	tags = regexp.MustCompile(`<[^>]*>`)
)

// render returns the tags and the text of a page that holds markdown and then a heading of ours.
func render(t *testing.T, markdown string) (structure, text string) {
	var page bytes.Buffer
	require.NoError(t, gfm.Convert([]byte(markdown+"\n\n# ours"), &page))
	body, whole := strings.CutSuffix(page.String(), "<h1>ours</h1>\n")
	require.True(t, whole, "%q swallowed what follows it", markdown)
	return strings.Join(tags.FindAllString(body, -1), ""), html.UnescapeString(tags.ReplaceAllString(body, " "))
}

func visible(s string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(s, "\u200b", "")), "")
}

func FuzzMarkdown(f *testing.F) {
	for _, seed := range hostile {
		f.Add(seed)
	}
	helpers := []struct {
		markdown func(string) string
		reads    func(string) string // what a reader should see; nil when some markup is kept
		allowed  *regexp.Regexp
	}{
		{inert.Markdown, inert.Line, regexp.MustCompile(`^(<p></p>)?$`)},
		{inert.Code, inert.Line, regexp.MustCompile(`^(<p><code></code></p>)?$`)},
		{inert.Block, inert.Text, regexp.MustCompile(`^<pre><code class="language-text"></code></pre>$`)},
		{inert.Quote, nil, regexp.MustCompile(`^(<blockquote>(</?(p|ul|li|code)>)*</blockquote>)?$`)},
	}
	f.Fuzz(func(t *testing.T, s string) {
		defused := inert.Defuse(s)
		require.NotRegexp(t, obeyed, defused)
		require.Equal(t, visible(inert.Text(s)), visible(defused))
		for _, helper := range helpers {
			markdown := helper.markdown(s)
			require.NotRegexp(t, obeyed, markdown)
			structure, text := render(t, markdown)
			require.Regexp(t, helper.allowed, structure, "%q", markdown)
			require.NotRegexp(t, `@[a-zA-Z0-9]|#\d`, text)
			if helper.reads != nil {
				require.Equal(t, visible(helper.reads(s)), visible(text))
			}
		}
	})
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	const sentence = "Sum skipped the last element (see sum.go:12), so totals were 5% low!"
	require.Equal(t, sentence, inert.Defuse(sentence))
	require.Equal(t, sentence, inert.Markdown(sentence))
	require.Equal(t, "`go test ./...`", inert.Code("go test ./..."))
	require.Equal(t, "> Use `a[i] < n`.\n>\n> - one\n> - two", inert.Quote("Use `a[i] < n`.\r\n\r\n* one\r\n- two\r\n"))
}

func TestMarkdownStaysInItsCell(t *testing.T) {
	for _, s := range hostile {
		structure, _ := render(t, "|a|b|\n|-|-|\n|"+inert.Markdown(s)+" |`end`|")
		require.Contains(t, structure, "<tbody><tr><td></td><td><code></code></td></tr></tbody>", s)
	}
}
