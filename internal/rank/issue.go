package rank

import (
	"encoding/json"
	"sort"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/inert"
)

const (
	// envelopeTokens covers what the gateway's bound adds to the two texts of a call.
	envelopeTokens = 1_000
	maxTitle       = 1_024
	maxLogin       = 100
	// A long thread keeps its opening, and its end, where it says how things stand.
	firstComments, lastComments = 5, 20
	// bodyShare is how many comments' worth of room the body gets.
	bodyShare = 4
)

// shownIssue is the user's message. As JSON, no text in it can pass for the end of the data.
type shownIssue struct {
	Issue domain.Key `json:"issue"`
	domain.IssueText
	Omitted int `json:"comments_omitted_from_the_middle,omitempty"`
}

// present words an issue within the ranker's allowance. When it does not fit, each part is cut
// to the same greatest length that does, so a pasted log cannot crowd out the remarks around it.
func present(key domain.Key, text domain.IssueText) string {
	room := domain.RankInputTokens - envelopeTokens - gateway.TextTokens(instructions)
	fits := func(message string) bool { return int64(len(message)) <= room && gateway.TextTokens(message) <= room }

	if len(text.Comments) < domain.RankInputTokens {
		if whole := show(key, text, 0, domain.RankInputTokens); fits(whole) {
			return whole
		}
	}
	omitted := max(0, len(text.Comments)-firstComments-lastComments)
	if omitted > 0 {
		text.Comments = append(text.Comments[:firstComments:firstComments], text.Comments[firstComments+omitted:]...)
	}
	// The search returns a length that it has seen fit, or else zero, which leaves no text at all.
	length := sort.Search(domain.RankInputTokens, func(n int) bool { return !fits(show(key, text, omitted, n+1)) })
	return show(key, text, omitted, length)
}

func show(key domain.Key, text domain.IssueText, omitted, length int) string {
	shown := shownIssue{Issue: key, Omitted: omitted}
	shown.Title, shown.Body = shorten(text.Title, min(maxTitle, bodyShare*length)), shorten(text.Body, bodyShare*length)
	for _, c := range text.Comments {
		shown.Comments = append(shown.Comments, domain.Comment{Author: domain.Login(shorten(string(c.Author), min(maxLogin, length))), Body: shorten(c.Body, length)})
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(shown) // plain data always encodes
	return strings.TrimSpace(out.String())
}

// shorten keeps the start and the end, where a report has its claim and its last error.
func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return inert.Head(s, limit*2/3) + inert.Tail(s, limit/3)
}
