package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/location"
	"github.com/crucible-dev/crucible/internal/schema"
)

// checkRules adds the faults that no single value shows. A field that was refused is zero in p, and the
// document drops a second fault about it.
func checkRules(doc *schema.Document, p *domain.Profile) {
	checkRepos(doc, p)
	checkModel(doc, p, "ranker", p.Ranker)
	checkModel(doc, p, "agent", p.Agent.Model)
	checkAgent(doc, p.Agent)
	if err := location.CheckHTTP(p.Forge.APIURL); err != nil {
		doc.Fault("forge.api_url", "%v", err)
	}
	checkResources(doc, "runner.resources", p.Runner.Resources)
	if p.Deploy == nil {
		if p.Runner.Kind == domain.RunnerKubernetes && doc.Sound("deploy") {
			doc.Fault("runner.kind", "kubernetes needs a deploy section, with image and config_url")
		}
		return
	}
	checkResources(doc, "deploy.resources", p.Deploy.Resources)
	if repo, err := location.Parse(p.Deploy.ConfigURL); err != nil {
		doc.Fault("deploy.config_url", "%v", err)
	} else if repo.Scheme == "" || repo.Scheme == "file" {
		doc.Fault("deploy.config_url", "must be a URL that a pod can fetch, such as https://HOST/OWNER/REPO.git")
	}
}

func checkRepos(doc *schema.Document, p *domain.Profile) {
	first := map[domain.Repo]schema.Path{}
	for i, repo := range p.Repos {
		at := schema.Path("repos").Index(i)
		if earlier, twice := first[repo.Name]; twice && repo.Name != "" {
			doc.Fault(at.Field("name"), "%s is already listed on line %d: keep one", repo.Name, doc.Line(earlier))
		} else {
			first[repo.Name] = at
		}
		for j, name := range repo.SetupSecrets {
			if isCredential(p, name) {
				doc.Fault(at.Field("setup_secrets").Index(j), "%s is one of Crucible's own credentials, which no repository's code may see: give setup a variable of its own", name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(repo.Env)) {
			if schema.HoldsSecret(repo.Env[name]) {
				doc.Fault(at.Field("env").Field(string(name)), "looks like a secret, and agents can read env: name the variable in setup_secrets instead")
			}
		}
		for j, pattern := range repo.Protect {
			if !doublestar.ValidatePattern(pattern) {
				doc.Fault(at.Field("protect").Index(j), "%q has an unclosed bracket or brace", pattern)
			}
		}
		for _, label := range repo.Labels.Require {
			if _, wanted := (domain.LabelRules{Skip: repo.Labels.Skip}).Weigh([]domain.Label{label}); !wanted && label != "" {
				doc.Fault(at.Field("labels.skip"), "%q is required too, so no issue could be taken", label)
			}
		}
	}
}

// isCredential covers the usual names too: the profile beside this one may use them, in the same environment.
func isCredential(p *domain.Profile, name domain.EnvName) bool {
	own := []domain.EnvName{
		p.Forge.TokenEnv, p.Ranker.KeyEnv, p.Agent.KeyEnv, p.Notify.WebhookEnv,
		"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS",
	}
	if p.Forge.App != nil {
		own = append(own, p.Forge.App.KeyEnv)
	}
	return slices.Contains(own, name) || strings.HasPrefix(string(name), "CRUCIBLE_")
}

func checkModel(doc *schema.Document, p *domain.Profile, at schema.Path, m domain.Model) {
	if _, priced := p.Price(m); !priced && doc.Sound(schema.Path("prices").Field(string(m.Model))) {
		advice := fmt.Sprintf("add `prices: {%s: {input: N, output: N}}`, in USD per million tokens", m.Model)
		if near := schema.Nearest(string(m.Model), pricedModels(p)); near != "" {
			advice = "did you mean " + near + "? If not, " + advice
		}
		doc.Fault(at.Field("model"), "%s has no price, so no cap could hold: %s", m.Model, advice)
	}
	if err := location.CheckHTTP(m.BaseURL); m.BaseURL != "" && err != nil {
		doc.Fault(at.Field("base_url"), "%v", err)
	}
	switch m.Provider {
	case "":
	case domain.Vertex:
		if m.Region == "" {
			doc.Fault(at.Field("region"), "may not be empty: write global, or a region such as us-east5")
		}
	default:
		if m.Project != "" {
			doc.Fault(at.Field("project"), "is for the provider vertex only: remove it")
		}
		if m.Region != "" {
			doc.Fault(at.Field("region"), "is for the provider vertex only: remove it")
		}
		if m.KeyEnv == "" && doc.Sound(at.Field("base_url")) && (m.Provider != domain.OpenAI || m.BaseURL == "") {
			doc.Fault(at.Field("key_env"), "may be empty only for the provider openai with a base_url")
		}
	}
}

func pricedModels(p *domain.Profile) (names []string) {
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(p.Prices)), domain.ListedModels()) {
		names = append(names, string(id))
	}
	return names
}

func checkAgent(doc *schema.Document, a domain.Agent) {
	switch {
	case a.Kind == domain.AgentClaude && a.Provider == domain.OpenAI:
		doc.Fault("agent.provider", "the kind claude needs anthropic or vertex")
	case a.Kind == domain.AgentCodex && a.Provider != domain.OpenAI:
		doc.Fault("agent.provider", "the kind codex needs openai")
	}
	switch {
	case a.Kind == domain.AgentCommand && a.Command == "":
		doc.Fault("agent.command", "is required for the kind command")
	case a.Kind != domain.AgentCommand && a.Kind != "" && a.Command != "":
		doc.Fault("agent.command", "is for the kind command only: remove it, or change the kind")
	}
}

// checkResources refuses what the API server would, where the default limit could otherwise go unnoticed.
func checkResources(doc *schema.Document, at schema.Path, r domain.Resources) {
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request, requestErr := resource.ParseQuantity(r.Requests[name])
		limit, limitErr := resource.ParseQuantity(r.Limits[name])
		if requestErr == nil && limitErr == nil && request.Cmp(limit) > 0 {
			doc.Fault(at.Field("requests").Field(name), "%s is above its limit of %s: raise %s.limits.%s", r.Requests[name], r.Limits[name], at, name)
		}
	}
}
