package view

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// ShowArgs name an issue.
type ShowArgs struct {
	Key string `json:"key"` // as a user writes it
}

// Story is all that is known of one issue.
type Story struct {
	Row
	Waiting  *Standing            `json:"waiting"` // null once it is done
	Author   domain.Login         `json:"author"`
	Labels   []domain.Label       `json:"labels"`
	Ranked   *reconcile.Judgement `json:"ranked"`
	Grounded *reconcile.Judgement `json:"grounded"`
	Pack     *Pack                `json:"pack"`
	Fix      *reconcile.Fix       `json:"fix"`
	// Patches are the pull request's commits, and then a candidate that is not on it.
	Patches []Patch       `json:"patches"`
	Turns   []state.Turn  `json:"turns"`
	Events  []state.Event `json:"events"`
	// Revision is that of the profile under which it was last decided.
	Revision domain.Revision `json:"revision"`
}

// Pack is an issue's judge, or the last one that was given up.
type Pack struct {
	*reconcile.Pack
	Shelved   bool         `json:"shelved"`
	Judge     domain.Judge `json:"judge"`
	Files     []File       `json:"files"` // pack.yaml, then files/
	GoodPatch string       `json:"good_patch"`
}

// File is a file of a pack. One that is not text has only its size.
type File struct {
	Path string `json:"path"`
	Size int    `json:"size"`
	Text string `json:"text"`
}

// Patch is a change that a run made.
type Patch struct {
	State PatchState `json:"state"`
	Diff  string     `json:"diff"`
}

// PatchState is how far a Patch has come.
type PatchState string

// Patch states.
const (
	PatchPublished PatchState = "published"
	PatchCandidate PatchState = "candidate"
	PatchRejected  PatchState = "rejected"
)

func show(s *snapshot, args ShowArgs) (Story, error) {
	is, err := s.issue(args.Key)
	if err != nil {
		return Story{}, err
	}
	p, err := s.profile()
	if err != nil {
		return Story{}, err
	}
	waiting, waitErr := s.standing(is, p.Profile)
	pack, packErr := s.pack(is)
	patches, patchErr := s.patches(is)
	turns, turnsErr := s.Turns(is.Key)
	history, eventsErr := s.Events(state.EventFilter{Key: is.Key})
	story := Story{
		Row: rowOf(is), Waiting: waiting, Author: is.Upstream.Author, Labels: orEmpty(is.Upstream.Labels),
		Ranked: is.Ranked, Grounded: is.Grounded, Pack: pack, Fix: is.Fix, Patches: patches, Turns: turns, Events: history,
	}
	if len(history) > 0 {
		story.Revision = history[len(history)-1].Revision
	}
	return story, errors.Join(waitErr, packErr, patchErr, turnsErr, eventsErr)
}

func (s *snapshot) pack(is *reconcile.Issue) (*Pack, error) {
	record := cmp.Or(is.Pack, is.Shelved)
	if record == nil {
		return nil, nil
	}
	stored, err := s.Pack(is.Key, record.Digest)
	if err != nil {
		return nil, err
	}
	pack := &Pack{Pack: record, Shelved: is.Pack == nil, Judge: stored.Judge, GoodPatch: validText(stored.GoodPatch), Files: []File{fileOf("pack.yaml", stored.Source)}}
	for _, f := range stored.Files {
		pack.Files = append(pack.Files, fileOf("files/"+f.Path, f.Data))
	}
	return pack, nil
}

func fileOf(path string, data []byte) File {
	f := File{Path: path, Size: len(data)}
	if text := string(data); utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		f.Text = text
	}
	return f
}

// validText is what JSON would make of data, so that a daemon's answer equals a local one.
func validText(data []byte) string { return strings.ToValidUTF8(string(data), string(utf8.RuneError)) }

func (s *snapshot) patches(is *reconcile.Issue) (patches []Patch, err error) {
	patches = []Patch{}
	add := func(digest domain.Digest, how PatchState) {
		if digest != "" && err == nil {
			var data []byte
			data, err = s.Blob(is.Key, digest)
			patches = append(patches, Patch{how, validText(data)})
		}
	}
	if is.Fix != nil {
		for _, digest := range is.Fix.Patches {
			add(digest, PatchPublished)
		}
	}
	if c := is.Candidate; c != nil && c.Rejected {
		add(c.Patch, PatchRejected)
	} else if c != nil {
		add(c.Patch, PatchCandidate)
	}
	return patches, err
}
