// Package engine carries out the turns that need a checkout: ground, scope, selftest, run and verify. It
// decides which Jobs a turn takes and what their results prove, and keeps enough on disk to survive a kill.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/crucible-dev/crucible/internal/disk"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/runner"
)

// Options configure an Engine.
type Options struct {
	Dir    string // the state folder; the engine uses Dir/turns, Dir/setup and Dir/checks
	Mirror *mirror.Mirror
	Runner func(domain.TurnSpec) (runner.Runner, error) // chosen by spec.Runner.Kind
	Env    domain.Env                                   // for setup_secrets
	Log    *slog.Logger
}

// Engine runs turns, any number at once.
type Engine struct {
	working sync.Map // the toolchainPrograms that have been seen to start
	opts    Options
	turns   claims // by turn name
	setups  claims // by a setup's folder
}

// New returns an engine. It touches nothing until it is used.
func New(opts Options) *Engine {
	if dir, err := filepath.Abs(opts.Dir); err == nil {
		opts.Dir = dir
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	return &Engine{opts: opts}
}

// The files of a turn's folder.
const (
	specFile   = "spec.json"   // the spec, with its base resolved: the turn has started
	agentFile  = "agent.json"  // the agent's Job: money may have been spent
	resultFile = "result.json" // the turn has ended
	logFile    = "log"
	workDir    = "work" // checkouts and outputs
)

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

func checkName(name domain.TurnName) error {
	if !namePattern.MatchString(string(name)) {
		return fmt.Errorf("%q is not a turn's name", name)
	}
	return nil
}

func turnDir(stateDir string, name domain.TurnName) string {
	return filepath.Join(stateDir, "turns", string(name))
}

// Run starts a turn or adopts it, and blocks until it ends. A turn that has begun keeps the spec and the base
// that it began with, and one that has ended gives the same result again at no cost.
//
// If ctx ends with the cause domain.ErrStopped, the turn ends promptly with what it has kept. With any other
// cause Run returns ctx's error, and a later Run picks the turn up. Other errors are the infrastructure's.
func (e *Engine) Run(ctx context.Context, spec domain.TurnSpec) (domain.TurnResult, error) {
	if err := checkName(spec.Name); err != nil {
		return domain.TurnResult{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer e.turns.join(string(spec.Name), stop)()
	// An already stopped turn must still be entered, to collect what it has kept.
	unlock, err := e.turns.lock(context.WithoutCancel(ctx), string(spec.Name))
	if err != nil {
		return domain.TurnResult{}, err
	}
	defer unlock()

	t := &task{Engine: e, spec: spec, dir: turnDir(e.opts.Dir, spec.Name)}
	var result domain.TurnResult
	if found, err := load(t.path(resultFile), &result); found || err != nil {
		return result, err
	}
	if err := disk.Check(e.opts.Dir); err != nil && !e.Started(spec.Name) {
		return result, err
	}
	result, err = t.carryOut(ctx)
	if early, ok := errors.AsType[*ending](err); ok {
		result, err = early.TurnResult, nil
	}
	// With the disk full, whatever went wrong may have been its doing.
	if full := disk.Check(e.opts.Dir); full != nil && result.Outcome != domain.OutcomeDone {
		err = full
	}
	switch {
	case err != nil && errors.Is(context.Cause(ctx), domain.ErrStopped):
		result = domain.TurnResult{Outcome: domain.OutcomeStopped}
	case err != nil && ctx.Err() != nil:
		return domain.TurnResult{}, ctx.Err()
	case err != nil:
		return domain.TurnResult{}, fmt.Errorf("%s %s: %w", spec.Kind, spec.Key, disk.Excuse(err))
	}
	result.Base = t.spec.Base
	if err := save(t.path(resultFile), result); err != nil {
		e.opts.Log.Warn("a turn's result is only in memory until the database takes it", "turn", spec.Name, "error", err)
	}
	return result, nil
}

// Started reports whether Run has begun a turn, in this process or an earlier one, and Remove has not removed it.
func (e *Engine) Started(name domain.TurnName) bool {
	_, err := os.Stat(turnDir(e.opts.Dir, name))
	return err == nil && checkName(name) == nil
}

// Remove ends what is left of a turn, deletes its Jobs and files, and returns the last 64 KiB of its log.
// Call it once the result is stored elsewhere. It is idempotent.
func (e *Engine) Remove(ctx context.Context, name domain.TurnName) (logTail []byte, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	defer e.turns.join(string(name), nil)()
	e.turns.stop(string(name))
	unlock, err := e.turns.lock(ctx, string(name))
	if err != nil {
		return nil, err
	}
	defer unlock()

	dir := turnDir(e.opts.Dir, name)
	logTail = readTail(filepath.Join(dir, logFile))
	// The Jobs go first: while the folder exists, Turns reminds the controller to try again.
	var spec domain.TurnSpec
	found, err := load(filepath.Join(dir, specFile), &spec)
	if found {
		var jobs runner.Runner
		if jobs, err = e.opts.Runner(spec); err == nil {
			err = jobs.Remove(ctx, name)
		}
	}
	if err == nil {
		err = runner.RemoveAll(dir)
	}
	if err != nil {
		return logTail, fmt.Errorf("remove turn %s: %w", name, err)
	}
	return logTail, nil
}

// Turns lists the turns that have files on disk.
func (e *Engine) Turns() ([]domain.TurnName, error) {
	entries, err := os.ReadDir(turnDir(e.opts.Dir, ""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list turns: %w", err)
	}
	var names []domain.TurnName
	for _, entry := range entries {
		if name := domain.TurnName(entry.Name()); checkName(name) == nil {
			names = append(names, name)
		}
	}
	return names, nil
}

// save writes a file that is either whole or absent, even after a power cut.
func save[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func load[T any](path string, into *T) (found bool, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return false, fmt.Errorf("read %s: %w", path, err)
	}
	return true, nil
}
