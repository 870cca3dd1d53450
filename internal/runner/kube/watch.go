package kube

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

const byJob = "job"

// watch starts the informers, which wake a Job's Run at every change to the Job or its pod.
func (r *Runner) watch(ctx context.Context) error {
	r.jobs = r.informer(r.api.jobs.GetClient(), "jobs", &batchv1.Job{})
	r.pods = r.informer(r.api.pods.GetClient(), "pods", &corev1.Pod{})
	for _, informer := range []cache.SharedIndexInformer{r.jobs, r.pods} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: r.changed, UpdateFunc: func(_, object any) { r.changed(object) }, DeleteFunc: r.changed,
		})
		if err != nil {
			return err
		}
		r.watchers.Go(func() { informer.RunWithContext(ctx) })
	}
	return nil
}

func (r *Runner) informer(api cache.Getter, resource string, example runtime.Object) cache.SharedIndexInformer {
	ours := cache.NewFilteredListWatchFromClient(api, resource, r.opts.Deploy.Namespace, func(o *metav1.ListOptions) {
		o.LabelSelector = r.selector()
	})
	return cache.NewSharedIndexInformer(ours, example, 0, cache.Indexers{
		byJob: func(object any) ([]string, error) { return []string{jobName(object)}, nil },
	})
}

func jobName(object any) string {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if o, ok := object.(metav1.Object); ok {
		return o.GetLabels()[jobLabel]
	}
	return ""
}

func (r *Runner) changed(object any) {
	if e := r.lookup(jobName(object)); e != nil {
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

func (r *Runner) awaitSync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !cache.WaitForCacheSync(ctx.Done(), r.jobs.HasSynced, r.pods.HasSynced) {
		return down("cannot watch Jobs and pods in namespace %s: apply the rendered Role, and see the controller's log", r.opts.Deploy.Namespace)
	}
	return nil
}

// cached returns an informer's objects for one Job's name. They may belong to an earlier Job of that name.
func cached[T any](informer cache.SharedIndexInformer, name string) []T {
	objects, _ := informer.GetIndexer().ByIndex(byJob, name) // it fails only for an unknown index
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}
