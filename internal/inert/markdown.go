package inert

import (
	"regexp"
	"strings"
)

// gap is a zero-width space: a reader does not see it, and it ends any word that a forge looks for.
const gap = "\u200b"

// triggers are the words that a forge obeys in plain text. The gap goes after each one's first group.
var triggers = []*regexp.Regexp{
	regexp.MustCompile(`(@)(\w)`), // a mention
	// An issue's number or URL, without which a closing keyword means nothing.
	regexp.MustCompile(`(?i)(#|gh-|(?:issues|pull|discussions)/)(\d)`),
	regexp.MustCompile(`(<!)(--)`), // a hidden comment, such as our marker
	regexp.MustCompile(`(?i)(\[)(\s*(?:skip|no[\s_-]*ci|\w+[\s_-]+skip))`),
	regexp.MustCompile(`(?i)(\*\*\*no_)(ci)`),
	regexp.MustCompile(`(?i)(-by|skip-checks|release-as|breaking[ -]change)(\s*:)`), // a trailer
	regexp.MustCompile(`(?i)(/)(crucible\s)`),                                       // a command of ours
}

// Defuse is Text for a title or a commit message: it can mention nobody, close or link no issue,
// skip no CI and forge no trailer or marker.
//
// The Markdown helpers all do this too, inside code as well, because a squash merge reuses
// a pull request's body as a commit message, where fences protect nothing.
func Defuse(s string) string {
	s = Text(s)
	for _, trigger := range triggers {
		s = trigger.ReplaceAllString(s, "${1}"+gap+"${2}")
	}
	return s
}

// verbatim defuses s and parts its backticks, so that no run of them can end a span or a fence.
func verbatim(s string) string {
	s = Defuse(s)
	for range 2 { // pairs overlap
		s = strings.ReplaceAll(s, "``", "`"+gap+"`")
	}
	return s
}

// Block is s as a fenced code block, which must start on a line of its own.
func Block(s string) string {
	return "```text\n" + strings.Trim(verbatim(s), "\n") + "\n```"
}

// Code is s on one line as a code span. It is not for a table's cell.
func Code(s string) string {
	switch s = verbatim(Line(s)); {
	case s == "":
		return ""
	case strings.Contains(s, "`"):
		return "`` " + s + " ``"
	}
	return "`" + s + "`"
}

var (
	autolink    = regexp.MustCompile(`(?i)(:/|www)([/.])`)
	markup      = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~$#]")
	blockOpener = regexp.MustCompile(`^(\d*)([-+=.):])`)
	codeSpan    = regexp.MustCompile("`[^`]+`")
	bullet      = regexp.MustCompile(`^[-*] `)
)

// Markdown is s on one line, with none of its markup in effect: no HTML, link, image or emphasis.
// It may stand anywhere, a table's cell included.
func Markdown(s string) string { return escapeOpener(escape(Line(s))) }

func escape(s string) string {
	s = strings.ReplaceAll(Defuse(s), "@", "@"+gap) // an e-mail address is a link too
	s = strings.ReplaceAll(s, gap+gap, gap)
	return markup.ReplaceAllString(autolink.ReplaceAllString(s, "${1}"+gap+"${2}"), `\$0`)
}

func escapeOpener(s string) string { return blockOpener.ReplaceAllString(s, `$1\$2`) }

// Quote is s as a block quotation, which wraps on a narrow screen as a Block does not. It keeps
// paragraphs, bullets and code spans; the rest is as in Markdown. A blank line must follow it.
func Quote(s string) string {
	var quote strings.Builder
	for line := range strings.Lines(Defuse(strings.TrimSpace(s))) {
		line = Line(line)
		prefix := "> "
		if bullet.MatchString(line) {
			prefix, line = "> - ", line[2:]
		}
		quote.WriteString(strings.TrimRight(prefix+escapeOpener(prose(line)), " ") + "\n")
	}
	return strings.TrimSuffix(quote.String(), "\n")
}

// prose escapes a line but for its code spans, each of which must stand apart from other backticks.
func prose(line string) string {
	var out strings.Builder
	done := 0
	for _, span := range codeSpan.FindAllStringIndex(line, -1) {
		start, end := span[0], span[1]
		if strings.HasSuffix(line[:start], "`") || strings.HasPrefix(line[end:], "`") || strings.TrimSpace(line[start+1:end-1]) == "" {
			continue
		}
		out.WriteString(escape(line[done:start]) + Code(line[start+1:end-1]))
		done = end
	}
	return out.String() + escape(line[done:])
}
