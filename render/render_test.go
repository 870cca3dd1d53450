package render_test

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/render"
)

var update = flag.Bool("update", false, "rewrite testdata/full.yaml and the example's rendered folder")

func full() *domain.Profile {
	return &domain.Profile{Deploy: &domain.Deploy{
		Namespace: "loops", Image: "registry.example/crucible:1", ConfigURL: "https://git.example/config.git",
		Secret: "keys", Storage: "20Gi", StorageClass: "ssd",
		Resources:    domain.Resources{Requests: map[string]string{"cpu": "0.5", "memory": "256Mi"}, Limits: map[string]string{"memory": "1Gi"}},
		NodeSelector: map[string]string{"pool": "steady", "arm": "no"}, Tolerations: []domain.Toleration{{Key: "steady", Operator: "Exists"}},
		ImagePullSecrets: []string{"registry"}, ServiceAccountAnnotations: map[string]string{"iam.gke.io/gcp-service-account": "loop@example.com"},
	}}
}

func stream(t require.TestingT, name string, p *domain.Profile) string {
	files, err := render.Controller(name, p)
	require.NoError(t, err)
	return string(render.Stream(files))
}

func TestManifests(t *testing.T) {
	const golden = "testdata/full.yaml"
	if *update {
		require.NoError(t, os.WriteFile(golden, []byte(stream(t, "team", full())), 0o644))
	}
	want, err := os.ReadFile(golden)
	require.NoError(t, err)
	for range 20 {
		require.Equal(t, string(want), stream(t, "team", full()))
	}
}

func TestOnlyTheDeploySectionCounts(t *testing.T) {
	p := full()
	p.Caps.Daily, p.Cadence.Config, p.Paused, p.Deploy.Branch = domain.Dollar, 1, true, "rendered"
	p.Repos = []domain.RepoProfile{{Name: "acme/widgets", Image: "toolchain"}}
	p.Runner = domain.Runner{Kind: domain.RunnerKubernetes, Image: "agent", KueueQueue: "batch"}
	require.Equal(t, stream(t, "team", full()), stream(t, "team", p))
}

func TestANewImageChangesTheDeploymentAlone(t *testing.T) {
	p := full()
	before, err := render.Controller("team", p)
	require.NoError(t, err)
	p.Deploy.Image += ".1"
	after, err := render.Controller("team", p)
	require.NoError(t, err)
	for name := range before {
		require.Equal(t, name != "deployment.yaml", string(before[name]) == string(after[name]), name)
	}
}

func TestBadInput(t *testing.T) {
	for i, tc := range []struct {
		spoil func(*domain.Profile)
		want  string
	}{
		{func(p *domain.Profile) { p.Deploy = nil }, `profile "team" has no deploy section`},
		{func(p *domain.Profile) { p.Deploy.Storage = "10GB" }, `deploy.storage: "10GB" is not a Kubernetes quantity`},
		{func(p *domain.Profile) { p.Deploy.Resources.Requests["cpu"] = "-1" }, "deploy.resources.requests.cpu"},
		{func(p *domain.Profile) { p.Deploy.Resources.Requests["memory"] = "2Gi" }, "above its limit"},
		{func(p *domain.Profile) { p.Deploy.ConfigURL = "https://bot:made-up@git.example/c.git" }, "holds a credential"},
		{func(p *domain.Profile) { p.Deploy.ConfigURL = "https://bot:made-up%@git.example/c.git" }, "holds a credential"},
		{func(p *domain.Profile) { p.Deploy.ConfigURL = "https://made-up@git.example/c.git" }, "holds a credential"},
		{func(p *domain.Profile) { p.Deploy.ConfigURL = "ssh://git:made-up@git.example/c.git" }, "holds a credential"},
	} {
		p := full()
		tc.spoil(p)
		_, err := render.Controller("team", p)
		require.ErrorContains(t, err, tc.want, i)
		require.NotContains(t, err.Error(), "made-up")
	}
}

func TestConfigURLsReachTheControllerAsWritten(t *testing.T) {
	for url, want := range map[string]string{
		"ssh://git@git.example/c.git":     "ssh://git@git.example/c.git",
		"git@git.example:acme/c.git":      "git@git.example:acme/c.git",
		"https://git.example/a@b/$(HOME)": "https://git.example/a@b/$$(HOME)",
	} {
		p := full()
		p.Deploy.ConfigURL = url
		require.Contains(t, stream(t, "team", p), "value: "+want+"\n")
	}
}

func TestEveryProfileNameGivesValidNamesOfItsOwn(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	names := func(t *rapid.T, profile string) (found []string) {
		for _, document := range regexp.MustCompile(`(?m)^---\n`).Split(stream(t, profile, full()), -1)[1:] {
			var object struct{ Metadata struct{ Name string } }
			require.NoError(t, yaml.Unmarshal([]byte(document), &object))
			require.Empty(t, validation.IsDNS1035Label(object.Metadata.Name), object.Metadata.Name)
			found = append(found, object.Metadata.Name)
		}
		return found
	}
	rapid.Check(t, func(t *rapid.T) {
		profile := rapid.StringMatching(`[a-zA-Z0-9_. é-]{1,90}`).Draw(t, "profile")
		if lower := strings.ToLower(profile); lower != profile {
			require.NotEqual(t, names(t, lower), names(t, profile))
		}
		require.NotEqual(t, names(t, profile+"_"), names(t, profile))
	})
}
