package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/crucible-dev/crucible/internal/disk"
	"github.com/crucible-dev/crucible/internal/inert"
)

// inherited are the only variables of ours that git sees.
var inherited = []string{
	"PATH",
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
}

var fixedEnv = []string{
	"HOME=" + os.DevNull, // with none, curl would look the user's .netrc up in the password file
	"LC_ALL=C",           // we read git's messages
	"GIT_CONFIG_NOSYSTEM=1",
	"GIT_ATTR_NOSYSTEM=1",
	"GIT_TERMINAL_PROMPT=0",
	"GIT_LITERAL_PATHSPECS=1",
	"GIT_ALLOW_PROTOCOL=https:http:file",
	"GIT_DEFAULT_HASH=sha1",
	"GIT_DEFAULT_REF_FORMAT=files",
}

type setting struct{ key, value string }

var fixedConfig = []setting{
	{"core.hooksPath", os.DevNull},
	{"core.protectHFS", "true"},
	{"core.logAllRefUpdates", "false"},
	{"core.fsync", "committed"},
	{"fetch.unpackLimit", "1"},    // a pack arrives whole or not at all, as loose objects would not
	{"maintenance.auto", "false"}, // only tidy knows which commits are leased
	{"gc.auto", "0"},
	{"http.followRedirects", "false"}, // git would send our header on to the new host
	{"http.lowSpeedLimit", "1"},
	{"http.lowSpeedTime", "120"},
}

// command is a run of git that is being put together.
type command struct {
	store    *store
	args     []string
	vars     []string
	settings []setting
	stdin    []byte
	secrets  []string // kept out of errors
	memory   int      // the most that it may allocate, in bytes; zero for no limit
}

// git prepares a command on the bare repository.
func (s *store) git(args ...string) *command {
	return &command{store: s, args: args, vars: []string{"GIT_DIR=" + s.path("git")}}
}

func (c *command) env(pairs ...string) *command { c.vars = append(c.vars, pairs...); return c }

func (c *command) input(data []byte) *command { c.stdin = data; return c }

// config sets a value through the environment, which other users cannot read as they can arguments.
func (c *command) config(key, value string) *command {
	c.settings = append(c.settings, setting{key, value})
	return c
}

// gitError is git's own refusal, as against a failure to run it.
type gitError struct {
	verb   string
	code   int
	stderr string
}

func (e *gitError) Error() string {
	return fmt.Sprintf("git %s: %s", e.verb, inert.Tail(inert.Line(e.stderr), 1000))
}

// run returns the command's output, also when it fails.
func (c *command) run(ctx context.Context) ([]byte, error) {
	program, err := c.store.findGit()
	if err != nil {
		return nil, err
	}
	argv := append([]string{program}, c.args...)
	if c.memory > 0 {
		argv = append([]string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -d %d 2>/dev/null; exec "$@"`, c.memory>>10), "sh"}, argv...)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = c.store.root, c.environ(), c.store.locks
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.stdin), &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	var exit *exec.ExitError
	switch err = cmd.Run(); {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.As(err, &exit) && exit.Exited():
		if full := disk.Check(c.store.root); full != nil {
			return nil, full
		}
		said := stderr.String()
		for _, secret := range c.secrets {
			said = strings.ReplaceAll(said, secret, "[secret]")
		}
		return stdout.Bytes(), &gitError{c.args[0], exit.ExitCode(), said}
	}
	return stdout.Bytes(), wrap(err, "git %s", c.args[0])
}

// line is run for output of one line.
func (c *command) line(ctx context.Context) (string, error) {
	out, err := c.run(ctx)
	return string(bytes.TrimSpace(out)), err
}

func (c *command) environ() []string {
	env := slices.Concat(fixedEnv, c.vars)
	for _, name := range inherited {
		if value := c.store.env(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	settings := slices.Concat(fixedConfig, c.settings)
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings)))
}

// findGit searches the injected PATH; exec.LookPath alone would search the process's own.
func (m *Mirror) findGit() (string, error) {
	for _, dir := range filepath.SplitList(m.env("PATH")) {
		if program, err := exec.LookPath(dir + "/git"); err == nil && filepath.IsAbs(program) {
			return program, nil
		}
	}
	return "", errors.New("git is not on PATH: install git 2.31 or later")
}

// said reports whether err is git's, with one of the phrases in its message.
func said(err error, phrases ...string) bool {
	var failure *gitError
	return errors.As(err, &failure) && slices.ContainsFunc(phrases, func(phrase string) bool {
		return strings.Contains(strings.ToLower(failure.stderr), phrase)
	})
}

// records splits output in which every record ends with a NUL.
func records(out []byte) []string {
	all := strings.Split(string(out), "\x00")
	return all[:len(all)-1]
}
