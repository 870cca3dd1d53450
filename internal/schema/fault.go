package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

	"github.com/crucible-dev/crucible/internal/inert"
)

// Fault is one thing wrong with a file.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Field   Path   `json:"field,omitempty"`
	Message string `json:"message"`
}

// NewFault makes a Fault that is safe to print, log and post: on one line, bounded, and with no token in it.
func NewFault(file string, line int, field Path, format string, args ...any) Fault {
	clean := func(s string, limit int) string {
		return inert.Head(inert.Line(secrets().ReplaceAllString(s, "[secret]")), limit)
	}
	return Fault{clean(file, 300), line, Path(clean(string(field), 200)), clean(fmt.Sprintf(format, args...), 600)}
}

func (f Fault) String() string {
	s := f.File
	if f.Line > 0 {
		s += ":" + strconv.Itoa(f.Line)
	}
	if f.Field != "" {
		s += ": " + string(f.Field)
	}
	return s + ": " + f.Message
}

// Faults is everything wrong with some files. As an error it has a line for each.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// Refuse is the error of a file that has one fault, in no particular field.
func Refuse(file string, line int, format string, args ...any) error {
	return Faults{NewFault(file, line, "", format, args...)}
}

// FaultsOf returns the Faults in err, or makes one about a file of any other error.
func FaultsOf(file string, err error) Faults {
	if faults, ok := errors.AsType[Faults](err); ok || err == nil {
		return faults
	}
	return Faults{NewFault(file, 0, "", "%v", err)}
}

var secrets = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|ya29\.|AIza|A[KS]IA)[\w.-]{16,}|://[^/\s:@]*:[^/\s@]+@|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*`)
})

// HoldsSecret reports whether s has a well-known kind of token in it, a private key, or a URL with a password.
func HoldsSecret(s string) bool { return secrets().MatchString(s) }

// Nearest returns the choice that word most likely misspells, or "".
func Nearest(word string, choices []string) string {
	if len(word) > 64 {
		return ""
	}
	word = strings.ToLower(word)
	best, least := "", max(2, len(word)/3)+1
	for _, choice := range choices {
		lower := strings.ToLower(choice)
		distance := levenshtein.ComputeDistance(word, lower)
		if len(word) > 2 && (strings.HasPrefix(lower, word) || strings.HasPrefix(word, lower+"_")) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(word) {
			best, least = choice, distance
		}
	}
	return best
}
