// Package render turns a profile into the controller's Kubernetes manifests.
//
// The bytes depend on the profile's name and its deploy section alone. Caps, cadence and
// repositories reach the controller through its config repo, so changing them restarts nothing.
package render

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

const (
	mark              = "# Rendered by Crucible"
	header            = mark + " from the profile's deploy section. Edit that, not this file.\n"
	kustomizationFile = "kustomization.yaml"
	namespaceFile     = "namespace.yaml"
)

// Controller returns the files of rendered/NAME/, by file name. name is the profile's.
func Controller(name string, p *domain.Profile) (map[string][]byte, error) {
	if p.Deploy == nil {
		return nil, fmt.Errorf("profile %q has no deploy section: add `deploy: {image: IMAGE, config_url: URL}` to it", name)
	}
	files, err := controller{name, *p.Deploy}.files()
	if err != nil {
		return nil, fmt.Errorf("render profile %q: %w", name, err)
	}
	return files, nil
}

// Stream joins the objects into one YAML stream that `kubectl apply -f -` accepts: the
// Namespace first, and no kustomization.
func Stream(files map[string][]byte) []byte {
	stream := slices.Clone(files[namespaceFile])
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name != namespaceFile && name != kustomizationFile {
			stream = append(append(stream, "---\n"...), files[name]...)
		}
	}
	return stream
}

// IsOurs reports whether a file was rendered, by this version or another, and so may be replaced or removed.
func IsOurs(file []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(file, []byte("\ufeff")), []byte(mark))
}

// controller is all that the manifests are made from.
type controller struct {
	profile string
	domain.Deploy
}

func (c controller) files() (map[string][]byte, error) {
	if credentialInURL.MatchString(c.ConfigURL) {
		return nil, errors.New("deploy.config_url holds a credential, which would be committed: take it out of the URL and put it in the Secret")
	}
	deployment, err := c.deployment()
	if err != nil {
		return nil, err
	}
	claim, err := c.claim()
	if err != nil {
		return nil, err
	}
	objects := map[string]manifest{
		namespaceFile:                   encode(c.namespace()),
		"deployment.yaml":               encode(deployment),
		"persistentvolumeclaim.yaml":    encode(claim),
		"service.yaml":                  encode(c.service()),
		"serviceaccount.yaml":           encode(c.serviceAccount()),
		"role.yaml":                     encode(c.role()),
		"rolebinding.yaml":              encode(c.roleBinding()),
		"networkpolicy-controller.yaml": encode(c.controllerPolicy()),
		"networkpolicy-setup.yaml":      encode(c.setupPolicy()),
		"networkpolicy-turns.yaml":      encode(c.turnsPolicy()),
	}
	objects[kustomizationFile] = encode(kustomization{
		TypeMeta:  kind("kustomize.config.k8s.io/v1beta1", "Kustomization"),
		Resources: slices.Sorted(maps.Keys(objects)),
	})
	files := map[string][]byte{}
	for name, m := range objects {
		if m.err != nil {
			return nil, fmt.Errorf("encode %s: %w", name, m.err)
		}
		files[name] = append([]byte(header), m.yaml...)
	}
	return files, nil
}

// credentialInURL allows SSH's user name; over HTTP a lone user name is how tokens are often written.
var credentialInURL = regexp.MustCompile(`(?i)^\s*(https?://[^/]*@|[a-z+]+://[^/]*:[^/]*@)`)

type manifest struct {
	yaml []byte
	err  error
}

func encode[T any](v T) manifest {
	b, err := yaml.Marshal(v)
	return manifest{b, err}
}

type kustomization struct {
	metav1.TypeMeta `json:",inline"`
	Resources       []string `json:"resources"`
}

// object is a Kubernetes object without the empty status that its own type would write.
type object[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            Spec              `json:"spec,omitzero"`
}

func kind(apiVersion, name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: name}
}

func (c controller) name() string { return workload.Name(c.profile) }

func (c controller) meta(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: c.name() + suffix, Namespace: c.Namespace, Labels: workload.Labels(c.profile, workload.Controller)}
}
