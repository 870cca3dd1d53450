package publish

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/mirror"
)

// No other text in a message can pass for these: it has all been defused.
const (
	skipMarker  = "[skip ci]"
	ourTrailer  = "\n\nGenerated-by: Crucible\n"
	packTrailer = "Crucible-Pack: "
)

// draft is a commit that is yet to be given a parent.
type draft struct {
	subject, body string // anyone's text
	pack          domain.TurnName
	holdCI        bool
	by            domain.Authorship
	at            time.Time
	// tree builds its files on a parent.
	tree func(parent domain.Commit) (mirror.Tree, error)
}

func (d draft) message() string {
	message := inert.Defuse(inert.Head(inert.Line(d.subject), 72))
	if body := strings.TrimSpace(inert.Head(inert.Text(d.body), 2000)); body != "" {
		// Git takes such a line for the start of a patch, and would not see the trailers after it.
		notAPatch := strings.NewReplacer("\n---", "\n ---", "\ndiff -", "\n diff -", "\nIndex: ", "\n Index: ")
		message += notAPatch.Replace("\n\n" + inert.Defuse(wordwrap.WrapString(body, 72)))
	}
	if d.holdCI {
		message += "\n\n" + skipMarker
	}
	message += ourTrailer
	if d.pack != "" {
		message += packTrailer + string(d.pack) + "\n"
	}
	if d.by.SignOff {
		message += "Signed-off-by: " + inert.Line(d.by.Name) + " <" + inert.Line(d.by.Email) + ">\n"
	}
	return message
}

// ours reports whether we made r and nobody has remade it. Amending and rebasing keep the message
// and the author, who may even be the same person as ours, but they stamp a new commit time.
func ours(r mirror.Revision) bool {
	return strings.Contains(r.Message, ourTrailer) && r.Author == r.Committer && len(r.Parents) == 1
}

// underPack reports whether r is ours, and was made for the named pack.
func underPack(r mirror.Revision, pack domain.TurnName) bool {
	return ours(r) && strings.Contains(r.Message, ourTrailer+packTrailer+string(pack)+"\n")
}

// commit writes d on parent, or as a root if parent is empty.
func (p *Publisher) commit(ctx context.Context, repo domain.Repo, d draft, parent domain.Commit) (domain.Commit, error) {
	tree, err := d.tree(parent)
	if err != nil {
		return "", err
	}
	by := mirror.Signature{Name: d.by.Name, Email: d.by.Email, When: d.at}
	revision := mirror.Revision{Tree: tree, Author: by, Committer: by, Message: d.message()}
	if parent != "" {
		revision.Parents = []domain.Commit{parent}
	}
	return p.mirror.Commit(ctx, repo, revision)
}

// earlier finds, above since and up to tip, the commit that an earlier try made of d; empty if none.
//
// It goes by content and not by name, because between two tries the parent may have moved
// or the profile have changed, and the same draft then makes another commit.
func (p *Publisher) earlier(ctx context.Context, repo domain.Repo, d draft, since, tip domain.Commit) (domain.Commit, error) {
	if tip == "" {
		return "", nil
	}
	log, err := p.mirror.Log(ctx, repo, since, tip)
	if err != nil {
		return "", err
	}
	for _, r := range slices.DeleteFunc(log, func(r mirror.Revision) bool { return !underPack(r, d.pack) }) {
		switch tree, err := d.tree(r.Parents[0]); {
		case err == nil && tree == r.Tree:
			return r.ID, nil
		case err != nil && !errors.Is(err, mirror.ErrPatch):
			return "", err
		}
	}
	return "", nil
}
