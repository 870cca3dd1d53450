// Package fakemodel stands in for a model provider: a script decides each reply, and the
// stand-in keeps a bill of its own, against which the ledger can be checked.
package fakemodel

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

// API is a provider's wire format.
type API string

// APIs. Vertex speaks Messages.
const (
	Messages  API = "messages"
	Responses API = "responses"
	Chat      API = "chat"
)

// Request is what a script sees of a call.
type Request struct {
	API       API
	Vertex    bool
	Model     domain.ModelID
	System    string   // all system and developer text
	User      string   // all user text, without tool results
	Tools     []string // the names of the tools offered
	Results   []string // the output of each tool call so far; its length is the step of a scripted turn
	MaxTokens int64    // zero when the call sets no limit
	Stream    bool

	Path   string
	Header http.Header
	Body   []byte
	Gone   <-chan struct{} // closed when the caller hangs up, for a script that blocks
}

// Reply is a script's answer. The zero Reply is an empty text.
type Reply struct {
	Text  string
	Shell string // a command, sent as a call of whichever shell tool the request offers

	// OutputTokens is the output to bill; zero counts Text and Shell. Past MaxTokens, the reply
	// is billed at that limit and says that it was truncated.
	OutputTokens int64
	// Thinking adds so many tokens of sealed reasoning, which count as input when they are sent back.
	Thinking int64

	Delay time.Duration   // before the first byte
	Pause <-chan struct{} // a stream stops after its first event until this is closed

	Status     int    // an error status; nothing is billed
	ErrorBody  string // replaces the usual body of that error
	RetryAfter time.Duration

	Cut     bool // bill the whole reply, but drop the connection before its usage
	NoUsage bool // bill the whole reply, and report nothing
}

// Script decides a reply. Parallel calls run it concurrently.
type Script func(Request) Reply

// Call is a line of the log.
type Call struct {
	Request
	Status int
	Usage  domain.Usage
	Cost   domain.Money
}

// Options configure a Server.
type Options struct {
	// Key is the only API key accepted; empty accepts any or none. Vertex calls need GoogleToken.
	Key    domain.Secret
	Script Script
	// Prices adds to the built-in list. Any other model costs what claude-sonnet-5-5 does.
	Prices map[domain.ModelID]Rates
	// NoLog keeps the bill but not the calls, so that a benchmark's memory stays flat.
	NoLog bool
}

// Server is the stand-in: an http.Handler, and an http.RoundTripper for use without a socket.
type Server struct {
	opts Options

	mu     sync.Mutex
	calls  []Call
	count  int
	bill   domain.Money
	cached map[uint64]time.Time // when each prompt prefix leaves the cache
}

// New returns a stand-in with an empty bill.
func New(opts Options) *Server {
	if opts.Script == nil {
		opts.Script = func(Request) Reply { return Reply{Text: "ok"} }
	}
	return &Server{opts: opts, cached: map[uint64]time.Time{}}
}

// Bill is what the provider would charge for all calls so far. A call is billed as soon as its script returns.
func (s *Server) Bill() domain.Money {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bill
}

// Count is the number of model calls so far, failed ones included.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Calls is the log of those calls.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// record bills a call and returns its number.
func (s *Server) record(call Call) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	s.bill += call.Cost
	if !s.opts.NoLog {
		s.calls = append(s.calls, call)
	}
	return s.count
}
