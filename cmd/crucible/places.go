package main

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/crucible-dev/crucible/gitstate"
	"github.com/crucible-dev/crucible/internal/app"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/state"
)

// stateDir is the state folder's absolute path.
func (c *cli) stateDir() (string, error) {
	if c.state != "" {
		return filepath.Abs(c.state)
	}
	dir, local := gitstate.LocalDir(c.config)
	if !local {
		return "", errors.New("--config is not a local folder: check its path, or for a git URL name a state folder with --state")
	}
	return filepath.Abs(filepath.Join(dir, ".crucible"))
}

// openBeside opens the database for reading, whether or not a daemon is running.
func (c *cli) openBeside() (*state.Store, error) {
	dir, err := c.stateDir()
	if err != nil {
		return nil, err
	}
	return state.OpenBeside(dir)
}

// appOptions is the shared flags as the wiring takes them.
func (c *cli) appOptions(level slog.Level) (app.Options, error) {
	dir, err := c.stateDir()
	return app.Options{Config: c.config, Profile: c.profile, StateDir: dir, Env: c.env, Log: c.logger(level), LocalRunner: c.localRunner}, err
}

// source opens the config repo. It needs no state folder.
func (c *cli) source() (*gitstate.Source, error) {
	opts, _ := c.appOptions(slog.LevelWarn)
	return app.OpenSource(opts, nil)
}

// warnUncommitted keeps a cap that was lowered, but not committed, from passing for one in force.
func (c *cli) warnUncommitted(ctx context.Context) {
	if source, err := c.source(); err == nil && source.Uncommitted(ctx) {
		c.logger(slog.LevelWarn).Warn("the profile has uncommitted edits, which are not in force: commit them, or see them with `crucible plan`")
	}
}

// parseKey reads an issue as a person types it: a bare number will do if one repository is in force.
func parseKey(store *state.Store, arg string) (domain.Key, error) {
	cfg, err := state.Query(store, state.ConfigFact.Get)
	if err != nil {
		return domain.Key{}, err
	}
	if cfg.Profile == nil {
		return domain.ParseKey(arg)
	}
	return domain.ParseKey(arg, cfg.Profile.RepoNames()...)
}

// preview reads the profile from the working tree.
func (c *cli) preview(ctx context.Context) (domain.Config, error) {
	source, err := c.source()
	if err != nil {
		return domain.Config{}, err
	}
	return source.Preview(ctx)
}
