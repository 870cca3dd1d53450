package turn

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
)

// Main is the whole process: call it when the first argument is runner.Command, with the arguments from
// there on, and exit with what it returns.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// With the controller gone a write to the log must fail, not end this process before its children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if os.Getenv(runner.EnvLifeline) != "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
	}
	status, err := carryOut(ctx, slices.Contains(args, tryCommand))
	if err != nil {
		fmt.Printf("\ncrucible: %v\n", err)
		return ExitBroken
	}
	return status
}

func carryOut(ctx context.Context, try bool) (int, error) {
	root, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	if try {
		root = filepath.Dir(filepath.Dir(os.Getenv("CRUCIBLE_OUT")))
	}
	s := &session{root: root}
	if err := readJSON(s.path(runner.SpecFile), &s.Task); err != nil {
		return 0, fmt.Errorf("this command is the inside of a Job, which only the controller starts: %w", err)
	}
	if err := takeCharge(); err != nil {
		return 0, err
	}
	var secrets []domain.Secret
	for _, name := range s.Secrets {
		secrets = append(secrets, domain.Secret(os.Getenv(string(name))))
	}
	// Room is left for Main's last word.
	bounded := runner.Bound(os.Stdout, runner.MaxLog-4096)
	defer bounded.Close()
	s.mask = NewMask(secrets...)
	masked := s.mask.Writer(bounded)
	defer masked.Close()
	s.log = &lockedWriter{w: masked}

	switch {
	case try:
		s.environ = os.Environ()
		return s.try(ctx)
	case s.Turn != nil:
		s.environ = s.environment()
		return 0, s.agentTurn(ctx)
	}
	s.environ = s.environment()
	return s.shellTask(ctx)
}

// session is a Task under way.
type session struct {
	Task
	root    string
	environ []string
	mask    Mask
	log     io.Writer
}

func (s *session) path(parts ...string) string {
	return filepath.Join(append([]string{s.root}, parts...)...)
}

func (s *session) say(format string, args ...any) {
	fmt.Fprintf(s.log, "crucible: "+format+"\n", args...)
}

// environment is what every command gets. Where two entries share a name, os/exec takes the later.
func (s *session) environment() []string {
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == string(EnvToken) || strings.HasPrefix(name, "CRUCIBLE_") && !slices.Contains(s.Secrets, domain.EnvName(name))
	})
	home := s.path(runner.HomeDir)
	path := os.Getenv("PATH") + ":" + filepath.Join(home, ".local/bin") + ":" + filepath.Join(home, "go/bin")
	environ = append(environ,
		"HOME="+home, "PATH="+path, "PWD="+s.path(runner.RepoDir), "USER=crucible", "LANG=C.UTF-8", "TERM=dumb", "NO_COLOR=1", "CI=true",
		// Toolchain images point these outside HOME, where nothing is writable or kept.
		"GOPATH="+filepath.Join(home, "go"), "CARGO_HOME="+filepath.Join(home, ".cargo"),
		// Python trusts its byte code if the source has the same size and second, so a quick edit could go unjudged.
		"PYTHONDONTWRITEBYTECODE=1",
	)
	expand := strings.NewReplacer("${HOME}", home, "$HOME", home, "${PATH}", path, "$PATH", path)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		environ = append(environ, string(name)+"="+expand.Replace(s.Env[name]))
	}
	return environ
}

type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
