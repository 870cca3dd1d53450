package engine_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/engine"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/local"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
	"github.com/crucible-dev/crucible/internal/turn"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == runner.Command {
		os.Exit(turn.Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

const token = "token-of-this-turn"

type files = map[string]string

// adder is a project whose add subtracts.
var adder = files{
	"lib.sh":      "add() { echo $(($1 - $2)); }\nneg() { echo $((-$1)); }\n",
	"neg_test.sh": ". ./lib.sh\ntest \"$(neg 3)\" = -3\n",
	"cost":        "100\n",
	".gitignore":  "*.ignored\n",
}

// fix is a shell command that repairs adder.
const fix = `printf 'add() { echo $(($1 + $2)); }\nneg() { echo $((-$1)); }\n' > lib.sh`

func adderPack(r *rig) *domain.Pack {
	return &domain.Pack{
		Manifest:  domain.Manifest{Goal: "add adds", Judge: domain.Judge{Kind: domain.JudgeTest, Run: "sh checks/add.sh", Expect: "^sum ok$"}, Ship: []string{"checks/add.sh"}},
		Files:     []domain.File{{Path: "checks/add.sh", Data: []byte(". ./lib.sh\necho checking\ntest \"$(add 2 3)\" = 5 && echo sum ok\n")}},
		GoodPatch: r.patch(fix + "; echo '# the control' >> lib.sh"),
	}
}

// costPack measures the number in the file "cost", and talks on standard error afterwards.
func costPack(r *rig) *domain.Pack {
	script := `n=$(cat cost); printf '{"valid": %s, "score": %s, "solved": %s}\n' $([ $n -gt 0 ] && echo true || echo false) $n $([ $n -le 10 ] && echo true || echo false); echo bye >&2`
	return &domain.Pack{
		Manifest:  domain.Manifest{Goal: "cost less", Judge: domain.Judge{Kind: domain.JudgeMeasure, Run: "sh measure.sh", Direction: domain.Lower}},
		Files:     []domain.File{{Path: "measure.sh", Data: []byte(script)}},
		GoodPatch: r.patch("echo 50 > cost"),
	}
}

// rig is an engine on a real mirror of a real repository.
type rig struct {
	*engine.Engine
	t       *testing.T
	origin  string
	state   string
	env     domain.Env
	mirror  *mirror.Mirror
	repo    domain.RepoProfile
	gateway http.Handler
	start   func(local.Options) *local.Runner

	mu    sync.Mutex
	turns int
	jobs  []runner.Job
	onLog func(text string)
}

func newRig(t *testing.T, project files, env ...string) *rig {
	t.Parallel()
	r := &rig{t: t, origin: t.TempDir(), state: t.TempDir(), env: testenv.Env(t, env...), start: local.Unsandboxed}
	t.Cleanup(func() { require.NoError(t, runner.RemoveAll(r.state)) })
	r.repo = domain.RepoProfile{Name: "acme/widgets", Protect: []string{"**/*_test.*"}}
	testenv.Git(t, r.origin, "init")
	r.commit(project)
	r.mirror = mirror.New(filepath.Join(r.state, "mirrors"), r, r.env)
	r.restart()
	return r
}

func (r *rig) Remote(context.Context, domain.Repo) (domain.Remote, error) {
	return domain.Remote{URL: r.origin, DefaultBranch: "main", Token: r.env.Secret("GITHUB_TOKEN")}, nil
}

func (r *rig) restart() {
	self, err := os.Executable()
	require.NoError(r.t, err)
	gateway := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.gateway.ServeHTTP(w, req) })
	jobs := spy{r.start(local.Options{Dir: r.state, Gateway: gateway, Self: self, Env: r.env}), r}
	r.Engine = engine.New(engine.Options{Dir: r.state, Mirror: r.mirror, Env: r.env, Runner: func(domain.TurnSpec) (runner.Runner, error) { return jobs, nil }})
}

// spy notes the Jobs that the engine asks for.
type spy struct {
	runner.Runner
	rig *rig
}

func (s spy) Run(ctx context.Context, job runner.Job, log io.Writer) (runner.Result, error) {
	s.rig.mu.Lock()
	s.rig.jobs = append(s.rig.jobs, job)
	s.rig.mu.Unlock()
	return s.Runner.Run(ctx, job, io.MultiWriter(log, s))
}

func (s spy) Write(p []byte) (int, error) {
	if s.rig.onLog != nil {
		s.rig.onLog(string(p))
	}
	return len(p), nil
}

