package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Tree is a git tree's full object name.
type Tree string

// Signature is who wrote or committed something, and when.
type Signature struct {
	Name, Email string
	When        time.Time
}

func (s Signature) env(role string) []string {
	return []string{
		"GIT_" + role + "_NAME=" + s.Name,
		"GIT_" + role + "_EMAIL=" + s.Email,
		fmt.Sprintf("GIT_%s_DATE=@%d +0000", role, max(0, s.When.Unix())),
	}
}

// Revision is what a commit holds.
type Revision struct {
	ID        domain.Commit // Commit ignores it
	Tree      Tree
	Parents   []domain.Commit
	Author    Signature
	Committer Signature
	Message   string
}

// Commit writes r into repo's mirror. The same Revision always gives the same commit.
func (m *Mirror) Commit(ctx context.Context, repo domain.Repo, r Revision) (domain.Commit, error) {
	return with(ctx, m, repo, r.Parents, func(s *store) (domain.Commit, error) { return s.commit(ctx, r) })
}

func (s *store) commit(ctx context.Context, r Revision) (domain.Commit, error) {
	args := []string{"commit-tree"}
	for _, parent := range r.Parents {
		args = append(args, "-p", string(parent))
	}
	id, err := s.git(append(args, "--", string(r.Tree))...).env(r.Author.env("AUTHOR")...).env(r.Committer.env("COMMITTER")...).input([]byte(r.Message)).line(ctx)
	if err != nil {
		return "", err
	}
	return domain.Commit(id), s.lease(domain.Commit(id))
}

// Show reads one commit.
func (m *Mirror) Show(ctx context.Context, repo domain.Repo, commit domain.Commit) (Revision, error) {
	return with(ctx, m, repo, []domain.Commit{commit}, func(s *store) (Revision, error) {
		log, err := s.log(ctx, "--max-count=1", string(commit))
		if err != nil {
			return Revision{}, err
		}
		return log[0], nil
	})
}

// Log lists the commits that head has and since lacks, parents first. An empty since lacks them all.
func (m *Mirror) Log(ctx context.Context, repo domain.Repo, since, head domain.Commit) ([]Revision, error) {
	needs, args := []domain.Commit{head}, []string{"--topo-order", "--reverse", string(head)}
	if since != "" {
		needs, args = append(needs, since), append(args, "^"+string(since))
	}
	return with(ctx, m, repo, needs, func(s *store) ([]Revision, error) { return s.log(ctx, args...) })
}

var logFields = []string{"%H", "%T", "%P", "%an", "%ae", "%at", "%cn", "%ce", "%ct", "%B"}

func (s *store) log(ctx context.Context, args ...string) ([]Revision, error) {
	out, err := s.git(append([]string{"log", "-z", "--format=" + strings.Join(logFields, "%x00")}, args...)...).run(ctx)
	if err != nil {
		return nil, err
	}
	signature := func(f []string) Signature {
		seconds, _ := strconv.ParseInt(f[2], 10, 64) // git prints nothing for a malformed date
		return Signature{f[0], f[1], time.Unix(seconds, 0).UTC()}
	}
	var log []Revision
	for f := range slices.Chunk(records(out), len(logFields)) {
		if len(f) < len(logFields) {
			return nil, errors.New("git log: a commit is malformed")
		}
		r := Revision{ID: domain.Commit(f[0]), Tree: Tree(f[1]), Author: signature(f[3:]), Committer: signature(f[6:]), Message: f[9]}
		for parent := range strings.FieldsSeq(f[2]) {
			r.Parents = append(r.Parents, domain.Commit(parent))
		}
		log = append(log, r)
	}
	return log, nil
}
