package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
)

// weather is what is wrong with the world. The numbers are chances in a hundred.
type weather struct {
	slow, lostReplies, badGateways int
	cutStreams, garbage            int // from the provider
	mischief                       int // a turn goes wrong by its own fault

	hubDown, runnerDown, configDown, diskFull bool
	providerStatus                            int
	red                                       domain.Commit // the tests fail there
}

var errReset = errors.New("connection reset")

func (p *process) callHub(r *http.Request) (*http.Response, error) {
	w, label := p.w, r.Method+" "+r.URL.RequestURI()
	w.lock(func() {
		w.forbid(!p.dead && time.Now().Before(p.silentUntil), rests, "%s was sent before the rate limit's reset", label)
		w.forbid(strings.Contains(r.URL.Path, "/merge"), approved, "we tried to merge: %s", label)
	})
	return outside(r.Context(), p, label, func(luck *rand.Rand) (*http.Response, error) {
		if w.weather.hubDown {
			return nil, errReset
		}
		if chance(luck, w.weather.badGateways) {
			return (&httptest.ResponseRecorder{Code: http.StatusBadGateway}).Result(), nil
		}
		res, err := w.hub.RoundTrip(r)
		lostReplies := w.weather.lostReplies
		if r.Method != http.MethodGet {
			lostReplies *= 8 // these are the ones that can do harm
			w.lock(func() { w.note("%s", label) })
		}
		if err == nil && chance(luck, lostReplies) {
			res.Body.Close()
			return nil, errReset
		}
		return res, err
	})
}

// gitFault is what stands in git's way.
func (w *world) gitFault() error {
	if w.weather.hubDown {
		return &domain.WaitError{Obstacle: domain.Outage, Err: errReset}
	}
	return nil
}

// The provider's mood travels to the stand-in's script in these headers.
const statusHeader, faultHeader = "X-Status", "X-Fault"

func (p *process) callModel(r *http.Request) (*http.Response, error) {
	if p.dead {
		return nil, errKilled
	}
	w := p.w
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	var c *call
	w.lock(func() { c = w.beginCall(p, body) })
	return outside(r.Context(), p, "model "+string(c.turn.name), func(luck *rand.Rand) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Set(statusHeader, strconv.Itoa(w.weather.providerStatus))
		garbage := false
		if chance(luck, w.weather.cutStreams) {
			r.Header.Set(faultHeader, pick(luck, "cut", "no usage"))
		} else if garbage = chance(luck, w.weather.garbage); garbage {
			r.Header.Set(faultHeader, "garbage")
		}
		before := w.model.Bill()
		res, err := w.model.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		w.lock(func() {
			if w.bill(c, w.model.Bill()-before); garbage {
				w.faults[c.turn.key]++
			}
		})
		// Reading it here leaves no goroutine behind if the controller dies first.
		defer res.Body.Close()
		whole, err := io.ReadAll(res.Body)
		return &http.Response{StatusCode: res.StatusCode, Header: res.Header, Body: &cutBody{bytes.NewReader(whole), err}}, nil
	})
}

// cutBody ends with its error, if it has one.
type cutBody struct {
	*bytes.Reader
	cut error
}

func (b *cutBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && b.cut != nil {
		err = b.cut
	}
	return n, err
}

func (*cutBody) Close() error { return nil }

// script gives an agent as many tokens as it asks for, and an issue the tier that its text names.
func script(r fakemodel.Request) fakemodel.Reply {
	fault := r.Header.Get(faultHeader)
	reply := fakemodel.Reply{Cut: fault == "cut", NoUsage: fault == "no usage"}
	if reply.Status, _ = strconv.Atoi(r.Header.Get(statusHeader)); reply.Status != 0 {
		return reply
	}
	if _, err := fmt.Sscanf(r.User, agentPrompt, new(string), &reply.OutputTokens); err != nil && fault != "garbage" {
		v := verdictOn(r.User, domain.TurnRank)
		reply.Text = fmt.Sprintf(`{"tier": %q, "confidence": %q, "rationale": "As it says."}`, v.Tier, v.Confidence)
	}
	return reply
}

func verdictOn(text string, by domain.TurnKind) *domain.Verdict {
	v := &domain.Verdict{Tier: domain.T0, Confidence: domain.High, Rationale: "As it says."}
	switch {
	case strings.Contains(text, "vague"):
		v.Tier = domain.TierN
	case strings.Contains(text, "GPU"):
		v.Tier = domain.T3
	case strings.Contains(text, "slow"):
		v.Tier, v.Confidence = domain.T1, domain.Low
	case strings.Contains(text, "ancient") && by == domain.TurnGround:
		v.Tier = domain.Stale
	}
	return v
}

// configModel is the config repo.
type configModel struct {
	pushes  int
	good    domain.Config // the newest valid revision
	invalid bool          // a newer one is not
}

var errBadConfig = errors.New("the profile cannot be used")

// push commits a change to the profile. No watcher is told.
func (w *world) push(edit func(*domain.Profile)) {
	p := *usualProfile
	if w.config.good.Profile != nil {
		p = *w.config.good.Profile
	}
	p.Repos = slices.Clone(p.Repos)
	edit(&p)
	w.config.pushes++
	w.config.good, w.config.invalid = domain.Config{Name: "default", Revision: w.config.revision(), Profile: &p}, false
	w.note("PUSH %s: %v paused=%t %+v", w.config.revision(), p.RepoNames(), p.Paused, p.Caps)
}

func (c configModel) revision() domain.Revision { return domain.Revision(fmt.Sprint("r", c.pushes)) }

type configRepo struct{ p *process }

func (r configRepo) Current(ctx context.Context) (domain.Config, error) {
	w := r.p.w
	return outside(ctx, r.p, "config", func(*rand.Rand) (domain.Config, error) {
		switch {
		case w.weather.configDown:
			return domain.Config{Name: "default"}, errBadConfig
		case w.config.invalid:
			return domain.Config{Name: "default", Revision: w.config.revision()}, errBadConfig
		}
		return w.config.good, nil
	})
}

func (configRepo) Announce(context.Context, domain.Revision, error) error { return nil }

func (configRepo) CommitBack(context.Context, domain.Config) (domain.Commit, error) { return "", nil }
