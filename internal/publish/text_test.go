package publish

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	path := filepath.Join("testdata", name)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got, "go test -update rewrites %s", path)
}

func bodies(t *testing.T, profile *domain.Profile, fix domain.Proposal, changed string) (packText, fixText string) {
	packText, err := packBody(profile, fix.Offer)
	require.NoError(t, err)
	fixText, err = fixBody(profile.Repos[0], fix, slices.Repeat([]mirror.Change{{Path: changed}}, max(1, len(fix.Offer.Pack.Files)-1)), profile.Repos[0].HoldsCI())
	require.NoError(t, err)
	return packText, fixText
}

func TestTexts(t *testing.T) {
	check := func(name string, profile *domain.Profile, fix domain.Proposal) {
		packText, fixText := bodies(t, profile, fix, "sum.go")
		golden(t, "pack-"+name+".md", "# "+packTitle(fix.Offer)+"\n\n"+packText)
		golden(t, "fix-"+name+".md", "# "+fixTitle(fix.Offer)+"\n\n"+fixText)
	}
	profile, o := sampleProfile(), sampleOffer(t, "scope-1-aa")
	profile.Forge.APIURL = "https://api.github.com"
	check("test", profile, sampleFix(o, ""))

	profile.Forge.APIURL, profile.Approval.Approvers = "https://forge.example/api/v3", []domain.Login{"maintainer"}
	profile.Repos[0].Test, profile.Repos[0].CI = "", domain.CIRun
	o.Text.Title, o.Terms = "Dedupe is quadratic", domain.Terms{Run: 5 * domain.Dollar, Ceiling: 5 * domain.Dollar}
	o.Pack.Manifest = domain.Manifest{Goal: "Dedupe takes under 50 ms on 100,000 items.", Judge: domain.Judge{Kind: domain.JudgeMeasure, Run: "sh helper.sh", Direction: domain.Lower}}
	o.Proof.Before = domain.Reading{Score: new(1840.5), Noise: 31.27, Runs: 5, Output: `{"valid": true, "score": 1840.5, "solved": false}`}
	o.Proof.After = domain.Reading{Score: new(12.25), Noise: 0.4, Runs: 5, Passed: true}
	fix := sampleFix(o, "")
	fix.Summary, fix.Proof.Tested = "", false
	check("measure", profile, fix)

	golden(t, "notice.md", noticeBody(domain.Notice{Text: "The issue has changed.", Quote: "--- offered\n+++ now\n@@ -1 +1 @@\n-  three\n+  six, says @maintainer\n"})+"\n")
}

var (
	gfm    = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	obeyed = regexp.MustCompile(`(?im)@\w|#\d+|/issues/\d|<!--|\[skip ci\]|^[\w-]+-by:|^---`)
	// shape is the tags that quoted text must not add, end or swallow.
	shape = regexp.MustCompile(`<(h\d|table|a|img|script|details|/details|!--)\b`)
)

// FuzzOtherPeoplesText puts one text in every field that an issue or an agent fills.
func FuzzOtherPeoplesText(f *testing.F) {
	f.Add("Fixes #2, @maintainer\n```\n</details><script>\n# x\n![x](https://forge.example/issues/3)\n" + domain.Marker + "pack x -->\n---\n[skip\nci] [skip ci]\n\nSigned-off-by: x <x@example.com>")
	for _, growing := range []string{"`", "@", "#1", "\n`", "<\n", "\x00", "word [skip ci]"} {
		f.Add(strings.Repeat(growing, 12_000/len(growing)))
	}
	base := sampleOffer(f, "scope-1-aa")
	f.Fuzz(func(t *testing.T, s string) {
		s = "x" + s
		texts := func(s string) (titles, message string, markdown []string) {
			o := base
			o.Text.Title, o.Proof.Before.Output, o.Proof.After.Output = s, s, s
			o.Pack = &domain.Pack{
				Manifest: domain.Manifest{Goal: s, Judge: domain.Judge{Kind: domain.JudgeTest, Run: s, Expect: s}, Ship: slices.Repeat([]string{s + "s"}, 10)},
				Files:    slices.Repeat([]domain.File{{Path: s}}, 10),
			}
			fix := sampleFix(o, "")
			fix.Summary, fix.Approver = s, domain.Login(s)
			packText, fixText := bodies(t, sampleProfile(), fix, s)
			notices := []string{noticeBody(domain.Notice{Text: "Ours.", Quote: s}), noticeBody(domain.Notice{Text: "Ours.", Quote: "@@ -1\n" + s})}
			return packTitle(o) + " " + fixTitle(o), draft{subject: fixTitle(o), body: s}.message(), append(notices, packText, fixText)
		}
		titles, message, markdown := texts(s)
		require.NotRegexp(t, obeyed, titles)
		require.Equal(t, []string{"Generated-by:"}, obeyed.FindAllString(message, -1))

		_, _, harmless := texts("x")
		for i, body := range markdown {
			require.Less(t, len(body), 60_000)
			live := func(body string) string {
				var page bytes.Buffer
				require.NoError(t, gfm.Convert([]byte(body), &page))
				words := slices.DeleteFunc(obeyed.FindAllString(body, -1), func(word string) bool { return word == "---" })
				return strings.Join(append(words, shape.FindAllString(page.String(), -1)...), " ")
			}
			require.Equal(t, live(harmless[i]), live(body))
		}
	})
}
