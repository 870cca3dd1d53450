package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/location"
)

func (c *cli) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init OWNER/REPO",
		Short: "Start a config repo",
		Long: `Write a short profile for a repository, a JSON Schema for editors, a .gitignore and a CI check
into the config folder. No existing file is changed.`,
		Example: `  crucible init acme/widgets
  crucible init acme/gadgets --config ops/crucible --profile gadgets`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(_ *cobra.Command, args []string) error { return c.initConfig(args[0]) },
	}
}

func (c *cli) initConfig(arg string) error {
	repo, err := domain.ParseRepo(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(arg, "https://github.com/"), "/"), ".git"))
	if err != nil {
		return errors.New("init takes a repository as OWNER/REPO, such as acme/widgets")
	}
	where, _ := location.Parse(c.config) // only its kind matters here
	if where.Scheme != "" {
		return errors.New("init writes into a folder, and --config is a URL: clone the config repo, and run init there")
	}
	files, err := profile.Starter(c.profile, repo)
	if err != nil {
		return err
	}
	if own, err := profile.Read(os.DirFS(where.Base), c.profile); err == nil && !bytes.Equal(own.Data, files[0].Data) {
		return fmt.Errorf("%s already exists, and nothing was written: add %s to its repos, or name a new profile with --profile", filepath.Join(where.Base, own.Path), repo)
	}
	for _, f := range files {
		path := filepath.Join(where.Base, filepath.FromSlash(f.Path))
		outcome, err := createUnlessPresent(path, f.Data)
		if err != nil {
			return fmt.Errorf("write %s: %w", path, err)
		}
		fmt.Fprintln(c.out, inert.Line(path+" "+outcome))
	}
	_, err = fmt.Fprintf(c.out, nextSteps, inert.Line(filepath.Join(where.Base, files[0].Path)))
	if c.config != "." || c.profile != "default" {
		fmt.Fprintln(c.out, "Give each command the same --config and --profile.")
	}
	return err
}

const nextSteps = `
Next:
  1. Set setup, test and daily_usd in %s.
  2. Export GITHUB_TOKEN and ANTHROPIC_API_KEY.
  3. crucible doctor      # checks access and tools
  4. crucible triage      # lists the issues; spends nothing
  5. crucible plan        # what would happen next, and its price
  6. crucible autopilot   # runs the loop; in a git repository, commit the profile first
`

func createUnlessPresent(path string, data []byte) (outcome string, _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return "kept as it was", nil
	} else if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return "written", nil
}
