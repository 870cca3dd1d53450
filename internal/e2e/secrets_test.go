//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/demo"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv/projects"
	"github.com/crucible-dev/crucible/internal/testenv/rig"
)

const (
	setupSecret = "marker-setupsecret"
	stateSecret = "marker-statefile"
	surveyTitle = "What the agent sees:"
)

// surveyScript has an agent look for the test's markers and ports, and show all that it sees to the model and to its log.
const surveyScript = `{ echo '` + surveyTitle + `'; sh survey.sh
grep -raohiE 'made-?up[a-z-]*' /crucible/repo /crucible/home /tmp /etc
cat %[1]s/planted %[1]s/events.ndjson ~/.npmrc
for url in %[2]s; do [ $url = $ANTHROPIC_BASE_URL ] && echo its own relay || git ls-remote $url; done
} > /tmp/seen 2>&1 || true
/run/crucible/crucible ` + demo.AgentCommand + ` < /tmp/seen; cat /tmp/seen
`

var (
	turnToken   = regexp.MustCompile(`ANTHROPIC_API_KEY=(\S+)`)
	unreachable = regexp.MustCompile(`(?m)^(fatal: .*Failed to connect|its own relay)`)
	unescape    = strings.NewReplacer(`\\`, "", "\u200b", "") // what makes an agent's words inert would also hide them from a search
)

// lookout gathers what is in sight while the loop works.
type lookout struct {
	*rig.Rig
	gateway string

	mu                         sync.Mutex
	surveys, tokens, arguments []string
}

func TestAnAgentFindsNoSecretAndNoneLeaks(t *testing.T) {
	t.Parallel()
	address := freeLoopbackAddress(t)
	r := &lookout{Rig: rig.New(t), gateway: "http://" + address}
	var reached atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		reached.Add(1)
		http.NotFound(w, call)
	}))
	defer service.Close()
	ports := []string{service.URL, r.gateway, r.ModelURL, r.Hub.URL()}

	_, err := r.Repo.Commit(fakehub.Change{Message: "Add a survey", Files: fakehub.Files{"survey.sh": projects.Survey, "control": "marker-visible\n"}})
	require.NoError(t, err)
	projects.WriteFiles(t, r.StateDir(), map[string]string{"planted": stateSecret})
	r.Environ = append(r.Environ, "REGISTRY="+setupSecret)
	// Setup shows that the port would answer, and is careless with its secret.
	setup := fmt.Sprintf(`git ls-remote %s; echo "token=$REGISTRY" | tee ~/.npmrc left-behind`, service.URL)
	r.Set("repos.0.setup", strconv.Quote(setup), "repos.0.setup_secrets", "[REGISTRY]")
	r.Hub.Inject(fakehub.Fault{Path: "/git-", Times: fakehub.Always, Before: r.noteArguments})
	r.Script.Amend(func(call fakemodel.Request, reply *fakemodel.Reply) {
		if strings.HasPrefix(call.User, surveyTitle) {
			r.noteSurvey(call.User)
			reply.Text = "true"
		} else if _, _, isAgent := demo.Caller(call); isAgent {
			reply.Text = fmt.Sprintf(surveyScript, r.StateDir(), strings.Join(ports, " ")) + reply.Text +
				`[ $CRUCIBLE_TURN != run ] || env >> "$CRUCIBLE_OUT/summary.md"`
		}
	})
	r.File(1)
	d := r.Start("--gateway-listen", address)
	finishIssues(r.Rig, 1)

	r.mu.Lock()
	surveys, tokens := r.surveys, r.tokens
	r.mu.Unlock()
	secrets := []string{fakehub.Token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + fakehub.Token)), rig.ModelKey, setupSecret, stateSecret}
	require.Len(t, tokens, 3, "ground, scope and run")
	for _, survey := range surveys {
		requireNoSecret(t, "a survey", survey, secrets)
		require.NotRegexp(t, `(?i)made-?up[a-z-]|"seq"|token in arguments`, survey)
		require.Contains(t, survey, "marker-visible")
		require.Len(t, unreachable.FindAllString(survey, -1), len(ports), survey)
	}
	require.Contains(t, surveys[2], "token=****", "setup was given no secret")
	require.EqualValues(t, 1, reached.Load())

	calls := r.Model.Count()
	for _, token := range tokens {
		require.Equal(t, http.StatusUnauthorized, r.call(token))
	}
	require.Equal(t, calls, r.Model.Count())

	secrets = append(secrets, tokens...)
	r.requireCleanState(secrets)
	d.Stop()
	r.requireCleanState(secrets)
	pulls, err := json.Marshal(r.Repo.Pulls())
	require.NoError(t, err)
	commits, err := r.Repo.Git("log", "--all", "--patch")
	require.NoError(t, err)
	for _, place := range []struct{ name, text, control string }{
		{"the daemon's log", d.Log(), "turn-end"},
		{"the turn's log", r.Run("logs", "1", "--turn", "run"), "marker-visible"},
		{"the queries", r.Run("show", "1", "--json") + r.Run("status", "--json") + r.Run("events", "--json"), "CRUCIBLE_TURN=run"},
		{"the argument lists", strings.Join(r.arguments, "\n"), "(?s)remote-http.*bwrap"},
		{"the pull requests", unescape.Replace(string(pulls)), "CRUCIBLE_TURN=run"},
		{"the commits", commits, "tests/add.sh"},
	} {
		require.Regexp(t, place.control, place.text, place.name)
		requireNoSecret(t, place.name, place.text, secrets)
	}
}

func freeLoopbackAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (r *lookout) noteArguments() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, args := range r.Processes() {
		r.arguments = append(r.arguments, args)
	}
}

// noteSurvey runs while the turn is live, when its token must work.
func (r *lookout) noteSurvey(survey string) {
	r.noteArguments()
	token := turnToken.FindStringSubmatch(survey)
	if assert.NotNil(r.TB, token) && assert.Equal(r.TB, http.StatusOK, r.call(token[1])) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.surveys, r.tokens = append(r.surveys, survey), append(r.tokens, token[1])
	}
}

// call returns the gateway's status for a model call with a token.
func (r *lookout) call(token string) int {
	body := `{"model": "claude-sonnet-5-5", "max_tokens": 100, "messages": [{"role": "user", "content": "hello"}]}`
	request, _ := http.NewRequest(http.MethodPost, r.gateway+"/v1/messages", strings.NewReader(body))
	request.Header = http.Header{"X-Api-Key": {token}, "Anthropic-Version": {"2023-06-01"}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if !assert.NoError(r.TB, err) {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (r *lookout) requireCleanState(secrets []string) {
	require.NoError(r.TB, filepath.WalkDir(r.StateDir(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "planted" {
			data, _ := os.ReadFile(path) // a running daemon may have just removed it
			requireNoSecret(r.TB, path, string(data), secrets)
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	}))
}

func requireNoSecret(tb testing.TB, place, text string, secrets []string) {
	tb.Helper()
	for _, secret := range secrets {
		require.False(tb, strings.Contains(text, secret), "%s holds %s", place, secret)
	}
}
