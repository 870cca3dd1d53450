package fakehub

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Files maps paths to contents. One that starts with "#!" is executable.
type Files map[string]string

// Change is a commit that a person pushes.
type Change struct {
	By      domain.Login  // empty for Maintainer
	Branch  domain.Branch // empty for the default branch; a new one starts from there
	Message string
	Files   Files
	Remove  []string
}

// Commit pushes a change and returns the new head. Without git, the head is made up.
func (r *Repo) Commit(c Change) (domain.Commit, error) {
	defer r.hub.lock()()
	return r.commit(c)
}

// SetBranch pushes a commit to a branch, as a force-push if forced. An empty commit deletes the branch.
// Without git, any commit will do.
func (r *Repo) SetBranch(branch domain.Branch, head domain.Commit, forced bool) error {
	defer r.hub.lock()()
	if r.hasGit() {
		args := []string{"update-ref", "refs/heads/" + string(branch), string(head)}
		if head == "" {
			args = []string{"update-ref", "-d", args[1]}
		}
		if _, err := r.git("", args...); err != nil {
			return err
		}
	}
	return r.moveBranch(branch, head, forced)
}

// File reads a file at a branch's head.
func (r *Repo) File(branch domain.Branch, path string) (string, error) {
	return r.git("", "cat-file", "blob", "refs/heads/"+string(branch)+":"+path)
}

// Git runs a git command that only reads, such as log or diff, and returns its output.
func (r *Repo) Git(args ...string) (string, error) { return r.git("", args...) }

func (r *Repo) hasGit() bool { return r.hub.opts.Dir != "" }

func (r *Repo) dir() string { return filepath.Join(r.hub.opts.Dir, fmt.Sprintf("%d.git", r.id)) }

// gitEnv is all that git sees, so that nobody's own configuration reaches it.
func (h *Hub) gitEnv() []string {
	return []string{"HOME=" + h.opts.Dir, "PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
}

func (h *Hub) git(dir, stdin string, args ...string) (string, error) {
	if h.opts.Dir == "" {
		return "", errors.New("this hub runs no git: set Options.Dir")
	}
	var stderr strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, h.gitEnv(), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), nil
}

func (r *Repo) git(stdin string, args ...string) (string, error) {
	return r.hub.git(r.dir(), stdin, append([]string{"--git-dir=."}, args...)...)
}

const gitConfig = `[core]
	bare = true
	fsync = none
[http]
	receivepack = true
[receive]
	hideRefs = refs/pull
	autogc = false
[uploadpack]
	allowFilter = true
	allowAnySHA1InWant = true
[gc]
	auto = 0
[maintenance]
	auto = false
`

func (r *Repo) initGit() error {
	if !r.hasGit() {
		return nil
	}
	if err := os.MkdirAll(r.dir(), 0o755); err != nil {
		return err
	}
	if _, err := r.git("", "init", "--bare", "--template=", "--initial-branch="+string(DefaultBranch)); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.dir(), "config"), []byte(gitConfig), 0o644); err != nil || r.parent == nil || len(r.branches) == 0 {
		return err
	}
	_, err := r.git("", "fetch", r.parent.dir(), "refs/heads/*:refs/heads/*")
	return err
}

func (r *Repo) commit(c Change) (domain.Commit, error) {
	branch, by, message := cmp.Or(c.Branch, DefaultBranch), cmp.Or(c.By, Maintainer), cmp.Or(c.Message, "Change files")+"\n"
	if !r.hasGit() {
		head := r.hub.madeUpCommit()
		return head, r.moveBranch(branch, head, false)
	}
	script := fmt.Appendf(nil, "commit refs/heads/%s\nmark :1\ncommitter %s <%[2]s@example.com> %d +0000\ndata %d\n%s", branch, by, r.hub.now().Unix(), len(message), message)
	if parent := cmp.Or(r.branches[branch], r.branches[DefaultBranch]); parent != "" {
		script = fmt.Appendf(script, "from %s\n", parent)
	}
	for _, path := range c.Remove {
		script = fmt.Appendf(script, "D %s\n", path)
	}
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		mode, text := "644", c.Files[path]
		if strings.HasPrefix(text, "#!") {
			mode = "755"
		}
		script = fmt.Appendf(script, "M %s inline %s\ndata %d\n%s\n", mode, path, len(text), text)
	}
	out, err := r.git(string(script)+"\nget-mark :1\n", "fast-import", "--quiet")
	if err != nil {
		return "", err
	}
	head := domain.Commit(strings.TrimSpace(out))
	return head, r.moveBranch(branch, head, false)
}

func (h *Hub) madeUpCommit() domain.Commit {
	return domain.Commit(domain.DigestOf(fmt.Append(nil, h.nextID()))[:40])
}

// fetchHead brings a pull request's head into its base repository, as refs/pull/N/head.
func (r *Repo) fetchHead(p *pull, number int) error {
	if !r.hasGit() {
		return nil
	}
	_, err := r.git("", "fetch", p.from.dir(), fmt.Sprintf("+%s:refs/pull/%d/head", p.head, number))
	return err
}

// unmergeable says why two branches cannot make a pull request, if they cannot.
func (r *Repo) unmergeable(p *pull) string {
	common := string(r.branches[p.base])
	if r.hasGit() {
		var err error
		if common, err = r.git("", "merge-base", common, string(p.head)); err != nil {
			return fmt.Sprintf("The %s branch has no history in common with %s", p.branch, p.base)
		}
	}
	if strings.TrimSpace(common) == string(p.head) {
		return fmt.Sprintf("No commits between %s and %s", p.base, p.branch)
	}
	return ""
}

func (r *Repo) merge(t *Thread, by domain.Login) error {
	if !r.hasGit() {
		return r.moveBranch(t.pull.base, r.hub.madeUpCommit(), false)
	}
	work, err := os.MkdirTemp(r.hub.opts.Dir, "merge")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	for _, args := range [][]string{
		{"clone", "--shared", "--template=", "--branch", string(t.pull.base), r.dir(), "."},
		{"-c", "user.name=" + string(by), "-c", "user.email=" + string(by) + "@example.com", "-c", "maintenance.auto=false",
			"merge", "--no-ff", "-m", fmt.Sprintf("Merge pull request #%d", t.row.Number), string(t.pull.head)},
		{"push", "origin", "HEAD"},
	} {
		if _, err := r.hub.git(work, "", args...); err != nil {
			return err
		}
	}
	return r.readBranches()
}

// readBranches catches up with a push.
func (r *Repo) readBranches() error {
	out, err := r.git("", "for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads")
	if err != nil {
		return err
	}
	heads := map[domain.Branch]domain.Commit{}
	for branch := range r.branches {
		heads[branch] = ""
	}
	for line := range strings.Lines(out) {
		head, branch, _ := strings.Cut(strings.TrimSpace(line), " ")
		heads[domain.Branch(branch)] = domain.Commit(head)
	}
	for branch, head := range heads {
		old, forced := r.branches[branch], false
		if old == head {
			continue
		}
		if old != "" && head != "" {
			_, err := r.git("", "merge-base", "--is-ancestor", string(old), string(head))
			forced = err != nil
		}
		if err := r.moveBranch(branch, head, forced); err != nil {
			return err
		}
	}
	return nil
}
