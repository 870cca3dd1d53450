package gitstate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/location"
)

// remote is a repository elsewhere. Nothing of it is kept but snapshots: a branch that has moved is fetched
// afresh, shallow and into memory. So a force-push is no special case, and a kill leaves nothing to repair.
type remote struct {
	where  location.Repo
	layout layout
	opts   Options

	snapshots sync.Map // by branch
}

func (r *remote) head(ctx context.Context) (*snapshot, error) {
	refs, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	name, hint := plumbing.HEAD, "its default branch: push the profile, or name a branch with ?ref=BRANCH"
	if r.where.Branch != "" {
		name, hint = plumbing.NewBranchReferenceName(string(r.where.Branch)), fmt.Sprintf("the branch %s: push it, or correct ?ref=", r.where.Branch)
	}
	tip, err := storer.ResolveReference(refs, name)
	if err != nil || !tip.Name().IsBranch() {
		return nil, fmt.Errorf("%s has no commit on %s (%w)", r.where.Base, hint, errNoCommit)
	}
	return r.read(ctx, tip)
}

// target is the branch that takes a profile's manifests.
func target(head *snapshot, p *domain.Profile) plumbing.ReferenceName {
	if p == nil || p.Deploy == nil || p.Deploy.Branch == "" {
		return head.branch
	}
	return plumbing.NewBranchReferenceName(string(p.Deploy.Branch))
}

func (r *remote) base(ctx context.Context, head *snapshot, p *domain.Profile) (*snapshot, error) {
	branch := target(head, p)
	if branch == head.branch {
		return head, nil
	}
	refs, err := r.list(ctx)
	if err != nil {
		return nil, err
	}
	if refs[branch] == nil {
		// The branch is to be made, even if head has the same manifests: something syncs from it.
		return &snapshot{branch: head.branch, commit: head.commit, rendered: map[string][]byte{}}, nil
	}
	return r.read(ctx, refs[branch])
}

func (r *remote) advance(ctx context.Context, head, base *snapshot, cfg domain.Config, files map[string][]byte) (domain.Commit, error) {
	store, tip, err := r.fetch(ctx, base.branch, 1)
	if err != nil {
		return "", err
	} else if tip.Hash() != base.commit {
		return "", domain.ErrMoved
	}
	commit, err := r.layout.commit(store, base.commit, cfg, files)
	if err != nil {
		return "", fmt.Errorf("commit manifests: %w", err)
	}
	branch := target(base, cfg.Profile)
	_, pushErr := call(ctx, r, func(ctx context.Context, auth transport.AuthMethod) (struct{}, error) {
		return struct{}{}, r.in(store).PushContext(ctx, &git.PushOptions{
			Auth:     auth,
			RefSpecs: []config.RefSpec{refSpec(commit.String(), branch)},
			// Without this, a push onto a branch that someone has just rewound would be a fast-forward,
			// and would bring back the commits that they dropped.
			RequireRemoteRefs: []config.RefSpec{refSpec(base.commit.String(), base.branch), refSpec(head.commit.String(), head.branch)},
		})
	})
	if pushErr == nil {
		return domain.Commit(commit.String()), nil
	}
	// Servers word a lost race in many ways. The refs say what happened.
	switch refs, err := r.list(ctx); {
	case err != nil:
		return "", err
	case isAt(refs[branch], commit):
		return domain.Commit(commit.String()), nil
	case !isAt(refs[head.branch], head.commit) || !isAt(refs[base.branch], base.commit) || branch != base.branch && refs[branch] != nil:
		return "", domain.ErrMoved
	}
	return "", fmt.Errorf("push to %s of %s: %w; give the credential write access, or name a branch that it may push to in deploy.branch", branch.Short(), r.where.Base, pushErr)
}

func isAt(ref *plumbing.Reference, commit plumbing.Hash) bool {
	return ref != nil && ref.Hash() == commit
}

func refSpec(from string, to plumbing.ReferenceName) config.RefSpec {
	return config.RefSpec(from + ":" + string(to))
}

func (r *remote) in(store *memory.Storage) *git.Remote {
	return git.NewRemote(store, &config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{r.where.Base}})
}

// list is the one request of a pass in which nothing has changed.
func (r *remote) list(ctx context.Context) (memory.ReferenceStorage, error) {
	refs, err := call(ctx, r, func(ctx context.Context, auth transport.AuthMethod) ([]*plumbing.Reference, error) {
		return r.in(memory.NewStorage()).ListContext(ctx, &git.ListOptions{Auth: auth})
	})
	if err != nil && !errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return nil, r.unreachable(err)
	}
	byName := memory.ReferenceStorage{}
	for _, ref := range refs {
		byName[ref.Name()] = ref
	}
	return byName, nil
}

// read fetches as much history as it takes to find the revision under our own commits.
func (r *remote) read(ctx context.Context, tip *plumbing.Reference) (*snapshot, error) {
	if known, ok := r.snapshots.Load(tip.Name()); ok && known.(*snapshot).commit == tip.Hash() {
		return known.(*snapshot), nil
	}
	const maxDepth = 1 << 12
	for depth := 4; ; depth *= 4 {
		store, fetched, err := r.fetch(ctx, tip.Name(), depth)
		if err != nil {
			return nil, err
		}
		s, err := r.layout.read(store, fetched)
		if err != nil {
			return nil, fmt.Errorf("read commit %.12s of %s: %w", fetched.Hash(), r.where.Base, err)
		}
		if !s.shallow || depth >= maxDepth {
			r.snapshots.Store(tip.Name(), s)
			return s, nil
		}
	}
}

func (r *remote) fetch(ctx context.Context, branch plumbing.ReferenceName, depth int) (*memory.Storage, *plumbing.Reference, error) {
	store := memory.NewStorage()
	tip, err := call(ctx, r, func(ctx context.Context, auth transport.AuthMethod) (*plumbing.Reference, error) {
		options := &git.FetchOptions{Auth: auth, RefSpecs: []config.RefSpec{refSpec(string(branch), branch)}, Depth: depth, Tags: git.NoTags}
		if err := r.in(store).FetchContext(ctx, options); err != nil {
			return nil, err
		}
		return store.Reference(branch)
	})
	if err != nil {
		return nil, nil, r.unreachable(err)
	}
	return store, tip, nil
}

func (r *remote) unreachable(err error) error {
	obstacle, advice := domain.Outage, ""
	if errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) || errors.Is(err, transport.ErrRepositoryNotFound) {
		obstacle, advice = domain.BadCredential, "; check the URL, and that the token in "+tokenVar+" may read the repository"
		if r.where.Scheme == "ssh" {
			advice = "; check the URL, and that the key in " + sshKeyVar + " may read the repository"
		}
	}
	return &domain.WaitError{Obstacle: obstacle, Err: fmt.Errorf("fetch %s: %w%s", r.where.Base, err, advice)}
}
