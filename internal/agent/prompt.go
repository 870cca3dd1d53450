package agent

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

//go:embed prompts/*.md
var promptFiles embed.FS

var prompts = template.Must(template.New("").Funcs(template.FuncMap{"data": data, "issue": issue, "remarks": remarks}).ParseFS(promptFiles, "prompts/*.md"))

// Brief is what a prompt is made from.
type Brief struct {
	domain.TurnSpec
	Out      string    // the value of CRUCIBLE_OUT
	Try      string    // scope: the command that tries a pack out
	Standing string    // run: how the judge rates the checkout as it is now
	Attempts []Attempt // run: the iterations so far
}

// Attempt is what a run's later iterations are told of an earlier one.
type Attempt struct {
	Number  int
	Kept    bool
	Account string // the agent's own
	Note    string // why it was restored
}

// Prompt writes the prompt of a ground, scope or run turn.
func Prompt(b Brief) (string, error) {
	var text strings.Builder
	if err := prompts.ExecuteTemplate(&text, string(b.Kind)+".md", b); err != nil {
		return "", fmt.Errorf("write the %s prompt: %w", b.Kind, err)
	}
	return text.String(), nil
}

// data fences other people's text. The tag carries the text's own hash, so the text cannot hold its closing tag.
func data(name, text string) string {
	text = inert.Text(strings.TrimSpace(text))
	tag := name + "-" + string(domain.DigestOf([]byte(text)))[:24]
	return fmt.Sprintf("<%s>\n%s\n</%s>", tag, text, tag)
}

// Every call of a turn pays for the prompt again, so an endless thread is cut down to these.
const (
	maxBody    = 32 << 10
	maxComment = 8 << 10
	maxThread  = 48 << 10
)

func issue(t domain.IssueText) string {
	comments := make([]string, len(t.Comments))
	for i, c := range t.Comments {
		comments[i] = fmt.Sprintf("Comment by %s:\n%s", c.Author, inert.Head(c.Body, maxComment))
	}
	return data("issue", fmt.Sprintf("Title: %s\n\n%s\n\n%s", t.Title, inert.Head(t.Body, maxBody), thread(comments)))
}

func remarks(all []domain.Remark) string {
	comments := make([]string, len(all))
	for i, r := range all {
		where := ""
		if r.Path != "" {
			where = fmt.Sprintf(", at %s:%d", r.Path, r.Line)
		}
		comments[i] = fmt.Sprintf("%s%s:\n%s", r.By.Login, where, inert.Head(r.Body, maxComment))
	}
	return data("review", thread(comments))
}

// thread keeps the start of a long discussion, which frames it, and more of its end, which decides it.
func thread(comments []string) string {
	text := strings.Join(comments, "\n\n")
	if len(text) <= maxThread {
		return text
	}
	return inert.Head(text, maxThread/3) + "\n\n[comments left out]\n\n" + inert.Tail(text, maxThread*2/3)
}
