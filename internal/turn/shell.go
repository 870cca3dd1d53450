package turn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/judge"
	"github.com/crucible-dev/crucible/internal/runner"
)

func (s *session) shellTask(ctx context.Context) (int, error) {
	if err := lay(s.path(runner.RepoDir), s.Files); err != nil {
		return 0, err
	}
	keep, err := s.watch()
	if err != nil {
		return 0, err
	}
	status, err := s.shell(ctx, s.Shell, s.StdoutLast, s.log)
	switch {
	case err != nil:
		return 0, err
	case status == ExitBroken:
		return 1, nil
	case status == 0:
		return 0, keep()
	}
	return status, nil
}

func (s *session) shell(ctx context.Context, command string, stdoutLast bool, out io.Writer) (int, error) {
	p := process{args: []string{"sh", "-c", command}, stdout: out}
	if stdoutLast {
		held := &runner.Tail{Limit: 64 << 10}
		p.stdout, p.stderr = held, out
		defer func() { fmt.Fprintf(out, "\n%s", held) }()
	}
	return s.run(ctx, p)
}

// execute runs a judge or repos[].test beside the agent, with the deadline and the bound that its own Job would have.
func (s *session) execute(ctx context.Context, command string, stdoutLast bool) (judge.Execution, error) {
	limit := s.Turn.Deadlines.Judge
	late := errors.New(judge.Late(limit))
	ctx, cancel := context.WithTimeoutCause(ctx, limit.Std(), late)
	defer cancel()
	var output strings.Builder
	bounded := runner.Bound(&output, runner.MaxLog)
	status, err := s.shell(ctx, command, stdoutLast, bounded)
	bounded.Close()
	if errors.Is(err, late) {
		return judge.Execution{Failure: late.Error(), Output: output.String()}, nil
	}
	return judge.Execution{Failure: judge.ExitFailure(status), Output: output.String()}, err
}

// lay writes files into a checkout, in place of whatever is in their way, links included.
func lay(dir string, files []domain.File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		for i, c := range f.Path {
			if c == '/' {
				if info, err := root.Lstat(f.Path[:i]); err == nil && !info.IsDir() {
					_ = root.Remove(f.Path[:i]) // MkdirAll reports it if it stays
				}
			}
		}
		mode := fs.FileMode(0o644)
		if f.Executable {
			mode = 0o755
		}
		if err := errors.Join(root.MkdirAll(path.Dir(f.Path), 0o755), root.RemoveAll(f.Path), root.WriteFile(f.Path, f.Data, mode)); err != nil {
			return fmt.Errorf("lay the judge's files over the checkout: %w", err)
		}
	}
	return nil
}

// watch notes what is there before the command, and returns the function that hands back what Keep asks for.
func (s *session) watch() (keep func() error, err error) {
	if s.Keep == "" {
		return func() error { return nil }, nil
	}
	watched := []string{path.Join(runner.HomeDir, ".cache")}
	if s.Keep == KeepLeavings {
		watched = []string{runner.HomeDir, runner.RepoDir}
	}
	before := map[string]time.Time{}
	if err := s.walk(watched, func(name string, info fs.FileInfo) { before[name] = info.ModTime() }); err != nil {
		return nil, err
	}
	return func() error {
		kept := map[string]bool{}
		err := s.walk(watched, func(name string, info fs.FileInfo) {
			when, existed := before[name]
			inRepo, isRepo := strings.CutPrefix(name, runner.RepoDir+"/")
			switch {
			case strings.HasPrefix(inRepo, ".git/") && !strings.HasPrefix(inRepo, ".git/modules/"):
			case existed && (info.IsDir() || when.Equal(info.ModTime())):
			case existed && isRepo:
				// What is judged must be what is pushed, so a tracked file is always the commit's.
				s.say("setup changed %q, which git tracks; that change is not kept", inRepo)
			default:
				for ; name != "." && !kept[name]; name = path.Dir(name) {
					kept[name] = true
				}
			}
		})
		if err != nil {
			return err
		}
		return runner.Copy(s.path(runner.OutDir), s.root, func(name string, _ fs.FileInfo) bool { return kept[name] })
	}, nil
}

// walk visits what is under some folders of the Job, with paths relative to its root.
func (s *session) walk(dirs []string, visit func(name string, info fs.FileInfo)) error {
	for _, dir := range dirs {
		err := filepath.Walk(s.path(dir), func(file string, info fs.FileInfo, err error) error {
			if err == nil {
				visit(strings.TrimPrefix(file, s.root+"/"), info)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
