package rank

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
)

const (
	maxRationale = 1_000
	// maxAnswer is several times what the output limit allows; it bounds the search below.
	maxAnswer = 32 << 10
)

// parseVerdict finds the verdict in a model's text. Two that disagree are no verdict: one may be
// quoted from the issue, and nothing says which.
func parseVerdict(answer string) (domain.Verdict, error) {
	rest := inert.Tail(answer, maxAnswer)
	var found domain.Verdict
	for {
		brace := strings.IndexByte(rest, '{')
		if brace < 0 {
			break
		}
		var said struct{ Tier, Confidence, Rationale json.RawMessage }
		decoder := json.NewDecoder(strings.NewReader(rest[brace:]))
		if decoder.Decode(&said) != nil || said.Tier == nil {
			rest = rest[brace+1:]
			continue
		}
		rest = rest[brace+int(decoder.InputOffset()):]
		if strings.Contains(rest, "</think>") {
			continue // local models put their reasoning in the text, drafts and all
		}
		verdict, err := newVerdict(text(said.Tier), text(said.Confidence), text(said.Rationale))
		if err != nil {
			return domain.Verdict{}, err
		}
		if found.Tier != "" && found.Tier != verdict.Tier {
			return domain.Verdict{}, fmt.Errorf("the model answered both %s and %s", found.Tier, verdict.Tier)
		}
		found = verdict
	}
	if found.Tier == "" || strings.HasPrefix(strings.TrimSpace(answer), "<think>") && !strings.Contains(answer, "</think>") {
		return domain.Verdict{}, fmt.Errorf(`the model's answer holds no {"tier", "confidence", "rationale"} object: %q`, inert.Head(answer, 200))
	}
	return found, nil
}

// text is a JSON string's value, and empty for anything else.
func text(raw json.RawMessage) (s string) {
	_ = json.Unmarshal(raw, &s)
	return s
}

func newVerdict(tierName, confidence, rationale string) (domain.Verdict, error) {
	tier, ok := domain.ParseTier(tierName)
	if !ok || tier == domain.Stale {
		return domain.Verdict{}, fmt.Errorf("the model answered tier %q, which is none of T0, T1, T2, T3 and N", inert.Head(tierName, 40))
	}
	v := domain.Verdict{
		Tier:       tier,
		Confidence: domain.Confidence(strings.ToLower(strings.TrimSpace(confidence))),
		Rationale:  inert.Head(inert.Line(rationale), maxRationale),
	}
	if v.Rationale == "" {
		return domain.Verdict{}, errors.New("the model's verdict has no rationale")
	}
	if v.Confidence != domain.High && v.Confidence != domain.Medium {
		v.Confidence = domain.Low // which sends the issue to be grounded
	}
	return v, nil
}
