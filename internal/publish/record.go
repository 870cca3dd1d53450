package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"testing/fstest"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/mirror"
	"github.com/crucible-dev/crucible/internal/pack"
)

// record is all of an offer but its pack. It lies beside the pack's folder, which so holds a pack
// and nothing else.
type record struct {
	Key    domain.Key       `json:"issue"`
	Name   domain.TurnName  `json:"name"`
	At     time.Time        `json:"offered_at"`
	Digest domain.Digest    `json:"digest"`
	Terms  domain.Terms     `json:"terms"`
	Text   domain.IssueText `json:"text"`
	Proof  domain.Proof     `json:"proof"`
}

// offerFiles lays an offer out in the approval repository.
func offerFiles(o domain.Offer) ([]domain.File, error) {
	rest, err := json.MarshalIndent(record{o.Key, o.Name, o.At.UTC(), o.Pack.Digest(), o.Terms, o.Text, o.Proof}, "", "  ")
	if err != nil {
		return nil, err
	}
	dir := packDir(o.Key)
	files := []domain.File{
		{Path: dir + recordSuffix, Data: append(rest, '\n')},
		{Path: dir + "/" + pack.ManifestFile, Data: o.Pack.Source},
		{Path: dir + "/" + pack.PatchFile, Data: o.Pack.GoodPatch},
	}
	for _, file := range o.Pack.Files {
		file.Path = dir + "/" + pack.FilesDir + "/" + file.Path
		files = append(files, file)
	}
	return files, nil
}

// errUnreadable says that a commit does not hold a sound offer. Trying again would not help.
var errUnreadable = errors.New("the offer cannot be read back")

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, mirror.ErrTooLarge) {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return err
}

func (p *Publisher) readRecord(ctx context.Context, repo domain.Repo, commit domain.Commit, key domain.Key) (r record, err error) {
	data, err := p.mirror.ReadFile(ctx, repo, commit, packDir(key)+recordSuffix)
	if err != nil {
		return r, unreadable(err)
	}
	if json.Unmarshal(data, &r) != nil || r.Key != key {
		return r, errUnreadable
	}
	return r, nil
}

// readOffer undoes offerFiles, and checks the pack against the digest that was recorded with it.
func (p *Publisher) readOffer(ctx context.Context, repo domain.Repo, commit domain.Commit, l lineage) (*domain.Offer, error) {
	r, err := p.readRecord(ctx, repo, commit, l.key)
	if err != nil {
		return nil, err
	}
	files, err := p.mirror.ReadDir(ctx, repo, commit, packDir(l.key))
	if err != nil {
		return nil, unreadable(err)
	}
	folder := fstest.MapFS{}
	for _, file := range files {
		folder[file.Path] = &fstest.MapFile{Data: file.Data, Mode: 0o644}
		if file.Executable {
			folder[file.Path].Mode = 0o755
		}
	}
	read, err := pack.ReadFS(folder)
	if err != nil || read.Digest() != r.Digest || r.Name != l.name {
		return nil, errUnreadable
	}
	return &domain.Offer{Key: r.Key, Name: r.Name, At: r.At, Pack: read, Text: r.Text, Proof: r.Proof, Terms: r.Terms}, nil
}
