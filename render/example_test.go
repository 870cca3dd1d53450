package render_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
	"github.com/crucible-dev/crucible/render"
)

const example = "../examples/gitops"

func exampleProfile(t *testing.T) *domain.Profile {
	config, err := profile.Load(os.DirFS(example), "default", testenv.Env(t))
	require.NoError(t, err)
	return config.Profile
}

func TestTheExampleIsRenderedFromItsProfile(t *testing.T) {
	files, err := render.Controller("default", exampleProfile(t))
	require.NoError(t, err)
	dir := filepath.Join(example, "rendered", "default")
	for name, want := range files {
		if *update {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), want, 0o644))
		}
		got, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, string(want), string(got), "run go test ./render -update")
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, len(files))
}

// custom is an object of Flux or Argo CD. Spec lists the fields that the example may use, so that a typo fails.
type custom[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Spec     Spec
}

func decode[Spec any](t *testing.T, file string, document int, apiVersion, kind string) (object custom[Spec]) {
	data, err := os.ReadFile(filepath.Join(example, "sync", file))
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict([]byte(strings.Split(string(data), "\n---\n")[document]), &object))
	require.Equal(t, metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, object.TypeMeta)
	return object
}

func TestFluxAppliesTheRenderedFolder(t *testing.T) {
	source := decode[struct {
		Interval  metav1.Duration
		URL       string
		Ref       struct{ Branch string }
		SecretRef struct{ Name string }
	}](t, "flux.yaml", 0, "source.toolkit.fluxcd.io/v1", "GitRepository")
	sync := decode[struct {
		Interval, Timeout metav1.Duration
		SourceRef         struct{ Kind, Name string }
		Path              string
		Prune, Wait       bool
	}](t, "flux.yaml", 1, "kustomize.toolkit.fluxcd.io/v1", "Kustomization")

	require.Equal(t, exampleProfile(t).Deploy.ConfigURL, source.Spec.URL)
	require.Equal(t, []string{source.Kind, source.Metadata.Name, source.Metadata.Namespace},
		[]string{sync.Spec.SourceRef.Kind, sync.Spec.SourceRef.Name, sync.Metadata.Namespace})
	require.Positive(t, min(source.Spec.Interval.Duration, sync.Spec.Interval.Duration))
	require.True(t, sync.Spec.Prune)
	require.FileExists(t, filepath.Join(example, sync.Spec.Path, "kustomization.yaml"))
}

func TestArgoCDAppliesTheRenderedFolder(t *testing.T) {
	app := decode[struct {
		Project     string
		Source      struct{ RepoURL, TargetRevision, Path string }
		Destination struct{ Server, Namespace string }
		SyncPolicy  struct {
			Automated struct{ Prune, SelfHeal bool }
		}
	}](t, "argocd.yaml", 0, "argoproj.io/v1alpha1", "Application").Spec

	deploy := exampleProfile(t).Deploy
	require.NotEmpty(t, app.Project)
	require.Equal(t, deploy.ConfigURL, app.Source.RepoURL)
	require.Equal(t, deploy.Namespace, app.Destination.Namespace)
	require.FileExists(t, filepath.Join(example, app.Source.Path, "kustomization.yaml"))
}
