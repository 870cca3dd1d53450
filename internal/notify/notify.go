// Package notify tells a Slack-compatible webhook when the loop needs a person.
//
// It follows the events table from a stored cursor, which moves only after a message has been
// accepted: a crash may repeat a message, and never loses one.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/state"
)

// cursorFact is the last event dealt with, or 0 while the profile names no webhook.
const cursorFact state.Fact[int64] = "notified"

const (
	// pause lets a burst of events share a message, and keeps to Slack's one a second.
	pause        = time.Second
	longestPause = 5 * time.Minute
	flushTries   = 3
)

// Follow delivers messages until ctx ends, and retries one that fails for as long as it is still news.
func Follow(ctx context.Context, store *state.Store, env domain.Env, log *slog.Logger) {
	n := &notifier{store: store, env: env, log: log}
	for ctx.Err() == nil {
		next := store.NextEvent()
		n.deliver(ctx, -1)
		select {
		case <-next:
			sleep(ctx, pause)
		case <-ctx.Done():
		}
	}
}

// Flush delivers what is due. What fails a few times is left for the next run.
func Flush(ctx context.Context, store *state.Store, env domain.Env, log *slog.Logger) {
	(&notifier{store: store, env: env, log: log}).deliver(ctx, flushTries)
}

type notifier struct {
	store  *state.Store
	env    domain.Env
	log    *slog.Logger
	warned domain.EnvName
}

// deliver catches up with the events. Negative tries are endless.
func (n *notifier) deliver(ctx context.Context, tries int) {
	for wait := pause; ctx.Err() == nil; {
		more, err := n.step(ctx)
		if err == nil && more {
			continue
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		n.log.Warn("cannot notify the webhook; the message is kept", "error", err)
		if tries--; tries == 0 {
			return
		}
		sleep(ctx, wait)
		wait = min(2*wait, longestPause)
	}
}

// step sends at most one message.
func (n *notifier) step(ctx context.Context) (more bool, err error) {
	b, err := state.Query(n.store, func(r state.Reader) (batch, error) { return nextBatch(r, time.Now()) })
	if err != nil {
		return false, err
	}
	hook := domain.Secret(strings.TrimSpace(n.env.Secret(b.variable).Reveal()))
	switch {
	case b.variable == "":
	case hook == "" && n.warned != b.variable:
		n.warned = b.variable
		n.log.Warn("nobody is notified: the variable that notify.webhook_env names is not set", "variable", b.variable)
	case hook != "" && len(b.notes) > 0:
		if err = post(ctx, hook, strings.Join(b.notes, "\n\n")); errors.Is(err, errMalformed) {
			n.log.Warn("a message is dropped", "error", err) // or it would hold up every later one
		} else if err != nil {
			return false, err
		}
	}
	if !b.worthSaving() {
		return false, nil
	}
	return b.more, n.store.Update(func(tx *state.Tx) error { return cursorFact.Set(tx, b.to) })
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
