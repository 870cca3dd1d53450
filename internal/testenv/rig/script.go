package rig

import (
	_ "embed" // for the script
	"regexp"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

//go:embed script.txtar
var scriptFile []byte

// Script is the model's part: see script.txtar. It expects the demo's agent.
type Script struct {
	files map[string]string

	mu    sync.Mutex
	gates map[domain.TurnKind]chan struct{}
	asked map[domain.TurnKind]int
	edit  func(domain.TurnKind, *fakemodel.Reply)
	amend func(fakemodel.Request, *fakemodel.Reply)
}

// NewScript returns the script with nothing held back.
func NewScript() *Script {
	s := &Script{files: map[string]string{}, gates: map[domain.TurnKind]chan struct{}{}, asked: map[domain.TurnKind]int{}}
	for _, f := range txtar.Parse(scriptFile).Files {
		s.files[f.Name] = string(f.Data)
	}
	return s
}

// Project is the repository that the script is about.
func (s *Script) Project() fakehub.Files { return demo.Project(s.files) }

// Hold keeps the model from answering turns of a kind until Release.
func (s *Script) Hold(kind domain.TurnKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gates[kind] = make(chan struct{})
}

// Release undoes Hold.
func (s *Script) Release(kind domain.TurnKind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.gates[kind])
	delete(s.gates, kind)
}

// Asked counts the calls of a kind of turn that have arrived, answered or not.
func (s *Script) Asked(kind domain.TurnKind) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[kind]
}

// Edit has every later reply pass through edit, to delay, cut or refuse it. nil ends that.
func (s *Script) Edit(edit func(domain.TurnKind, *fakemodel.Reply)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edit = edit
}

// Amend is Edit for a test that must see the request. Parallel calls run amend concurrently, and it may block.
func (s *Script) Amend(amend func(fakemodel.Request, *fakemodel.Reply)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.amend = amend
}

var behaviour = regexp.MustCompile(`behave=(\w+)`)

// Reply implements fakemodel.Script.
func (s *Script) Reply(r fakemodel.Request) fakemodel.Reply {
	kind, file, reply := domain.TurnRank, "rank.json", fakemodel.Reply{}
	if turn, _, isAgent := demo.Caller(r); isAgent {
		kind, file, reply.OutputTokens = turn, string(turn)+".sh", 10_000
	}
	reply.Text = s.files["default/"+file]
	if found := behaviour.FindAllStringSubmatch(r.User, -1); found != nil {
		if text, own := s.files[strings.ToLower(found[len(found)-1][1])+"/"+file]; own {
			reply.Text = text
		}
	}
	s.mu.Lock()
	s.asked[kind]++
	gate, amend := s.gates[kind], s.amend
	if s.edit != nil {
		s.edit(kind, &reply)
	}
	s.mu.Unlock()
	if amend != nil {
		amend(r, &reply)
	}
	if gate != nil {
		select {
		case <-gate:
		case <-r.Gone:
		}
	}
	return reply
}
