package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/crucible-dev/crucible/internal/domain"
)

// look is a scope whose agent only runs a command.
func (r *rig) look(command string) string {
	r.t.Helper()
	spec := r.spec(domain.TurnScope, command)
	r.expect(spec, "rejected/bad-pack", "wrote no pack.yaml")
	return r.log(spec)
}

func TestSetupAndBaselineRunOncePerCommitAndRecipe(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Setup = "echo pure > dep; echo pure > ~/dep; echo edited > cost"
	r.repo.Test = "mkdir -p ~/.cache; echo pure > ~/.cache/built; touch litter"
	var group errgroup.Group
	for range 3 {
		spec := r.spec(domain.TurnScope, `test "$(cat dep ~/dep ~/.cache/built cost | xargs)" = "pure pure pure 100" && test ! -e litter || exit 1
			echo poison | tee dep ~/dep ~/.cache/built`)
		group.Go(func() error {
			result, err := r.Run(t.Context(), spec)
			if err == nil && result.Outcome != domain.OutcomeRejected {
				err = fmt.Errorf("%+v", result)
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.Equal(t, "setup baseline-1 agent agent agent", r.steps())

	r.restart()
	require.NotContains(t, r.look("cat dep ~/dep ~/.cache/built"), "poison")
	require.Equal(t, "agent", r.steps())
	r.repo.Env = map[domain.EnvName]string{"PATH": "$HOME/bin:$PATH", "KEPT": "$1"}
	require.Regexp(t, `\$1 /\S*home/bin:/`, r.look(`echo "$KEPT $PATH"`))
	require.Equal(t, "setup baseline-1 agent", r.steps())

	for range 3 {
		r.commit(nil)
		r.look("true")
	}
	kept, err := filepath.Glob(filepath.Join(r.state, "setup", "*", "*"))
	require.NoError(t, err)
	require.Len(t, kept, 3)
}

func TestARedBaselineStopsTurnsBeforeTheAgent(t *testing.T) {
	r := newRig(t, adder)
	r.repo.Test = "echo broken; false"
	r.expect(r.spec(domain.TurnScope, "true"), "base-red", "exited with status 1:\nbroken")
	r.expect(r.attempts(adderPack(r), fix), "base-red", "broken")
	require.Equal(t, "baseline-1 baseline-2", r.steps())
}

func TestAFailedSetupIsNotRemembered(t *testing.T) {
	r := newRig(t, adder)
	registry := filepath.Join(t.TempDir(), "registry")
	r.repo.Setup = "cat " + registry
	r.expect(r.spec(domain.TurnScope, "true"), "setup-failed", "repos[].setup exited with status 1")
	require.NoError(t, os.WriteFile(registry, nil, 0o644))
	r.look("true")
	require.Equal(t, "setup setup agent", r.steps())
}

func TestSetupSecretsStayWithSetup(t *testing.T) {
	const password = "s3cr3t/passw0rd"
	r := newRig(t, adder, "LOGIN=machine git.example\nlogin bot\npassword "+password+"\n", "USERNAME=oauth2")
	r.repo.SetupSecrets = []domain.EnvName{"LOGIN"}
	r.repo.Setup = `echo "$LOGIN" | tee ~/.netrc; pw=${LOGIN##* }; pw=$(echo $pw)
		echo "url=https://bot:$pw@git.example/x" > record; chmod 400 record; printf "bot:$pw" | base64 > basic; echo git.example > harmless`
	r.repo.Test = `test -z "$LOGIN"`
	log := r.look("env; cat ~/.netrc record basic harmless")
	require.Contains(t, log, "url=https://bot:"+strings.Repeat("*", len(password))+"@git.example/x\n")
	require.Contains(t, log, "\ngit.example\n")
	r.requireNowhere(password)
	r.requireNowhere("Ym90OnMzY3IzdC9wYXNzdzByZA")

	r.repo.Setup = `echo "$LOGIN" > ~/.netrc; echo "$LOGIN"; false`
	require.NotContains(t, r.expect(r.spec(domain.TurnScope, "true"), "setup-failed", "****").Detail, password)
	r.repo.Setup = `ln -s "$LOGIN" link`
	r.expect(r.spec(domain.TurnScope, "true"), "setup-failed", `"repo/link"`)
	r.requireNowhere(password)
	r.repo.SetupSecrets, r.repo.Setup = []domain.EnvName{"LOGIN", "USERNAME"}, "for n in $(seq 30); do echo import oauth2 > ~/$n; done"
	r.expect(r.spec(domain.TurnScope, "true"), "setup-failed", "[USERNAME], is no secret, move it to repos[].env")
	r.repo.SetupSecrets = []domain.EnvName{"UNSET"}
	r.expect(r.spec(domain.TurnScope, "true"), "setup-failed", "UNSET, which is not set")
}

func TestCheckRepo(t *testing.T) {
	r := newRig(t, adder)
	check := func() error { return r.CheckRepo(t.Context(), r.spec("", "true")) }
	r.repo.Setup, r.repo.Test = "touch dep", "test -e dep"
	require.NoError(t, check())
	require.NoError(t, check())
	require.Equal(t, "git setup baseline-1 git setup baseline-1", r.steps())
	r.repo.Setup = "true"
	require.ErrorContains(t, check(), "fetch what they need in repos[].setup")
	r.repo.Setup = "false"
	require.ErrorContains(t, check(), "repos[].setup_secrets")

	r.repo.Env = map[domain.EnvName]string{"PATH": "$HOME"}
	require.ErrorContains(t, check(), "git does not start in the sandbox: install git")
	left, err := filepath.Glob(filepath.Join(r.state, "[cjst]*", "*"))
	require.NoError(t, err)
	require.Empty(t, left)
}
