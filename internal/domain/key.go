// Package domain is Crucible's vocabulary. It imports nothing of ours and does no I/O.
package domain

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Repo is "owner/name" in lower case, since GitHub ignores letter case.
type Repo string

var repoPattern = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*/[a-z0-9_.-]+$`)

// ParseRepo reads "owner/name" in any letter case.
func ParseRepo(s string) (Repo, error) {
	r := Repo(strings.ToLower(strings.TrimSpace(s)))
	if !repoPattern.MatchString(string(r)) || r.Name() == "." || r.Name() == ".." {
		return "", fmt.Errorf("%q is not a repository: write OWNER/REPO", s)
	}
	return r, nil
}

// Owner is the user or organisation.
func (r Repo) Owner() string { owner, _, _ := strings.Cut(string(r), "/"); return owner }

// Name is the part after the slash.
func (r Repo) Name() string { _, name, _ := strings.Cut(string(r), "/"); return name }

// UnmarshalText accepts any letter case; empty text is the unset Repo.
func (r *Repo) UnmarshalText(b []byte) (err error) {
	if *r = ""; len(b) > 0 {
		*r, err = ParseRepo(string(b))
	}
	return err
}

// Key names an issue or a pull request: owner/repo#N.
type Key struct {
	Repo   Repo
	Number int
}

// ParseKey reads "owner/repo#N" or an issue's URL. A bare "N" or "#N" is
// accepted when known holds exactly one repository.
func ParseKey(s string, known ...Repo) (Key, error) {
	s = strings.TrimSpace(s)
	repo, number, found := strings.Cut(s, "#")
	if strings.Contains(s, "://") {
		repo, number = splitIssueURL(s)
	} else if !found {
		repo, number = "", s
	}
	n, err := strconv.Atoi(number)
	if err != nil || n < 1 {
		return Key{}, fmt.Errorf("%q is not an issue: write OWNER/REPO#N, the issue's URL, or its number", s)
	}
	if repo == "" {
		if len(known) == 0 {
			return Key{}, fmt.Errorf("%q names no repository, and no profile is in force to supply one: write OWNER/REPO#%d", s, n)
		}
		if len(known) > 1 {
			return Key{}, fmt.Errorf("%q could be in any of %d repositories: write OWNER/REPO#%d", s, len(known), n)
		}
		return Key{known[0], n}, nil
	}
	r, err := ParseRepo(repo)
	return Key{r, n}, err
}

func splitIssueURL(s string) (repo, number string) {
	u, err := url.Parse(s)
	if err != nil {
		return "", ""
	}
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	if len(parts) != 4 || !strings.EqualFold(parts[2], "issues") {
		return "", ""
	}
	return parts[0] + "/" + parts[1], parts[3]
}

// IsZero reports whether k names nothing.
func (k Key) IsZero() bool { return k == Key{} }

func (k Key) String() string {
	if k.IsZero() {
		return ""
	}
	return string(k.Repo) + "#" + strconv.Itoa(k.Number)
}

// Compare orders keys by repository, then by number.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Repo, o.Repo), cmp.Compare(k.Number, o.Number))
}

// MarshalText writes owner/repo#N.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *Key) UnmarshalText(b []byte) (err error) {
	if *k = (Key{}); len(b) > 0 {
		*k, err = ParseKey(string(b))
	}
	return err
}
