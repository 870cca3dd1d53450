// Package demo sets the stage for `crucible demo`: a project and its issues on the GitHub
// stand-in, a scripted model and agent, and a config repo that points at them.
package demo

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/crucible-dev/crucible/examples"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

// Repo is the demo's project.
const Repo domain.Repo = "acme/textkit"

const modelKey = "made-up-key-for-the-stand-in"

// Stage is the demo's world, all in one folder.
type Stage struct {
	Hub       *fakehub.Hub
	Model     *fakemodel.Server
	ConfigDir string
	Env       domain.Env // all that the controller is given

	files     map[string]string
	config    *git.Repository
	settings  settings
	stopModel func()
}

// settings fill in the profile.
type settings struct {
	Forge, Model, Agent, GoCache string
	Daily                        int
}

// Open sets the stage in dir, with a daily budget of nothing. Of the user's environment it takes
// only the PATH and the Go build cache.
func Open(dir string, user domain.Env) (_ *Stage, err error) {
	s := &Stage{ConfigDir: filepath.Join(dir, "config"), files: map[string]string{}, stopModel: func() {}}
	for _, f := range txtar.Parse(examples.Demo).Files {
		s.files[f.Name] = string(f.Data)
	}
	variables := map[string]string{"PATH": user("PATH"), "HOME": dir, "USER": string(fakehub.Maintainer), "NO_COLOR": user("NO_COLOR"), "TERM": user("TERM"), "GITHUB_TOKEN": fakehub.Token, "ANTHROPIC_API_KEY": modelKey}
	s.Env = func(name string) string { return variables[name] }
	s.Hub = fakehub.New(fakehub.Options{Dir: filepath.Join(dir, "github")})
	s.Model = fakemodel.New(fakemodel.Options{Key: modelKey, Script: s.reply})
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.findPrograms(); err != nil {
		return nil, err
	}
	if s.settings.Forge, err = s.Hub.Listen(""); err != nil {
		return nil, err
	}
	url, stop, err := s.Model.Listen()
	if err != nil {
		return nil, err
	}
	s.settings.Model, s.stopModel = url, stop
	if err := s.fileIssues(); err != nil {
		return nil, err
	}
	if s.config, err = git.PlainInitWithOptions(s.ConfigDir, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}}); err != nil {
		return nil, err
	}
	if err := s.SetBudget(0); err != nil {
		return nil, err
	}
	return s, s.Commit("Watch " + string(Repo))
}

// Close stops the stand-ins.
func (s *Stage) Close() {
	s.Hub.Close()
	s.stopModel()
}

func (s *Stage) findPrograms() error {
	if _, err := exec.LookPath("git"); err != nil {
		return fmt.Errorf("install git: %w", err)
	}
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		return fmt.Errorf("the demo's project is in Go, so install Go: %w", err)
	}
	if s.settings.GoCache = strings.TrimSpace(string(cache)); !filepath.IsAbs(s.settings.GoCache) {
		s.settings.GoCache = filepath.Join(s.Env("HOME"), "go-build")
	}
	self, err := os.Executable()
	s.settings.Agent = "'" + strings.ReplaceAll(self, "'", `'\''`) + "' " + AgentCommand
	return err
}

// Project picks a repository out of an archive's files: those under project/.
func Project(files map[string]string) fakehub.Files {
	project := fakehub.Files{}
	for name, data := range files {
		if path, ok := strings.CutPrefix(name, "project/"); ok {
			project[path] = data
		}
	}
	return project
}

func (s *Stage) fileIssues() error {
	repo, err := s.Hub.AddRepo(Repo, Project(s.files))
	for n := 1; err == nil && s.issueFile(n, "issue.md") != ""; n++ {
		title, body, _ := strings.Cut(s.issueFile(n, "issue.md"), "\n")
		repo.OpenIssue(fakehub.Stranger, title, body)
	}
	return err
}

func (s *Stage) issueFile(number int, name string) string {
	return s.files[fmt.Sprintf("issues/%d/%s", number, name)]
}

// SetBudget edits caps.daily_usd in the config repo's working tree.
func (s *Stage) SetBudget(dollars int) error {
	s.settings.Daily = dollars
	profile, err := template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(s.files["profile.yaml"])
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := profile.Execute(&text, s.settings); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.ConfigDir, "profiles"), fs.ModePerm); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.ConfigDir, profilePath), text.Bytes(), 0o600)
}

const profilePath = "profiles/default.yaml"

// Commit commits the profile, as a maintainer would.
func (s *Stage) Commit(message string) error {
	tree, err := s.config.Worktree()
	if err != nil {
		return err
	}
	if _, err = tree.Add(profilePath); err == nil {
		_, err = tree.Commit(message, &git.CommitOptions{Author: &object.Signature{Name: "maintainer", Email: "maintainer@example.com", When: time.Now()}})
	}
	return err
}

// Rendered describes the newest commit that the daemon has made in the config repo.
func (s *Stage) Rendered() (string, error) {
	ref, err := s.config.Reference(plumbing.NewBranchReferenceName("crucible/rendered"), true)
	if err != nil {
		return "", err
	}
	commit, err := s.config.CommitObject(ref.Hash())
	if err != nil {
		return "", err
	}
	stats, err := commit.Stats()
	subject, _, _ := strings.Cut(commit.Message, "\n")
	lines := []string{fmt.Sprintf("%.7s (%s) %s", commit.Hash, ref.Name().Short(), subject)}
	for _, file := range stats {
		lines = append(lines, "  "+file.Name)
	}
	return strings.Join(lines, "\n"), err
}
