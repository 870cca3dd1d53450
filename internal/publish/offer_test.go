package publish

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/pack"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func TestOfferIsOneDraftAgainstTheOrphanBranch(t *testing.T) {
	w := newWorld(t)
	o := sampleOffer(t, "scope-1-aa")
	o.Pack.Files = append([]domain.File{{Path: ".github/testdata.txt", Data: []byte("x")}}, o.Pack.Files...)
	var pull domain.Pull
	w.despiteFaults(func() (err error) {
		pull, err = w.Offer(t.Context(), w.profile, o)
		return err
	})

	require.Len(t, w.repo.Pulls(), 1)
	got := w.repo.Pulls()[0]
	require.True(t, got.Draft)
	require.Equal(t, packsBranch, got.Base)
	require.EqualValues(t, "crucible/pack/acme/widgets/1-scope-1-aa", pull.Branch)
	require.Equal(t, got.Head, pull.Head)
	require.Equal(t, w.hub.Thread(pull.Key).Row().CreatedAt.Unix(), pull.PushedAt.Unix())
	require.Equal(t, "README.md\npacks", w.git("ls-tree", "--name-only", string(pull.Head)))
	require.Equal(t, "2", w.git("rev-list", "--count", string(pull.Head)))
	require.Equal(t, "2", w.git("rev-list", "--count", "-F", "--grep=[skip ci]", string(pull.Head)))

	dir := t.TempDir()
	require.NoError(t, w.mirror.Checkout(t.Context(), widgets, pull.Head, dir))
	read, err := pack.Read(filepath.Join(dir, "packs/acme/widgets/1"))
	require.NoError(t, err)
	require.Equal(t, o.Pack.Digest(), read.Digest())
}

func TestOfferAgainGivesOurCommitWhateverHappenedSince(t *testing.T) {
	w := newWorld(t)
	o := sampleOffer(t, "scope-1-aa")
	pull := w.offer(o)

	require.NoError(t, w.repo.SetBranch(pull.Branch, w.repo.Branches()["main"], true))
	require.Equal(t, pull, w.offer(o))
	require.Equal(t, w.repo.Branches()["main"], w.repo.Branches()[pull.Branch])
	require.NoError(t, w.repo.SetBranch(pull.Branch, pull.Head, true))

	theirs := w.push(pull.Branch, fakehub.Files{"packs/acme/widgets/1/pack.yaml": "tampered"})
	w.push(packsBranch, fakehub.Files{"other": "x"})
	w.profile.Commit.Name = "Renamed"
	w.restart()
	require.Equal(t, pull, w.offer(o))
	require.Equal(t, theirs, w.repo.Branches()[pull.Branch])

	require.NoError(t, w.hub.Thread(pull.Key).Merge(fakehub.Maintainer))
	require.NoError(t, w.repo.SetBranch(pull.Branch, "", false))
	w.restart()
	require.Equal(t, pull, w.offer(o))
	require.NotContains(t, w.repo.Branches(), pull.Branch)
	require.Len(t, w.repo.Pulls(), 1)
}

func TestOfferLeavesAForeignBranchAlone(t *testing.T) {
	w := newWorld(t)
	o := sampleOffer(t, "scope-1-aa")
	theirs := w.push(lineageOf(o).packBranch(), nil)
	_, err := w.Offer(t.Context(), w.profile, o)
	require.ErrorIs(t, err, domain.ErrMoved)
	require.Equal(t, theirs, w.repo.Branches()[lineageOf(o).packBranch()])
	require.Empty(t, w.repo.Pulls())
}

func TestARevisionReplacesTheMergedPack(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, w.hub.Thread(w.offer(sampleOffer(t, "scope-1-aa", "old.txt")).Key).Merge(fakehub.Maintainer))
	require.False(t, w.issue.Row().Closed)

	second := w.offer(sampleOffer(t, "scope-2-aa"))
	require.Equal(t, "M\tpacks/acme/widgets/1.json\nD\tpacks/acme/widgets/1/files/old.txt", w.git("diff", "--name-status", string(packsBranch)+"..."+string(second.Head)))
	require.NoError(t, w.hub.Thread(second.Key).Merge(fakehub.Maintainer))
}

func TestOfferLosesTheRaceForTheOrphanBranch(t *testing.T) {
	w := newWorld(t)
	first, other := sampleOffer(t, "scope-1-aa"), sampleOffer(t, "scope-2-aa")
	other.Key.Number, other.At = 9, other.At.AddDate(0, 0, 1)
	rival := w.Publisher
	w.restart()
	raced := make(chan error, 1)
	w.hub.Inject(fakehub.Fault{Method: http.MethodPost, Path: "git-receive-pack", Before: func() {
		_, err := rival.Offer(t.Context(), w.profile, other)
		raced <- err
	}})
	pull := w.offer(first)
	require.NoError(t, <-raced)
	require.Len(t, w.repo.Pulls(), 2)
	require.EqualValues(t, w.repo.Branches()[packsBranch], w.git("rev-parse", string(pull.Head)+"^"))
}

func TestEveryRepositoryNameMakesABranch(t *testing.T) {
	for _, repo := range []domain.Repo{"acme/.github", "acme/a..b", "acme/x.lock", "acme/next.js", "acme/end."} {
		l := lineage{domain.Key{Repo: repo, Number: 12}, "scope-3-aa"}
		testenv.Git(t, t.TempDir(), "check-ref-format", "refs/heads/"+string(l.packBranch()))
		got, ok := parseBranch(repo, packPrefix(repo), l.packBranch())
		require.True(t, ok)
		require.Equal(t, l, got)
	}
}
