// The fields, defaults and limits of profiles and packs. docs/profile.md and the JSON Schema for
// editors are generated from this file, and its comments are their text.
//
// A field is `name!: T` (required), `name?: T` (optional), `name: T | *default`, or `name: #Section`.
// T is bool, a definition, `[...T]` or `{[K]: T}`. The comment on a scalar definition completes the
// sentence "must be ...", in the reference and in error messages.
package crucible

import (
	"list"
	"strings"
	"time"
)

#Profile: {
	// The repositories whose issues are worked on. None may be listed twice, in any letter case.
	repos!: [...#RepoProfile] & list.MinItems(1) & list.MaxItems(500)
	// How GitHub is reached.
	forge: #Forge
	// Where packs are offered, and who may approve them.
	approval: #Approval
	// How often each source is polled.
	cadence: #Cadence
	// Limits on money and on work under way. Nothing can be unlimited, and 0 allows none. Days are UTC.
	caps!: #Caps
	// Check every verdict against the code before scoping. When false, only low-confidence verdicts
	// are checked. The variable CONTROLLER_PRESCOPE_GROUNDED overrides it.
	prescope_grounded: bool | *true
	// Ground and scope T3 issues, which need GPUs or several live components.
	allow_t3: bool | *false
	// Start no paid work.
	paused: bool | *false
	// The model that gives each issue a tier, in one call.
	ranker!: #Model
	// The program and the model of the ground, scope and run turns.
	agent!: #Agent
	// Prices by model, in USD per million tokens. A model with no price, here or built in, is refused.
	prices?: {[#ModelID]: #Price}
	// How long each kind of work may take.
	deadlines: #Deadlines
	// Who Crucible's commits are from.
	commit: #Commit
	// Additions to the local sandbox.
	sandbox: #Sandbox
	// Where turns run.
	runner: #Runner
	// Where to say that something needs a person.
	notify: #Notify
	// The controller's own Deployment. When present, the daemon commits `rendered/PROFILE/`.
	deploy?: #Deploy
}

#RepoProfile: {
	// The repository. Its clone URL comes from the forge.
	name!: #Repo
	// A fork that takes the fix branches, so that their CI sees none of the repository's secrets.
	push_to?: #Repo
	// Installs dependencies. It runs on the default branch alone, with the network.
	setup?: #Command
	// Variables that `setup` alone may see. The forge's, a provider's and Crucible's own are refused.
	setup_secrets?: [...#EnvName]
	// Variables for every command in the sandbox. Agents can read them, so none may hold a secret.
	env?: {[#EnvName]: #String}
	// The project's own tests, which every candidate must pass.
	test?: #Command
	// The toolchain image on Kubernetes, in place of `runner.image`.
	image?: #Image
	// `hold` puts a skip marker on fix commits until a person has read them. A fork's CI always runs.
	ci: #CIMode | *"hold"
	// Existing files that a candidate may not change. A list of your own replaces the default.
	protect: [...#Glob] | *[
		"**/*_test.*", "**/test_*.py", "**/conftest.py", "**/*.test.*", "**/*.spec.*", "**/*_spec.rb",
		"**/*Test.java", "**/*Tests.java", "**/*Test.kt", "**/*Test.php", "**/*Tests.cs",
		"**/test/**", "**/tests/**", "**/__tests__/**", "**/testdata/**",
	]
	// Which issues are taken, and in what order. Labels ignore letter case.
	labels: #Labels
}

#Labels: {
	// Take only issues that have all of these.
	require?: [...#Text]
	// Leave issues that have any of these.
	skip?: [...#Text]
	// Within a tier, higher goes first. An issue takes the highest of its labels' numbers, or 0.
	priority?: {[#Text]: #Priority}
}

#Forge: {
	// The REST API. On Enterprise Server it is `https://HOST/api/v3`.
	api_url: #URL | *"https://api.github.com"
	// The variable that holds the token.
	token_env: #EnvName | *"GITHUB_TOKEN"
	// A GitHub App installation, in place of the token.
	app?: #App
	// The least time between two writes. GitHub asks for a second.
	write_interval: #Delay | *"1s"
}

#App: {
	// The App's id.
	id!: #Positive
	// The installation's id.
	installation_id!: #Positive
	// The variable that holds the App's private key, as PEM.
	key_env!: #EnvName
}

#Approval: {
	// The repository that takes pack pull requests. When omitted, each issue's own.
	repo?: #Repo
	// Who may approve a pack. When omitted, anyone with write permission.
	approvers?: [...#Login]
}

#Cadence: {
	// New and changed issues.
	discovery: #Interval | *"30s"
	// Reviews and comments on Crucible's pull requests.
	reviews: #Interval | *"15s"
	// The config repo.
	config: #Interval | *"15s"
	// How long an edited issue must be quiet before it is ranked again.
	settle: #Delay | *"5m"
	// The full listing, which finds deleted and transferred issues.
	sweep: #Interval | *"6h"
}

#Caps: {
	// The most that all model calls together may cost in a day.
	daily_usd!: #USD
	// The part of the day's budget that ranking may use.
	rank_daily_usd: #USD | *(daily_usd / 5) @default("a fifth of `daily_usd`")
	// The most that one issue may cost in its lifetime.
	issue_usd: #USD | *40
	// The most for one ground turn.
	ground_usd: #USD | *list.Min([1, daily_usd / 20]) @default("1, or a twentieth of `daily_usd` if less")
	// The most for one scope turn.
	scope_usd: #USD | *list.Min([4, daily_usd / 5]) @default("4, or a fifth of `daily_usd` if less")
	// The most for one run, and for each review round.
	run_usd: #USD | *list.Min([10, daily_usd / 3]) @default("10, or a third of `daily_usd` if less")
	// Scope turns started in a day.
	scopes_per_day: #Count | *20
	// Ranker calls at once.
	concurrent_ranks: #Count | *8
	// Runs at once.
	concurrent_runs: #Count | *2
	// Ground and scope turns at once.
	concurrent_turns: #Count | *4
	// Packs that wait for a person, counting scopes under way.
	awaiting_approval: #Count | *5
	// Open fix pull requests, counting runs under way.
	open_prs: #Count | *5
	// Rounds of edit and measure in one run.
	run_iterations: #Count | *6
	// Runs in answer to reviews of one pull request.
	review_rounds: #Count | *3
}

#Model: {
	// Who serves and bills the model. `openai` is any server with OpenAI's API.
	provider!: #Provider
	// The provider's name for the model.
	model!: #ModelID
	// The endpoint, in place of the provider's own.
	base_url?: #URL
	// The variable that holds the key. `""` suits an `openai` server at `base_url` that needs none.
	// Vertex uses Google's credentials.
	key_env: #KeyEnv | *{anthropic: "ANTHROPIC_API_KEY", openai: "OPENAI_API_KEY", vertex: ""}[provider] @default("`ANTHROPIC_API_KEY` or `OPENAI_API_KEY`")
	// Vertex only: the Google Cloud project. When omitted, the credentials' own.
	project?: #Project
	// Vertex only. Built-in prices are a tenth higher outside `global`.
	region: #Region | *{anthropic: "", openai: "", vertex: "global"}[provider] @default("`global`")
}

#Agent: {
	// The agent program. `claude` needs the provider `anthropic` or `vertex`, and `codex` needs `openai`.
	kind!: #AgentKind
	// For the kind `command`, and required there: what runs under `sh -c` in the checkout.
	command?: #Command
	#Model
}

#Rates: {
	// Input tokens.
	input!: #USD
	// Output tokens, reasoning included.
	output!: #USD
	// Cached input. When omitted, the price of `input`.
	cache_read?: #USD
	// Input cached for five minutes. When omitted, 1.25 times `input`.
	cache_write?: #USD
	// Input cached for an hour. When omitted, twice `input`.
	cache_write_1h?: #USD
}

