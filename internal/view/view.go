// Package view holds the queries that the command line, the pages and the JSON API share.
//
// Each query is written once, against one snapshot of the database. Asking a daemon instead
// only carries the same arguments and the same answer over HTTP.
package view

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/state"
)

// Query is a question with arguments A and an answer R. Both survive a trip through JSON.
type Query[A, R any] struct {
	name   string
	answer func(*snapshot, A) (R, error)
}

// The queries.
var (
	List     = Query[state.IssueFilter, Listing]{"ls", list}
	Show     = Query[ShowArgs, Story]{"show", show}
	Status   = Query[struct{}, Summary]{"status", status}
	Inbox    = Query[InboxArgs, Tray]{"inbox", inbox}
	Plan     = Query[PlanArgs, Prospect]{"plan", plan}
	Turns    = Query[struct{}, []LiveTurn]{"ps", liveTurns}
	Logs     = Query[LogArgs, Log]{"logs", logs}
	Events   = Query[EventArgs, EventPage]{"events", events}
	Report   = Query[ReportArgs, Accounts]{"report", report}
	Overview = Query[struct{}, Fleet]{"overview", overview}
)

// Endpoint is a Query as a server sees it.
type Endpoint interface {
	Name() string
	AnswerJSON(ctx context.Context, from Local, args []byte) ([]byte, error)
}

// Endpoints lists every query.
func Endpoints() []Endpoint {
	return []Endpoint{List, Show, Status, Inbox, Plan, Turns, Logs, Events, Report, Overview}
}

// Local answers from a database.
type Local struct {
	Store *state.Store
	// WorkingTree, if set, gives the profile for a database that has never had one in force.
	WorkingTree func(context.Context) (domain.Config, error)
	Now         func() time.Time
}

// ArgumentError is a question that cannot be answered as it was put.
type ArgumentError struct{ error }

func (e ArgumentError) Unwrap() error { return e.error }

func badArgument(format string, args ...any) error { return ArgumentError{fmt.Errorf(format, args...)} }

// Name is the query's command, and the last part of its URL.
func (q Query[A, R]) Name() string { return q.name }

// Answer answers from one snapshot of the database.
func (q Query[A, R]) Answer(ctx context.Context, from Local, args A) (R, error) {
	return state.Query(from.Store, func(r state.Reader) (R, error) {
		return q.answer(&snapshot{Reader: r, ctx: ctx, from: from, now: from.Now().UTC()}, args)
	})
}

// AnswerJSON is Answer for arguments and an answer in JSON. No arguments mean the defaults.
func (q Query[A, R]) AnswerJSON(ctx context.Context, from Local, body []byte) ([]byte, error) {
	var args A
	if len(body) > 0 {
		if err := json.Unmarshal(body, &args); err != nil {
			return nil, badArgument("read the arguments of %s: %w", q.name, err)
		}
	}
	answer, err := q.Answer(ctx, from, args)
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

// snapshot is one state of the database at one moment.
type snapshot struct {
	state.Reader
	ctx  context.Context
	from Local
	now  time.Time

	setting *setting
}

// setting is the profile that a query answers under.
type setting struct {
	*domain.Profile // empty, but never nil, when there is none
	State           ConfigState
}

// ConfigState is the profile in force, and what is wrong with the config repo.
type ConfigState struct {
	Profile  string          `json:"profile"`
	Revision domain.Revision `json:"revision"`
	// InForce is false until a controller has started, and the working tree stands in.
	InForce     bool            `json:"in_force"`
	Error       string          `json:"error"`
	Rejected    domain.Revision `json:"rejected,omitempty"`
	RenderError string          `json:"render_error,omitempty"`
	Overrides   []string        `json:"overrides"`
}

// profile reads the profile in force, once. A working tree that cannot stand in is news to
// report, not a failure to answer.
func (s *snapshot) profile() (*setting, error) {
	if s.setting != nil {
		return s.setting, nil
	}
	cfg, configErr := state.ConfigFact.Get(s.Reader)
	trouble, troubleErr := state.ConfigTroubleFact.Get(s.Reader)
	if err := errors.Join(configErr, troubleErr); err != nil {
		return nil, fmt.Errorf("read the profile in force: %w", err)
	}
	inForce := cfg.Profile != nil
	if !inForce && s.from.WorkingTree != nil {
		var invalid error
		if cfg, invalid = s.from.WorkingTree(s.ctx); invalid != nil {
			cfg.Profile, trouble.Error = nil, invalid.Error()
		}
	}
	if cfg.Profile == nil {
		cfg.Profile = &domain.Profile{}
	}
	s.setting = &setting{cfg.Profile, ConfigState{
		Profile: cfg.Name, Revision: cfg.Revision, InForce: inForce, Overrides: orEmpty(cfg.Overrides),
		Error: trouble.Error, Rejected: trouble.Rejected, RenderError: trouble.Render,
	}}
	return s.setting, nil
}

// orEmpty makes a list encode as [] rather than null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func mapped[A, B any](list []A, f func(A) B) []B {
	out := make([]B, len(list))
	for i, a := range list {
		out[i] = f(a)
	}
	return out
}
