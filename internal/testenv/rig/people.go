package rig

import (
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
)

// File has a stranger file n issues.
func (r *Rig) File(n int) {
	for range n {
		r.Repo.OpenIssue(fakehub.Stranger, "add subtracts", "add 2 3 gives -1")
	}
}

// Approve has the maintainer approve each pack that waits for a review, and counts our pull requests.
func (r *Rig) Approve() (packs, fixes int) {
	r.TB.Helper()
	for _, p := range r.Repo.Pulls() {
		if strings.HasPrefix(string(p.Branch), "crucible/"+string(Fix)+"/") {
			fixes++
		} else if packs++; len(p.Reviews) == 0 {
			_, err := r.Hub.Thread(p.Key).Review(fakehub.Maintainer, fakehub.Approve, "")
			require.NoError(r.TB, err)
		}
	}
	return packs, fixes
}

// CommitConfig commits the profile. From the first call on, the config folder is a git repository.
func (r *Rig) CommitConfig() domain.Revision {
	testenv.Git(r.TB, r.Dir, "init")
	testenv.Git(r.TB, r.Dir, "add", "profiles")
	testenv.Git(r.TB, r.Dir, "commit", "--message", "Change the profile")
	return domain.Revision(testenv.Git(r.TB, r.Dir, "rev-parse", "HEAD"))
}
