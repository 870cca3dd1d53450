package domain

// Provider is who serves and bills a model.
type Provider string

// Providers.
const (
	Vertex    Provider = "vertex"
	Anthropic Provider = "anthropic"
	OpenAI    Provider = "openai"
)

// ModelID is a provider's name for a model.
type ModelID string

// Model says which model is called, where, and with which credential.
type Model struct {
	Provider Provider `json:"provider"`
	Model    ModelID  `json:"model"`
	BaseURL  string   `json:"base_url,omitempty"`
	KeyEnv   EnvName  `json:"key_env,omitempty"`
	Project  string   `json:"project,omitempty"`
	Region   string   `json:"region,omitempty"`
}

// Account identifies the endpoint and credential. Models that share it share their outages.
func (m Model) Account() string {
	m.Model = ""
	return string(m.Provider) + "-" + digestJSON(m).Short()
}

// AgentKind is the program that an agent turn runs.
type AgentKind string

// Agent kinds.
const (
	AgentClaude  AgentKind = "claude"
	AgentCodex   AgentKind = "codex"
	AgentCommand AgentKind = "command"
)

// Agent is the program and the model of the ground, scope and run turns.
type Agent struct {
	Model
	Kind    AgentKind `json:"kind"`
	Command string    `json:"command,omitempty"`
}

// Usage is a provider's count of one call's tokens. The five parts do not overlap;
// reasoning tokens are part of Output.
type Usage struct {
	Input        int64 `json:"input"`
	Output       int64 `json:"output"`
	CacheRead    int64 `json:"cache_read,omitempty"`
	CacheWrite   int64 `json:"cache_write,omitempty"`
	CacheWrite1h int64 `json:"cache_write_1h,omitempty"`
}

// Prompt is the number of input tokens of every kind.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite + u.CacheWrite1h }
