package domain

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Profile is a validated profile with every default filled in. schema.cue defines
// each field, its default and its limits.
type Profile struct {
	Repos            []RepoProfile     `json:"repos"`
	Forge            Forge             `json:"forge"`
	Approval         ApprovalRules     `json:"approval"`
	Cadence          Cadence           `json:"cadence"`
	Caps             Caps              `json:"caps"`
	PrescopeGrounded bool              `json:"prescope_grounded"`
	AllowT3          bool              `json:"allow_t3"`
	Paused           bool              `json:"paused"`
	Ranker           Model             `json:"ranker"`
	Agent            Agent             `json:"agent"`
	Prices           map[ModelID]Price `json:"prices,omitempty"`
	Deadlines        Deadlines         `json:"deadlines"`
	Commit           Authorship        `json:"commit"`
	Sandbox          Sandbox           `json:"sandbox"`
	Runner           Runner            `json:"runner"`
	Notify           Notify            `json:"notify"`
	Deploy           *Deploy           `json:"deploy,omitempty"`
}

// Repo finds a repository's settings.
func (p *Profile) Repo(name Repo) (RepoProfile, bool) {
	for i := range p.Repos {
		if p.Repos[i].Name == name {
			return p.Repos[i], true
		}
	}
	return RepoProfile{}, false
}

// RepoNames lists the repositories in the profile's order.
func (p *Profile) RepoNames() []Repo {
	names := make([]Repo, len(p.Repos))
	for i := range p.Repos {
		names[i] = p.Repos[i].Name
	}
	return names
}

// ApprovalRepo is where the packs for a repository's issues are offered.
func (p *Profile) ApprovalRepo(of Repo) Repo {
	if p.Approval.Repo != "" {
		return p.Approval.Repo
	}
	return of
}

// ListedModels are the models whose prices are built in, in order.
func ListedModels() []ModelID { return slices.Sorted(maps.Keys(listPrices)) }

// RepoProfile is one repository's settings.
type RepoProfile struct {
	Name         Repo               `json:"name"`
	PushTo       Repo               `json:"push_to,omitempty"`
	Setup        string             `json:"setup,omitempty"`
	SetupSecrets []EnvName          `json:"setup_secrets,omitempty"`
	Env          map[EnvName]string `json:"env,omitempty"`
	Test         string             `json:"test,omitempty"`
	Image        string             `json:"image,omitempty"` // the toolchain image on Kubernetes
	CI           CIMode             `json:"ci"`
	Protect      []string           `json:"protect"`
	Labels       LabelRules         `json:"labels"`
}

// PushRepo is where fix branches go.
func (r RepoProfile) PushRepo() Repo {
	if r.PushTo != "" {
		return r.PushTo
	}
	return r.Name
}

// HoldsCI reports whether our commits carry the skip marker. A fork's CI has no secrets to lose.
func (r RepoProfile) HoldsCI() bool { return r.CI == CIHold && r.PushRepo() == r.Name }

// Recipe identifies everything but the commit that decides what setup leaves and whether test passes.
func (p *Profile) Recipe(r RepoProfile) Digest {
	return digestJSON(struct {
		Repo    RepoProfile
		Sandbox Sandbox
		Kind    RunnerKind
		Image   string
	}{RepoProfile{Setup: r.Setup, SetupSecrets: r.SetupSecrets, Env: r.Env, Test: r.Test, Image: r.Image}, p.Sandbox, p.Runner.Kind, p.Runner.Image})
}

// CIMode says whether a repository's CI may run on our commits before a person has read them.
type CIMode string

// CI modes.
const (
	CIHold CIMode = "hold"
	CIRun  CIMode = "run"
)

// Label is an issue label. Comparisons ignore letter case, as GitHub does.
type Label string

// LabelRules choose and order issues by label.
type LabelRules struct {
	Require  []Label       `json:"require,omitempty"`
	Skip     []Label       `json:"skip,omitempty"`
	Priority map[Label]int `json:"priority,omitempty"`
}

