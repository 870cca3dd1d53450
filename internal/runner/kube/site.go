package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

// site is what a Job's pod needs of the controller: its address and its executable.
type site struct {
	serviceIP   string
	image       string
	pullSecrets []corev1.LocalObjectReference
}

// locate reads the image from the controller's own pod, because both ends of a turn must be one
// version. The profile's deploy section runs ahead of the pod until it is synced, and an overlay
// may have given the pod another image altogether.
func (r *Runner) locate(ctx context.Context) (site, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	service, err := r.api.services.Get(ctx, r.name, metav1.GetOptions{})
	if err != nil {
		return site{}, apiDown("get Service "+r.name, err)
	}
	self := r.opts.Env(workload.PodEnv)
	if self == "" {
		return site{service.Spec.ClusterIP, r.opts.Deploy.Image, workload.PullSecrets(r.opts.Deploy.ImagePullSecrets)}, nil
	}
	pods, err := r.api.pods.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + self})
	if err != nil {
		return site{}, apiDown("read the controller's pod", err)
	}
	for _, p := range pods.Items {
		for _, c := range p.Spec.Containers {
			if c.Name == workload.ControllerContainer {
				return site{service.Spec.ClusterIP, c.Image, p.Spec.ImagePullSecrets}, nil
			}
		}
	}
	return site{}, down("the controller's pod %s is deleted, or has no container named %s: apply the rendered Deployment", self, workload.ControllerContainer)
}
