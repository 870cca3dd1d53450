package turn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
)

// tree is a git tree's name.
type tree string

// workspace saves and restores states of the checkout. It has a git folder of its own, so that
// it does not matter what the agent commits, configures or deletes in the checkout's.
type workspace struct {
	Dir, GitDir string
	Base        tree
	// Start is the untouched checkout as git would add it. It differs from Base where a file was
	// committed with other line ends than .gitattributes asks for.
	Start    tree
	Leavings map[string]bool // what setup left: files, and folders with a final slash
	Litter   map[string]bool // files that the judge is known to make
}

// litterNames are made by tools and belong in no change, whether or not the project ignores them.
var litterNames = []string{
	"__pycache__", "*.pyc", "*.egg-info", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".venv", ".coverage",
	"node_modules", ".nyc_output", ".gradle", "*.class", "*.orig", "*.rej", "*.swp", "nohup.out", ".DS_Store",
}

func (s *session) openWorkspace(ctx context.Context) (*workspace, error) {
	w := &workspace{Dir: s.path(runner.RepoDir), GitDir: s.path("git"), Leavings: map[string]bool{}, Litter: map[string]bool{}}
	if err := runner.Copy(w.GitDir, filepath.Join(w.Dir, ".git"), nil); err != nil {
		return nil, err
	}
	g := w.git(ctx)
	w.Base = g.tree()
	g.run("", "add", "--update")
	w.Start = g.tree()
	for _, name := range g.list("ls-files", "-z", "--others", "--directory") {
		w.Leavings[name] = true
	}
	return w, g.err
}

func (w *workspace) left(name string) bool {
	for i, c := range name {
		if c == '/' && w.Leavings[name[:i+1]] {
			return true
		}
	}
	return w.Leavings[name]
}

// added lists the new files that could belong to a change.
func (w *workspace) added(g *git) []string {
	args := []string{"ls-files", "-z", "--others", "--exclude-standard"}
	for _, name := range litterNames {
		args = append(args, "--exclude="+name)
	}
	return slices.DeleteFunc(g.list(args...), func(name string) bool {
		nestedRepo := strings.HasSuffix(name, "/")
		return nestedRepo || w.left(name) || w.Litter[name] || compiled(filepath.Join(w.Dir, name))
	})
}

// compiled reports whether a file is a program or object that a build left behind.
func compiled(file string) bool {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 && path.Ext(file) != ".o" {
		return false
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	magic, _ := io.ReadAll(io.LimitReader(f, 4))
	return string(magic) == "\x7fELF" || string(magic) == "\xcf\xfa\xed\xfe"
}

// learnLitter takes every new file for the judge's doing. Call it only when no agent has run since restore.
func (w *workspace) learnLitter(ctx context.Context) error {
	g := w.git(ctx)
	for _, name := range w.added(g) {
		w.Litter[name] = true
	}
	return g.err
}

// save records the checkout, leaving the frozen paths as they are in Base.
func (w *workspace) save(ctx context.Context, frozen []string) (tree, error) {
	g := w.git(ctx)
	g.run("", "add", "--update")
	g.run(nulJoin(w.added(g)), "update-index", "--add", "--replace", "-z", "--stdin")
	touched, reset := g.changed(w.Start, g.tree()), slices.Clone(frozen)
	for _, name := range g.changed(w.Base, w.Start) {
		if !slices.Contains(touched, name) {
			reset = append(reset, name)
		}
	}
	if len(reset) > 0 {
		g.run(nulJoin(reset), "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", string(w.Base))
	}
	return g.tree(), g.err
}

// restore makes the checkout what a fresh Job would have: t and setup's leavings, and no other file, ignored or not.
func (w *workspace) restore(ctx context.Context, t tree) error {
	g := w.git(ctx)
	g.run("", "read-tree", "--reset", "-u", string(t))
	for _, name := range g.list("ls-files", "-z", "--others", "--directory") {
		if !w.left(name) {
			g.err = errors.Join(g.err, runner.RemoveAll(filepath.Join(w.Dir, name)))
		}
	}
	return g.err
}

// objection is the guard's first objection to the change from Base to t.
func (w *workspace) objection(ctx context.Context, guard judge.Guard, t tree) (string, error) {
	g := w.git(ctx)
	fields := g.list("diff-tree", "-r", "-z", "--name-status", string(w.Base), string(t))
	for change := range slices.Chunk(fields, 2) {
		if why := guard.Objection(change[1], change[0] == "A"); why != "" {
			return why, nil
		}
	}
	return "", g.err
}

// diff is the patch from Base to t. Of one over the limit it keeps only enough to show that it is.
func (w *workspace) diff(ctx context.Context, t tree) ([]byte, error) {
	g, patch := w.git(ctx), &runner.Tail{Limit: domain.MaxPatchBytes + 1}
	g.stream(patch, "", "diff-tree", "-r", "--patch", "--binary", "--full-index", string(w.Base), string(t))
	return patch.Bytes(), g.err
}

// git runs a sequence of commands, and skips those after the first that fails.
type git struct {
	ctx context.Context
	w   *workspace
	err error
}

func (w *workspace) git(ctx context.Context) *git { return &git{ctx: ctx, w: w} }

func (g *git) run(stdin string, args ...string) []byte {
	var out bytes.Buffer
	if g.stream(&out, stdin, args...); g.err != nil {
		return nil
	}
	return out.Bytes()
}

func (g *git) stream(out io.Writer, stdin string, args ...string) {
	if g.err != nil {
		return
	}
	cmd := exec.CommandContext(g.ctx, "git", args...)
	cmd.Dir, cmd.Stdin = g.w.Dir, strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_DIR=" + g.w.GitDir, "GIT_WORK_TREE=" + g.w.Dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1"}
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = out, &stderr
	if err := cmd.Run(); err != nil {
		if g.ctx.Err() != nil {
			err = context.Cause(g.ctx)
		}
		g.err = fmt.Errorf("git %s: %w%s", args[0], err, judge.Quote(stderr.String()))
	}
}

func (g *git) list(args ...string) []string {
	return strings.FieldsFunc(string(g.run("", args...)), func(r rune) bool { return r == 0 })
}

func (g *git) tree() tree { return tree(bytes.TrimSpace(g.run("", "write-tree"))) }

func (g *git) changed(from, to tree) []string {
	if from == to {
		return nil
	}
	return g.list("diff-tree", "-r", "-z", "--name-only", string(from), string(to))
}

func nulJoin(names []string) string { return strings.Join(names, "\x00") }
