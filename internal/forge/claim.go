package forge

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

var (
	closing = regexp.MustCompile(`(?i)^(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?[ \t]+` +
		`(?:([\w.-]+/[\w.-]+)?#|gh-|https?://[^/\s]+/([\w.-]+/[\w.-]+)/issues/)(\d{1,9})\b`)
	// ourLine is our marker outside a quotation.
	ourLine = regexp.MustCompile(`(?m)^(?:[^>\n].*)?` + regexp.QuoteMeta(domain.Marker))
)

// claim is what someone else's pull request would close. Ours make no claim.
func (r *issueRow) claim(repo domain.Repo) (_ domain.Claim, theirs bool) {
	if strings.Contains(r.Body, domain.Marker) && ourLine.MatchString(r.Body) {
		return domain.Claim{}, false
	}
	claim := domain.Claim{Pull: r.Number}
	if r.State == domain.IssueOpen {
		claim.Issues = closedBy(r.Body, repo, r.home())
	}
	return claim, true
}

// closedBy finds the issues that a text closes in the repository with these names, in order. As on
// GitHub, code and HTML comments close nothing, and templates are full of "<!-- Fixes #123 -->".
func closedBy(text string, names ...domain.Repo) []int {
	var numbers []int
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, "<!--"):
			i += through(rest, "<!--", "-->") - 1
		case strings.HasPrefix(rest, "```"), strings.HasPrefix(rest, "~~~"):
			i += through(rest, rest[:3], rest[:3]) - 1
		case rest[0] == '`':
			if end := strings.IndexAny(rest[1:], "`\n"); end >= 0 && rest[1+end] == '`' {
				i += 1 + end
			}
		case (i == 0 || !isWordByte(text[i-1])) && opensKeyword(rest):
			match := closing.FindStringSubmatch(rest[:min(len(rest), maxReference)])
			if match == nil {
				continue
			}
			repo := domain.Repo(strings.ToLower(match[1] + match[2]))
			if n, _ := strconv.Atoi(match[3]); n > 0 && (repo == "" || slices.Contains(names, repo)) {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// maxReference bounds the work at each keyword, which keeps the scan linear.
const maxReference = 300

// through is the length of the span that text opens with, or of all of it if the span never ends.
func through(text, opener, closer string) int {
	_, after, _ := strings.Cut(text[len(opener):], closer)
	return len(text) - len(after)
}

func opensKeyword(s string) bool {
	s = s[:min(len(s), 3)]
	return strings.EqualFold(s, "clo") || strings.EqualFold(s, "fix") || strings.EqualFold(s, "res")
}

func isWordByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