// Weigh reports whether an issue has every required label and no skipped one, and
// the highest priority among its labels (0 when none has one).
func (r LabelRules) Weigh(labels []Label) (priority int, wanted bool) {
	has := func(want Label) bool {
		return slices.ContainsFunc(labels, func(l Label) bool { return strings.EqualFold(string(l), string(want)) })
	}
	found := false
	for label, n := range r.Priority {
		if has(label) && (!found || n > priority) {
			priority, found = n, true
		}
	}
	lacks := func(l Label) bool { return !has(l) }
	return priority, !slices.ContainsFunc(r.Require, lacks) && !slices.ContainsFunc(r.Skip, has)
}

// Digest identifies the rules.
func (r LabelRules) Digest() Digest { return digestJSON(r) }

// Forge says how GitHub is reached.
type Forge struct {
	APIURL        string    `json:"api_url"`
	TokenEnv      EnvName   `json:"token_env"`
	App           *ForgeApp `json:"app,omitempty"`
	WriteInterval Duration  `json:"write_interval"` // the least time between two writes
}

// ForgeApp is a GitHub App installation; when set, it replaces the token.
type ForgeApp struct {
	ID             int64   `json:"id"`
	InstallationID int64   `json:"installation_id"`
	KeyEnv         EnvName `json:"key_env"`
}

// ApprovalRules say where packs are offered and who may approve them.
type ApprovalRules struct {
	Repo      Repo    `json:"repo,omitempty"`
	Approvers []Login `json:"approvers,omitempty"`
}

// Cadence is how often each source is polled.
type Cadence struct {
	Discovery Duration `json:"discovery"`
	Reviews   Duration `json:"reviews"`
	Config    Duration `json:"config"`
	Settle    Duration `json:"settle"`
	Sweep     Duration `json:"sweep"` // the full listing, for what `since` cannot show
}

// Caps are the limits on money and on work under way. Zero allows none.
type Caps struct {
	Daily            Money `json:"daily_usd"`
	RankDaily        Money `json:"rank_daily_usd"`
	Issue            Money `json:"issue_usd"`
	Ground           Money `json:"ground_usd"`
	Scope            Money `json:"scope_usd"`
	Run              Money `json:"run_usd"`
	ScopesPerDay     int   `json:"scopes_per_day"`
	ConcurrentRanks  int   `json:"concurrent_ranks"`
	ConcurrentRuns   int   `json:"concurrent_runs"`
	ConcurrentTurns  int   `json:"concurrent_turns"`
	AwaitingApproval int   `json:"awaiting_approval"`
	OpenPRs          int   `json:"open_prs"`
	RunIterations    int   `json:"run_iterations"`
	ReviewRounds     int   `json:"review_rounds"`
}

// Deadlines bound each kind of work.
type Deadlines struct {
	Rank   Duration `json:"rank"`
	Ground Duration `json:"ground"`
	Scope  Duration `json:"scope"`
	Run    Duration `json:"run"`
	Setup  Duration `json:"setup"`
	Judge  Duration `json:"judge"` // one execution of a judge or of repos[].test
	Stall  Duration `json:"stall"` // an agent with no output and no model traffic
}

// Authorship is who our commits are from.
type Authorship struct {
	Name    string `json:"name"`
	Email   string `json:"email"`
	SignOff bool   `json:"sign_off"`
}

// Sandbox widens the local sandbox.
type Sandbox struct {
	Mounts []string `json:"mounts,omitempty"` // host folders, visible read-only at the same path
}

// Notify names the variable that holds a Slack-compatible webhook URL.
type Notify struct {
	WebhookEnv EnvName `json:"webhook_env,omitempty"`
}

// digestJSON hashes plain data, which always encodes.
func digestJSON[T any](v T) Digest { return DigestOf(mustJSON(v)) }

func mustJSON[T any](v T) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}
