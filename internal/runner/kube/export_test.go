//go:build e2e && cluster

package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
)

// OnPod calls f with every change to one of the runner's pods, as it arrives from the API server.
func (r *Runner) OnPod(f func(*corev1.Pod)) {
	_, _ = r.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, p any) { f(p.(*corev1.Pod)) }})
}
