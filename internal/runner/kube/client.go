package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/crucible-dev/crucible/internal/domain"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount/"

// client reaches one namespace. It has a scheme of its own because client-go's typed clients
// register every API group when the process starts, which every command would pay for.
type client struct {
	jobs     *gentype.ClientWithList[*batchv1.Job, *batchv1.JobList]
	pods     *gentype.ClientWithList[*corev1.Pod, *corev1.PodList]
	events   *gentype.ClientWithList[*corev1.Event, *corev1.EventList]
	services *gentype.ClientWithList[*corev1.Service, *corev1.ServiceList]
}

// restConfig never falls back to ~/.kube/config: that is a personal login.
func restConfig(env domain.Env) (*rest.Config, error) {
	if files := env("KUBECONFIG"); files != "" {
		loaded, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(files)}).Load()
		if err != nil {
			return nil, fmt.Errorf("read KUBECONFIG: %w", err)
		}
		if len(loaded.Clusters) == 0 {
			return nil, fmt.Errorf("KUBECONFIG=%s names no cluster", files)
		}
		return clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	}
	host, port := env("KUBERNETES_SERVICE_HOST"), env("KUBERNETES_SERVICE_PORT")
	if host == "" {
		return nil, errors.New("runner.kind is kubernetes, but this is no pod: deploy the controller (crucible deploy render --controller), or set KUBECONFIG")
	}
	return &rest.Config{
		Host: "https://" + net.JoinHostPort(host, port), BearerTokenFile: accountDir + "token",
		TLSClientConfig: rest.TLSClientConfig{CAFile: accountDir + "ca.crt"},
	}, nil
}

func newClient(env domain.Env, namespace string) (*client, error) {
	config, err := restConfig(env)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.QPS, config.Burst = "crucible", 50, 100
	group := func(path string, version schema.GroupVersion) (*rest.RESTClient, error) {
		config.APIPath, config.GroupVersion = path, &version
		return rest.RESTClientFor(config)
	}
	core, err := group("/api", corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	batch, err := group("/apis", batchv1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	codec := runtime.NewParameterCodec(scheme)
	return &client{
		gentype.NewClientWithList("jobs", batch, codec, namespace, empty[batchv1.Job], empty[batchv1.JobList]),
		gentype.NewClientWithList("pods", core, codec, namespace, empty[corev1.Pod], empty[corev1.PodList]),
		gentype.NewClientWithList("events", core, codec, namespace, empty[corev1.Event], empty[corev1.EventList]),
		gentype.NewClientWithList("services", core, codec, namespace, empty[corev1.Service], empty[corev1.ServiceList]),
	}, nil
}

func empty[T any]() *T { return new(T) }

// deleteJob deletes that very object, never another of its name, and its pod with it.
func (c *client) deleteJob(ctx context.Context, job *batchv1.Job) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.jobs.Delete(ctx, job.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &job.UID}, PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return apiDown("delete Job "+job.Name, err)
}

// down says that turns must wait for the cluster or its operator.
func down(format string, args ...any) error {
	return &domain.WaitError{Obstacle: domain.RunnerDown, Err: fmt.Errorf(format, args...)}
}

func apiDown(operation string, err error) error {
	switch {
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsNotFound(err):
		return down("%s: %w; apply the rendered manifests, and check the namespace's quotas and admission rules", operation, err)
	case apierrors.IsInvalid(err):
		return down("%s: %w; correct the profile's runner section", operation, err)
	}
	return down("%s: %w", operation, err)
}
