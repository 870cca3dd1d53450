package publish

import (
	"embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/mirror"
)

var (
	//go:embed templates/*.md.tmpl
	templateFiles embed.FS
	//go:embed templates/README.md
	packsReadme []byte
)

// Each helper for other people's text takes the most bytes to keep. Making text inert can make it
// five times as long, so a body's limits add up to less than a fifth of what the forge accepts.
var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"line":   func(limit int, s string) string { return inert.Markdown(inert.Head(inert.Line(s), limit)) },
	"code":   func(limit int, s string) string { return inert.Code(inert.Head(inert.Line(s), limit)) },
	"quote":  func(limit int, s string) string { return inert.Quote(inert.Head(inert.Text(s), limit)) },
	"fence":  func(limit int, s string) string { return inert.Block(inert.Head(inert.Text(s), limit)) },
	"output": output,
	"result": result,
	"paths":  paths,
	"count":  count,
	"trim":   strings.TrimSpace,
}).ParseFS(templateFiles, "templates/*.md.tmpl"))

func render(name string, data any) (string, error) {
	var body strings.Builder
	err := templates.ExecuteTemplate(&body, name+".md.tmpl", data)
	return body.String(), err
}

func title(prefix string, text domain.IssueText) string {
	return inert.Defuse(inert.Head(prefix+inert.Line(text.Title), 120))
}

// packTitle names the issue in words that the forge will not link to it.
func packTitle(o domain.Offer) string {
	return title(fmt.Sprintf("Pack for %s issue %d: ", o.Key.Repo.Name(), o.Key.Number), o.Text)
}

func fixTitle(o domain.Offer) string { return title("Fix: ", o.Text) }

func packBody(profile *domain.Profile, o domain.Offer) (string, error) {
	repo, _ := profile.Repo(o.Key.Repo)
	data := struct {
		domain.Offer
		IssueURL, Test, Marker string
		Files                  []string
		Approvers              []domain.Login
	}{Offer: o, Test: repo.Test, Marker: packMarker(o.Pack.Digest()), Approvers: profile.Approval.Approvers}
	for _, file := range o.Pack.Files {
		data.Files = append(data.Files, file.Path)
	}
	// Only github.com has a form of link that leaves no mention in the issue's timeline.
	if strings.TrimSuffix(profile.Forge.APIURL, "/") == "https://api.github.com" {
		data.IssueURL = fmt.Sprintf("https://redirect.github.com/%s/issues/%d", o.Key.Repo, o.Key.Number)
	}
	return render("pack", data)
}

func fixBody(repo domain.RepoProfile, fix domain.Proposal, changes []mirror.Change, held bool) (string, error) {
	data := struct {
		domain.Proposal
		Test, Marker string
		Changed      []string
		Held         bool
	}{Proposal: fix, Test: repo.Test, Marker: fixMarker(fix.Patch), Held: held}
	for _, change := range changes {
		if !slices.Contains(fix.Offer.Pack.Ship, change.Path) {
			data.Changed = append(data.Changed, change.Path)
		}
	}
	return render("fix", data)
}

// noticeBody shows a diff as code, and any other quotation as prose, which wraps.
func noticeBody(n domain.Notice) string {
	body, quote := inert.Head(n.Text, 8000), inert.Head(inert.Text(n.Quote), 10_000)
	switch {
	case strings.TrimSpace(quote) == "":
		return body
	case strings.Contains("\n"+quote, "\n@@ -"):
		return body + "\n\n" + inert.Block(quote)
	}
	return body + "\n\n" + inert.Quote(quote)
}

// output is the end of a judge's output, where the verdict is: about a screen of it.
func output(s string) string {
	const maxLines = 20
	lines := strings.Split(strings.TrimSpace(inert.Text(s)), "\n")
	if len(lines) > maxLines {
		lines = append([]string{"…"}, lines[len(lines)-maxLines:]...)
	}
	return inert.Block(inert.Tail(strings.Join(lines, "\n"), 1500))
}

// result sums a reading up for a table's cell.
func result(kind domain.JudgeKind, r domain.Reading) string {
	number := func(x float64, digits int) string { return strconv.FormatFloat(x, 'g', digits, 64) }
	var says string
	switch {
	case kind == domain.JudgeTest && r.Passed:
		says = "**passes**"
	case kind == domain.JudgeTest:
		says = "**fails**"
	case r.Score == nil:
		says = "no valid score"
	default:
		if says = "**" + number(*r.Score, 7) + "**"; r.Noise > 0 {
			says += " ± " + number(r.Noise, 2)
		}
		if r.Passed {
			says += ", goal met"
		} else {
			says += ", goal not met"
		}
	}
	return says + " (" + count(r.Runs, "run") + ")"
}

// paths names the first few of a list of files.
func paths(all []string) string {
	var shown []string
	for _, path := range all[:min(len(all), 6)] {
		shown = append(shown, inert.Code(inert.Tail(inert.Line(path), 100)))
	}
	if more := len(all) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
