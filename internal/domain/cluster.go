package domain

// RunnerKind is where turns run.
type RunnerKind string

// Runner kinds.
const (
	RunnerLocal      RunnerKind = "local"
	RunnerKubernetes RunnerKind = "kubernetes"
)

// Runner says where turns run. All but Kind concern Kubernetes.
type Runner struct {
	Kind              RunnerKind        `json:"kind"`
	Image             string            `json:"image,omitempty"` // the toolchain and agent image, unless a repo names its own
	Resources         Resources         `json:"resources"`
	NodeSelector      map[string]string `json:"node_selector,omitempty"`
	Tolerations       []Toleration      `json:"tolerations,omitempty"`
	KueueQueue        string            `json:"kueue_queue,omitempty"`
	AcceptOpenNetwork bool              `json:"accept_open_network"`
}

// Resources are a container's requests and limits, as Kubernetes quantities by resource name.
type Resources struct {
	Requests map[string]string `json:"requests,omitempty"`
	Limits   map[string]string `json:"limits,omitempty"`
}

// Toleration is Kubernetes' toleration.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// Deploy describes the controller's own Deployment.
type Deploy struct {
	Namespace                 string            `json:"namespace"`
	Image                     string            `json:"image"`
	ConfigURL                 string            `json:"config_url"`
	Branch                    Branch            `json:"branch,omitempty"` // where rendered/ is committed, if not the config branch
	Secret                    string            `json:"secret"`           // the Secret whose keys become the controller's variables
	Storage                   string            `json:"storage"`
	StorageClass              string            `json:"storage_class,omitempty"`
	Resources                 Resources         `json:"resources"`
	NodeSelector              map[string]string `json:"node_selector,omitempty"`
	Tolerations               []Toleration      `json:"tolerations,omitempty"`
	ImagePullSecrets          []string          `json:"image_pull_secrets,omitempty"`
	ServiceAccountAnnotations map[string]string `json:"service_account_annotations,omitempty"`
}
