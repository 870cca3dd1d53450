package gitstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const (
	profilePath = "profiles/default.yaml"
	preamble    = `repos:
  - name: acme/widgets
ranker: {provider: anthropic, model: claude-haiku-5-5}
agent: {kind: claude, provider: anthropic, model: claude-sonnet-5-5}
`
)

func budget(daily int) string { return preamble + fmt.Sprintf("caps:\n  daily_usd: %d\n", daily) }

func manifests(image string) map[string][]byte {
	return map[string][]byte{"deployment.yaml": []byte(image), "extra/role.yaml": []byte("role"), "extra.yaml": []byte("x")}
}

func write(tb testing.TB, dir, name, text string) {
	path := filepath.Join(dir, name)
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o644))
}

func open(tb testing.TB, location string, env ...string) *Source {
	s, err := Open(Options{Location: location, Profile: "default", Env: testenv.Env(tb, env...)})
	require.NoError(tb, err)
	return s
}

// inForce requires that Current gives a daily cap.
func inForce(t *testing.T, s *Source, daily int) domain.Config {
	t.Helper()
	cfg, err := s.Current(t.Context())
	require.NoError(t, err)
	require.Equal(t, domain.Money(daily)*domain.Dollar, cfg.Profile.Caps.Daily)
	return cfg
}

func rejected(t *testing.T, s *Source, why string) domain.Revision {
	t.Helper()
	_, err := s.Current(t.Context())
	require.ErrorContains(t, err, why)
	invalid, ok := errors.AsType[*InvalidError](err)
	require.True(t, ok, "%v", err)
	return invalid.Revision
}

func commitBack(t *testing.T, s *Source, cfg domain.Config, image string) domain.Commit {
	t.Helper()
	commit, err := s.CommitBack(t.Context(), cfg, manifests(image))
	require.NoError(t, err)
	return commit
}

// watch returns a function that waits until Watch has announced a daily cap. It asks Current only when told to.
func watch(t *testing.T, s *Source) (await func(daily int)) {
	ctx, cancel := context.WithCancel(t.Context())
	changes, done := make(chan struct{}, 100), make(chan error)
	go func() { done <- s.Watch(ctx, func() { changes <- struct{}{} }) }()
	t.Cleanup(func() { cancel(); require.NoError(t, <-done) })
	return func(daily int) {
		t.Helper()
		for {
			select {
			case <-changes:
			case <-time.After(30 * time.Second):
				t.Fatalf("Watch never announced a daily cap of %d", daily)
			}
			if cfg, err := s.Current(ctx); err == nil && cfg.Profile.Caps.Daily == domain.Money(daily)*domain.Dollar {
				return
			}
		}
	}
}

// clone is a person's checkout.
type clone struct {
	tb  testing.TB
	dir string
}

func newClone(tb testing.TB) clone {
	c := clone{tb, tb.TempDir()}
	c.git("init")
	return c
}

func (c clone) git(args ...string) string { c.tb.Helper(); return testenv.Git(c.tb, c.dir, args...) }

func (c clone) commit(name, text string) domain.Revision {
	write(c.tb, c.dir, name, text)
	c.git("add", name)
	c.git("commit", "-m", "Edit "+name)
	return domain.Revision(c.git("rev-parse", "HEAD"))
}

func (c clone) push(name, text string) domain.Revision {
	revision := c.commit(name, text)
	c.git("push", "origin", "HEAD")
	return revision
}

func (c clone) pull() { c.git("pull", "--ff-only", "origin", "main") }