// steps lists the Jobs since it was last called.
func (r *rig) steps() string {
	var steps []string
	for _, job := range r.jobs {
		steps = append(steps, string(job.Step))
	}
	r.jobs = nil
	return strings.Join(steps, " ")
}

var writeFiles = projects.WriteFiles

func (r *rig) git(args ...string) string { return testenv.Git(r.t, r.origin, args...) }

func (r *rig) commit(content files) domain.Commit {
	writeFiles(r.t, r.origin, content)
	r.git("add", "--all")
	r.git("commit", "--allow-empty", "--message", "Change")
	return domain.Commit(r.git("rev-parse", "HEAD"))
}

// patch is the diff that a shell command makes of the default branch.
func (r *rig) patch(script string) []byte {
	diff := r.git("-c", "alias.edit=!"+script+"; git add --all; git diff --cached --binary; git reset --quiet --hard; echo end; :", "edit")
	return []byte(strings.TrimSuffix(diff, "end"))
}

func (r *rig) spec(kind domain.TurnKind, command string) domain.TurnSpec {
	long := domain.Duration(10 * time.Minute)
	profile := &domain.Profile{
		Agent:     domain.Agent{Kind: domain.AgentCommand, Command: command, Model: domain.Model{Provider: domain.Anthropic, Model: "claude-sonnet-5-5"}},
		Deadlines: domain.Deadlines{Ground: long, Scope: long, Run: long, Setup: long, Judge: long, Stall: long},
		Caps:      domain.Caps{RunIterations: 1},
	}
	r.turns++
	spec := domain.NewTurnSpec(profile, r.repo, domain.TurnName(fmt.Sprintf("%s-%d-abcdef", kind, r.turns)), kind, domain.Key{Repo: r.repo.Name, Number: 7})
	spec.Text, spec.Budget = domain.IssueText{Title: "add subtracts", Body: "add 2 3 gives -1"}, 4*domain.Dollar
	if kind.Paid() {
		spec.Token = token
	}
	return spec
}

func (r *rig) withPack(kind domain.TurnKind, p *domain.Pack, command string) domain.TurnSpec {
	spec := r.spec(kind, command)
	spec.Pack = p
	return spec
}

// attempts is a run whose agent carries out one command in each iteration.
func (r *rig) attempts(p *domain.Pack, commands ...string) domain.TurnSpec {
	script := "cat > ~/prompt; echo >> ~/count; case $(($(wc -l < ~/count))) in\n"
	for i, command := range commands {
		script += fmt.Sprintf("%d) %s\n;;\n", i+1, command)
	}
	spec := r.withPack(domain.TurnRun, p, script+"esac")
	spec.Iterations = len(commands)
	return spec
}

func (r *rig) verification(p *domain.Pack, patch []byte) domain.TurnSpec {
	spec := r.withPack(domain.TurnVerify, p, "")
	spec.Patch = patch
	return spec
}

func (r *rig) log(spec domain.TurnSpec) string {
	data, _ := os.ReadFile(engine.LogPath(r.state, spec.Name))
	return string(data)
}

// expect runs a turn, and requires its outcome, with "/" and its rejection if any, and a part of its detail.
func (r *rig) expect(spec domain.TurnSpec, outcome, detail string) domain.TurnResult {
	r.t.Helper()
	result, err := r.Run(r.t.Context(), spec)
	require.NoError(r.t, err)
	require.Equal(r.t, outcome, strings.TrimSuffix(string(result.Outcome)+"/"+string(result.Rejection), "/"), r.log(spec))
	require.Contains(r.t, result.Detail, detail)
	return result
}

func (r *rig) done(spec domain.TurnSpec) domain.TurnResult {
	r.t.Helper()
	return r.expect(spec, "done", "")
}

// changed lists the files that a run's patch changes.
func (r *rig) changed(result domain.TurnResult) (paths []string) {
	applied, err := r.mirror.Apply(r.t.Context(), r.repo.Name, result.Base, result.Patch, nil)
	require.NoError(r.t, err)
	for _, change := range applied.Changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// requireNowhere searches every file of the state folder.
func (r *rig) requireNowhere(secret string) {
	require.NoError(r.t, filepath.WalkDir(r.state, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			require.False(r.t, strings.Contains(string(data), secret), "%s holds %s", path, secret)
		}
		return err
	}))
}
