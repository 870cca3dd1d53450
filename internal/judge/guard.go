package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/pack"
)

// Guard knows the files that a change may not touch.
type Guard struct {
	Protect []string `json:"protect,omitempty"` // repos[].protect
	Frozen  []string `json:"frozen,omitempty"`  // the pack's files
	// Ours are files that our own pull request added. They are not the project's yet, so a review round may change them.
	Ours []string `json:"ours,omitempty"`
}

// NewGuard returns the guard of a repository and a pack.
func NewGuard(repo domain.RepoProfile, p *domain.Pack) Guard {
	g := Guard{Protect: repo.Protect}
	for _, f := range p.Files {
		g.Frozen = append(g.Frozen, f.Path)
	}
	return g
}

// Protects reports whether a path matches repos[].protect.
func (g Guard) Protects(path string) bool {
	return slices.ContainsFunc(g.Protect, func(pattern string) bool {
		// A pattern that names a folder protects what is in it.
		return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern+"/**", path)
	})
}

// Objection says why a change to path is not allowed, or "" if it is.
func (g Guard) Objection(path string, added bool) string {
	// A file or link in place of a frozen file's folder would displace it too.
	clashes := func(frozen string) bool {
		return frozen == path || strings.HasPrefix(frozen, path+"/") || strings.HasPrefix(path, frozen+"/")
	}
	switch {
	case slices.ContainsFunc(g.Frozen, clashes):
		return fmt.Sprintf("it changes %q, one of the judge's frozen files", path)
	case pack.IsCIConfig(path):
		return fmt.Sprintf("it changes %q, which is CI configuration", path)
	case !added && g.Protects(path) && !slices.Contains(g.Ours, path):
		return fmt.Sprintf("it changes %q, which repos[].protect protects", path)
	}
	return ""
}

// Shipped are the pack's files that go into the pull request.
func Shipped(p *domain.Pack) []domain.File {
	return slices.DeleteFunc(slices.Clone(p.Files), func(f domain.File) bool { return !slices.Contains(p.Ship, f.Path) })
}
