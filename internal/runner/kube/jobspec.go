package kube

import (
	"cmp"
	"crypto/rand"
	"maps"
	"net"
	"path"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/pod"
	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

const (
	turnLabel  = "crucible/turn"
	jobLabel   = "crucible/job"
	queueLabel = "kueue.x-k8s.io/queue-name"

	prepareContainer = "prepare"
	turnContainer    = "turn"

	// overtime is how long a pod may outlive its program's deadline, holding paid work for a controller that is away.
	overtime = 6 * time.Hour
	// keepEnded is when Kubernetes removes a Job that no controller came back for.
	keepEnded = 7 * 24 * time.Hour
	// stopGrace covers the program's own grace and the handing back of its output.
	stopGrace = time.Minute
)

func roleOf(network runner.Network) workload.Role {
	switch network {
	case runner.Open:
		return workload.Setup
	case runner.Gateway:
		return workload.Agent
	}
	return workload.Judge
}

func hostPort(ip string, port int) string { return net.JoinHostPort(ip, strconv.Itoa(port)) }

func (r *Runner) jobSpec(job runner.Job, role workload.Role, at site) (*batchv1.Job, error) {
	resources, err := workload.Resources("runner.resources", job.Cluster.Resources)
	if err != nil {
		return nil, down("%w", err)
	}
	prepare, turn := containers(job, role, at)
	// A pod asks for the larger of the two, so the same for both costs nothing, and satisfies a quota.
	prepare.Resources, turn.Resources = resources, resources

	labels := workload.Labels(r.opts.Profile, role)
	labels[turnLabel], labels[jobLabel] = string(job.Turn), job.Name()
	secrets := workload.Scratch("secrets")
	secrets.EmptyDir.Medium = corev1.StorageMediumMemory
	spec := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: job.Name(), Labels: maps.Clone(labels)},
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(0)),
			ActiveDeadlineSeconds:   new(int64((job.Deadline + overtime).Seconds())),
			TTLSecondsAfterFinished: new(int32(keepEnded.Seconds())),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{
					// Paid work is lost with its pod, so autoscalers are asked to wait for it.
					"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
					"karpenter.sh/do-not-disrupt":                    "true",
				}},
				Spec: corev1.PodSpec{
					RestartPolicy:                 corev1.RestartPolicyNever,
					AutomountServiceAccountToken:  new(false),
					EnableServiceLinks:            new(false),
					TerminationGracePeriodSeconds: new(int64(stopGrace.Seconds())),
					SecurityContext:               workload.PodSecurity(),
					ImagePullSecrets:              at.pullSecrets,
					NodeSelector:                  job.Cluster.NodeSelector,
					Tolerations:                   workload.Tolerations(job.Cluster.Tolerations),
					InitContainers:                []corev1.Container{prepare},
					Containers:                    []corev1.Container{turn},
					Volumes:                       []corev1.Volume{workload.Scratch("root"), workload.Scratch("tmp"), workload.Scratch("bin"), secrets},
				},
			},
		},
	}
	if queue := job.Cluster.KueueQueue; queue != "" {
		spec.Labels[queueLabel], spec.Spec.Suspend = queue, new(true)
	}
	return spec, nil
}

func containers(job runner.Job, role workload.Role, at site) (prepare, turn corev1.Container) {
	gateway := hostPort(at.serviceIP, workload.GatewayPort)
	access := []corev1.EnvVar{
		{Name: pod.EnvURL, Value: "http://" + gateway + Prefix + job.Name()},
		{Name: pod.EnvToken, Value: rand.Text()},
	}
	root := corev1.VolumeMount{Name: "root", MountPath: runner.Root}
	secrets := corev1.VolumeMount{Name: "secrets", MountPath: pod.SecretsDir}
	prepare = corev1.Container{
		Name: prepareContainer, Image: at.image, Command: []string{"crucible", Command, pod.Prepare},
		Env:                      append([]corev1.EnvVar{workload.FieldVar(pod.EnvPod, "metadata.uid")}, access...),
		SecurityContext:          workload.ContainerSecurity(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts:             []corev1.VolumeMount{root, secrets, {Name: "bin", MountPath: pod.BinDir}},
	}
	turn = corev1.Container{
		Name: turnContainer, Image: cmp.Or(job.Image, job.Cluster.Image, at.image),
		Command:         []string{pod.Executable, Command, pod.Run, job.Deadline.String()},
		SecurityContext: workload.ContainerSecurity(),
		VolumeMounts: []corev1.VolumeMount{
			root, secrets, {Name: "bin", MountPath: pod.BinDir, ReadOnly: true}, {Name: "tmp", MountPath: "/tmp"},
		},
	}
	if role == workload.Probe {
		turn.Command = []string{pod.Executable, Command, pod.Probe, hostPort(at.serviceIP, workload.StatusPort)}
	}
	if job.Output != "" {
		turn.Env = access
	}
	if job.Network == runner.Gateway {
		turn.Env = append(turn.Env, corev1.EnvVar{Name: runner.EnvGateway, Value: "tcp:" + gateway})
	}
	if job.ReadOnly {
		turn.VolumeMounts = append(turn.VolumeMounts, corev1.VolumeMount{
			Name: "root", SubPath: runner.RepoDir, MountPath: path.Join(runner.Root, runner.RepoDir), ReadOnly: true,
		})
	}
	return prepare, turn
}

// tokenOf reads a Job's token back. Kept in the cluster alone, it outlives any controller.
func tokenOf(spec corev1.PodSpec) domain.Secret {
	for _, c := range spec.InitContainers {
		for _, v := range c.Env {
			if c.Name == prepareContainer && v.Name == pod.EnvToken {
				return domain.Secret(v.Value)
			}
		}
	}
	return ""
}
