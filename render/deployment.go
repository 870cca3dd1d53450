package render

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

const (
	volumeDir   = "/var/lib/crucible"
	homeDir     = "/home/crucible"
	claimSuffix = "-state"
)

// keep stops Flux and Argo CD from deleting an object: the ledger cannot be rebuilt.
func keep() map[string]string {
	return map[string]string{
		"kustomize.toolkit.fluxcd.io/prune": "disabled",
		"argocd.argoproj.io/sync-options":   "Prune=false,Delete=false",
	}
}

// namespace names no profile, so that profiles which share one render the same object.
func (c controller) namespace() object[corev1.NamespaceSpec] {
	return object[corev1.NamespaceSpec]{TypeMeta: kind("v1", "Namespace"), Metadata: metav1.ObjectMeta{
		Name: c.Namespace, Annotations: keep(),
		Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
}

func (c controller) claim() (object[corev1.PersistentVolumeClaimSpec], error) {
	size, err := workload.Quantity("deploy.storage", c.Storage)
	claim := object[corev1.PersistentVolumeClaimSpec]{kind("v1", "PersistentVolumeClaim"), c.meta(claimSuffix), corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
	}}
	claim.Metadata.Annotations = keep()
	if c.StorageClass != "" {
		claim.Spec.StorageClassName = &c.StorageClass
	}
	return claim, err
}

func (c controller) deployment() (object[appsv1.DeploymentSpec], error) {
	container, err := c.container()
	state := corev1.Volume{Name: "state", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: c.name() + claimSuffix},
	}}
	return object[appsv1.DeploymentSpec]{kind("apps/v1", "Deployment"), c.meta(""), appsv1.DeploymentSpec{
		// Two pods must never share the database.
		Replicas: new(int32(1)),
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Selector: &metav1.LabelSelector{MatchLabels: workload.Selector(c.profile, workload.Controller)},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: workload.Labels(c.profile, workload.Controller)},
			Spec: corev1.PodSpec{
				ServiceAccountName:           c.name(),
				AutomountServiceAccountToken: new(true),
				// A Service named crucible would otherwise set CRUCIBLE_* variables.
				EnableServiceLinks:            new(false),
				TerminationGracePeriodSeconds: new(int64((workload.Drain + 15*time.Second).Seconds())),
				SecurityContext:               workload.PodSecurity(),
				ImagePullSecrets:              workload.PullSecrets(c.ImagePullSecrets),
				NodeSelector:                  c.NodeSelector,
				Tolerations:                   workload.Tolerations(c.Tolerations),
				Containers:                    []corev1.Container{container},
				Volumes:                       []corev1.Volume{state, workload.Scratch("home"), workload.Scratch("tmp")},
			},
		},
	}}, err
}

func (c controller) container() (corev1.Container, error) {
	resources, err := workload.Resources("deploy.resources", c.Resources)
	return corev1.Container{
		Name:    workload.ControllerContainer,
		Image:   c.Image,
		Command: []string{"crucible"},
		Args: []string{
			"autopilot", "--listen", fmt.Sprintf("0.0.0.0:%d", workload.StatusPort), "--gateway-listen", fmt.Sprintf(":%d", workload.GatewayPort),
		},
		// Variables rather than flags, so that a command under `kubectl exec` finds the same state.
		Env: []corev1.EnvVar{
			{Name: "CRUCIBLE_CONFIG", Value: workload.Literal(c.ConfigURL)},
			{Name: "CRUCIBLE_PROFILE", Value: workload.Literal(c.profile)},
			{Name: "CRUCIBLE_STATE", Value: volumeDir + "/state"},
			{Name: "HOME", Value: homeDir},
			workload.FieldVar(workload.NamespaceEnv, "metadata.namespace"),
			workload.FieldVar(workload.PodEnv, "metadata.name"),
		},
		EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: c.Secret}}}},
		Ports: []corev1.ContainerPort{
			{Name: "status", ContainerPort: workload.StatusPort},
			{Name: "gateway", ContainerPort: workload.GatewayPort},
		},
		// The start may take five minutes: a first clone of the config repo, or a migration.
		StartupProbe:             probe("/healthz", 2, 150),
		LivenessProbe:            probe("/healthz", 20, 6),
		ReadinessProbe:           probe("/readyz", 5, 3),
		Resources:                resources,
		SecurityContext:          workload.ContainerSecurity(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []corev1.VolumeMount{
			{Name: "state", MountPath: volumeDir}, {Name: "home", MountPath: homeDir}, {Name: "tmp", MountPath: "/tmp"},
		},
	}, err
}

func probe(path string, everySeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("status")}},
		PeriodSeconds: everySeconds, FailureThreshold: failures, TimeoutSeconds: 5,
	}
}
