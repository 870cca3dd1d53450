// Package workload holds what the rendered manifests and the Kubernetes runner must agree on:
// names, labels, ports and the security settings of every pod.
package workload

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/crucible-dev/crucible/internal/domain"
)

// The controller's ports. Turn pods may reach GatewayPort alone.
const (
	StatusPort  = 8080
	GatewayPort = 8081
)

// The variables in which the rendered Deployment tells the controller which pod it is.
const (
	NamespaceEnv = "CRUCIBLE_POD_NAMESPACE"
	PodEnv       = "CRUCIBLE_POD_NAME"
)

// ControllerContainer is the name of the controller's container.
const ControllerContainer = "controller"

// Drain is how long a controller that is told to end lets open model calls finish. Its pod's grace period is longer.
const Drain = 45 * time.Second

// User is the user and group of every container, whatever its image says.
const User int64 = 65532

// Labels. app.kubernetes.io/instance is left alone: Argo CD may claim, and prune, whatever carries it.
const (
	ControllerLabel = "crucible/controller"
	RoleLabel       = "crucible/role"
)

// Role says what a pod does, and so which NetworkPolicy binds it.
type Role string

// Roles.
const (
	Controller Role = "controller"
	Setup      Role = "setup"
	Agent      Role = "agent"
	Judge      Role = "judge"
	Probe      Role = "probe"
)

// Selector matches the pods of one profile in one role.
func Selector(profile string, role Role) map[string]string {
	return map[string]string{ControllerLabel: Name(profile), RoleLabel: string(role)}
}

// Labels are Selector and the name that dashboards look for.
func Labels(profile string, role Role) map[string]string {
	labels := Selector(profile, role)
	labels["app.kubernetes.io/name"] = "crucible"
	return labels
}

// Name is the name of a profile's Deployment, Service and other objects.
func Name(profile string) string {
	if profile == "default" {
		return "crucible"
	}
	return DNSLabel("crucible-"+profile, 50)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// DNSLabel turns s into a DNS label of at most limit bytes. One that had to change ends
// in a digest of the original, so that two names never become one.
func DNSLabel(s string, limit int) string {
	label := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(s), "-"), "-")
	if label == s && len(s) <= limit {
		return s
	}
	digest := domain.DigestOf([]byte(s)).Short()
	return strings.TrimLeft(label[:min(len(label), limit-len(digest)-1)]+"-"+digest, "-")
}

// Literal keeps Kubernetes from expanding $(NAME) in a variable's value or an argument.
func Literal(s string) string { return strings.ReplaceAll(s, "$", "$$") }

// FieldVar is a variable that holds a field of the container's own pod.
func FieldVar(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

// PodSecurity and ContainerSecurity together meet the restricted Pod Security level.
func PodSecurity() *corev1.PodSecurityContext {
	return &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(User), RunAsGroup: new(User), FSGroup: new(User),
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// ContainerSecurity leaves a container no capability and nothing to write to but its volumes.
func ContainerSecurity() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// Scratch is a volume that lives as long as its pod.
func Scratch(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

// Quantity reads the value of a profile's field.
func Quantity(field, value string) (resource.Quantity, error) {
	q, err := resource.ParseQuantity(value)
	if err != nil || q.Sign() < 0 {
		return q, fmt.Errorf("%s: %q is not a Kubernetes quantity: write one such as 500m, 2 or 4Gi", field, value)
	}
	return q, nil
}

// Resources converts the requests and limits in a profile's field.
func Resources(field string, r domain.Resources) (out corev1.ResourceRequirements, err error) {
	if out.Requests, err = quantities(field+".requests", r.Requests); err != nil {
		return out, err
	}
	if out.Limits, err = quantities(field+".limits", r.Limits); err != nil {
		return out, err
	}
	for _, name := range slices.Sorted(maps.Keys(out.Limits)) {
		if request, limit := out.Requests[name], out.Limits[name]; request.Cmp(limit) > 0 {
			return out, fmt.Errorf("%s: the request for %s (%s) is above its limit (%s): raise the limit", field, name, &request, &limit)
		}
	}
	return out, nil
}

func quantities(field string, values map[string]string) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		q, err := Quantity(field+"."+name, values[name])
		if err != nil {
			return nil, err
		}
		list[corev1.ResourceName(name)] = q
	}
	return list, nil
}

// Tolerations converts a profile's tolerations.
func Tolerations(in []domain.Toleration) (out []corev1.Toleration) {
	for _, t := range in {
		out = append(out, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect),
		})
	}
	return out
}

// PullSecrets converts the names of image pull secrets.
func PullSecrets(names []string) (out []corev1.LocalObjectReference) {
	for _, name := range names {
		out = append(out, corev1.LocalObjectReference{Name: name})
	}
	return out
}