#Price: {
	#Rates

	// The prices of a whole call whose prompt is long.
	long?: #LongPrompt
}

#LongPrompt: {
	// A prompt of more tokens than this is long.
	above!: #Positive
	#Rates
}

#Deadlines: {
	// One ranker call.
	rank: #Interval | *"2m"
	// One ground turn.
	ground: #Interval | *"10m"
	// One scope turn.
	scope: #Interval | *"30m"
	// One run, with all its iterations.
	run: #Interval | *"2h"
	// `repos[].setup`.
	setup: #Interval | *"20m"
	// One execution of a judge, or of `repos[].test`.
	judge: #Interval | *"15m"
	// An agent with no output and no model traffic.
	stall: #Interval | *"10m"
}

#Commit: {
	// The author's name.
	name: #Author | *"Crucible"
	// The author's address.
	email: #Email | *"noreply@crucible.invalid"
	// Add a `Signed-off-by` line.
	sign_off: bool | *false
}

#Sandbox: {
	// Host folders, such as a toolchain's, visible read-only at the same path. Agents can read all of them.
	mounts?: [...#Folder]
}

#Runner: {
	// `local` runs turns under bubblewrap. `kubernetes` runs them in pods, and needs `deploy`.
	kind: #RunnerKind | *"local"
	// The image with the toolchain and the agent program. When omitted, `deploy.image`.
	image?: #Image
	// Each turn's pod.
	resources: #TurnResources
	// Labels of the nodes that turns may use.
	node_selector?: {[#Text]: #String}
	// Taints that turns tolerate.
	tolerations?: [...#Toleration]
	// The Kueue LocalQueue that admits turns.
	kueue_queue?: #ObjectName
	// Run turns even where the cluster does not enforce NetworkPolicy, so that agents can reach the network.
	accept_open_network: bool | *false
}

#TurnResources: {
	// By resource name. A mapping of your own replaces the default.
	requests: {[#Text]: #Quantity} | *{cpu: "500m", memory: "1Gi", "ephemeral-storage": "1Gi"}
	// By resource name. A mapping of your own replaces the default.
	limits: {[#Text]: #Quantity} | *{memory: "4Gi", "ephemeral-storage": "20Gi"}
}

#ControllerResources: {
	// By resource name. A mapping of your own replaces the default.
	requests: {[#Text]: #Quantity} | *{cpu: "100m", memory: "256Mi"}
	// By resource name. A mapping of your own replaces the default.
	limits: {[#Text]: #Quantity} | *{memory: "2Gi"}
}

#Toleration: {
	// The taint's key.
	key?: #Text
	// How the taint's value is matched.
	operator?: #Operator
	// The taint's value.
	value?: #String
	// The taint's effect.
	effect?: #Effect
}

#Notify: {
	// The variable that holds a Slack-compatible webhook URL.
	webhook_env?: #EnvName
}

#Deploy: {
	// The namespace of the controller and its turns.
	namespace: #Namespace | *"crucible"
	// The controller's image.
	image!: #Image
	// The config repo as the controller reaches it: `URL`, or `URL//FOLDER?ref=BRANCH`.
	config_url!: #GitURL
	// The branch that takes `rendered/`, when the config branch is protected.
	branch?: #Branch
	// The Secret whose keys become the controller's variables. You create it.
	secret: #ObjectName | *"crucible"
	// The size of the state volume.
	storage: #Quantity | *"10Gi"
	// Its StorageClass. When omitted, the cluster's default.
	storage_class?: #ObjectName
	// The controller's pod.
	resources: #ControllerResources
	// Labels of the nodes that the controller may use.
	node_selector?: {[#Text]: #String}
	// Taints that the controller tolerates.
	tolerations?: [...#Toleration]
	// Secrets for pulling images.
	image_pull_secrets?: [...#ObjectName]
	// Annotations of the controller's ServiceAccount, as for Workload Identity.
	service_account_annotations?: {[#Text]: #String}
}

#Pack: {
	// What must become true.
	goal!: #Prose
	// The command that decides whether it has.
	judge!: #Judge
	// Files under `files/` that belong in the project's own tests.
	ship?: [...#Text] & list.MaxItems(200)
}

#Judge: {
	// A `test` passes on exit 0 with `expect` matched. A `measure` prints a score as its last line.
	kind!: #JudgeKind
	// What runs under `sh -c` in the checkout.
	run!: #Command
	// For a `test`, and required there: a Go regular expression that proves that the test ran.
	expect?: #Prose
	// For a `measure`, and required there: which scores are better.
	direction?: #Direction
}

#CIMode:     "hold" | "run"
#Provider:   "vertex" | "anthropic" | "openai"
#AgentKind:  "claude" | "codex" | "command"
#RunnerKind: "local" | "kubernetes"
#Operator:   "Equal" | "Exists"
#Effect:     "NoSchedule" | "PreferNoSchedule" | "NoExecute"
#JudgeKind:  "test" | "measure"
#Direction:  "lower" | "higher"

// a number of dollars from 0 to 1000000, such as 12.50
#USD: number & >=0 & <=1000000

// a whole number from 0 to 100000
#Count: int & >=0 & <=100000

// a whole number from -1000000 to 1000000
#Priority: int & >=-1000000 & <=1000000

// a whole number above 0
#Positive: int & >=1 & <=9007199254740991

// a duration from 100ms to 8760h, such as 30s, 5m or 2h
#Interval: string & time.Duration @duration(100ms,8760h)

// a duration from 0s to 8760h, such as 30s, 5m or 2h
#Delay: string & time.Duration @duration(0s,8760h)

// text
#String: string & !~"\\x00"

// one line of text
#Text: string & =~"^[^\\x00-\\x1f]+$"

// text of 1 to 16000 characters
#Prose: string & =~"\\S" & !~"\\x00" & strings.MaxRunes(16000)

// a shell command of at most 64000 characters
#Command: string & =~"\\S" & !~"\\x00" & strings.MaxRunes(64000)

// OWNER/REPO, such as acme/widgets
#Repo: string & =~"^\\w[\\w-]*/[\\w.-]+$" & !~"/\\.\\.?$|\\.git$" @lower()

// a GitHub login, without @
#Login: string & =~"^\\w[\\w-]*$"

// the name of a variable, such as MY_TOKEN, and never the secret itself
#EnvName: string & =~"^[A-Za-z_]\\w*$" & !~"^(gh[pousr]_|github_pat_|sk_|A[KS]IA[A-Z0-9]{16}|AIza)|[A-Za-z0-9]{28}" @private()

// the name of a variable, such as MY_KEY, and never the key itself
#KeyEnv: string & (#EnvName | "") @private()

// an https:// URL without credentials; http:// may lead to loopback, a private address or a .svc name
#URL: string & =~"^https?://\\S+$" @private()

// an https:// or SSH URL of a git repository, without credentials; http:// may lead to loopback, a private address or a .svc name
#GitURL: string & =~"^\\S+$" @private()

// a model's name, such as claude-sonnet-5-5
#ModelID: string & =~"^\\w[\\w.:@/+-]*$"

// a Google Cloud project, such as acme-ml
#Project: string & =~"^[a-z0-9][a-z0-9.:-]*$"

// a Vertex region, such as global or us-east5
#Region: string & =~"^[a-z0-9-]*$"

// a pattern relative to the repository's root, such as **/*_test.go
#Glob: string & =~"^[^\\x00-\\x1f]+$" & !~"^\\.?/|/$|^!"

// an absolute path below /
#Folder: string & =~"^/[^/\\x00-\\x1f][^\\x00-\\x1f]*$" & !~"/\\.\\.?(/|$)"

// a name on one line, without < or >
#Author: string & =~"^[^<>\\x00-\\x1f]+$"

// an email address
#Email: string & =~"^[^<>@\\s]+@[^<>@\\s]+$"

// a branch's name, such as deploy
#Branch: string & =~"^\\w[\\w./-]*$" & !~"\\.\\.|//|/\\.|[./]$|\\.lock(/|$)|^refs/|^HEAD$"

// an image, such as registry.example/crucible:1
#Image: string & =~"^[A-Za-z0-9][\\w./:@-]*$" & !~"://"

// a Kubernetes name of at most 63 lower-case letters, digits and hyphens
#Namespace: string & =~"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$" & strings.MaxRunes(63)

// a Kubernetes name of lower-case letters, digits, hyphens and dots
#ObjectName: string & =~"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$" & strings.MaxRunes(253)

// a Kubernetes quantity, such as 500m, 2 or 10Gi
#Quantity: string & =~"^[0-9]+(\\.[0-9]+)?(m|[kMGTP]|[KMGTP]i)?$"
