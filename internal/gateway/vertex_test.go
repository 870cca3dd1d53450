package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/standin/fakemodel"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func credentialsFile(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "key.json")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return "GOOGLE_APPLICATION_CREDENTIALS=" + path
}

func TestVertexShape(t *testing.T) {
	provider := fakemodel.New(fakemodel.Options{})
	url, stop, err := provider.Listen()
	require.NoError(t, err)
	defer stop()
	r := newRig(t, domain.Model{Provider: domain.Vertex, Model: sonnet, BaseURL: url, Region: "us-east5"}, domain.Dollar, nil, func(o *gateway.Options) {
		o.Transport, o.Env = nil, testenv.Env(t, credentialsFile(t, fakemodel.GoogleCredentials(url)))
	})
	r.provider = provider

	for i, method := range []string{"rawPredict", "streamRawPredict"} {
		got := r.post(messagesPath, hello(messagesPath, i == 1))
		require.Equal(t, http.StatusOK, got.status, got.body)
		call := provider.Calls()[i]
		require.Equal(t, "/v1/projects/stand-in-project/locations/us-east5/publishers/anthropic/models/claude-sonnet-5-5:"+method, call.Path)
		require.Equal(t, "Bearer "+fakemodel.GoogleToken, call.Header.Get("Authorization"))
		require.JSONEq(t, fmt.Sprintf(`{"anthropic_version":"vertex-2023-10-16","stream":%t,"max_tokens":32000,"messages":[{"role":"user","content":"hello"}]}`, i == 1), string(call.Body))
	}
	r.requireExact()
	require.Positive(t, gjson.Get(r.post(messagesPath+"/count_tokens", hello(messagesPath, false)).body, "input_tokens").Int())
}

func TestVertexURLsAreTheSDKs(t *testing.T) {
	const model = "claude-haiku-4-5@20251001"
	provider := fakemodel.New(fakemodel.Options{})
	for _, region := range []string{"global", "us", "eu", "europe-west1"} {
		var urls []string
		transport := transportFunc(func(req *http.Request) (*http.Response, error) {
			urls = append(urls, req.URL.String())
			return provider.RoundTrip(req)
		})
		creds := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "made-up"})}
		sdk := anthropic.NewClient(option.WithHTTPClient(&http.Client{Transport: transport}), option.WithMaxRetries(0), vertex.WithCredentials(t.Context(), region, "acme", creds))
		_, _ = sdk.Messages.New(t.Context(), anthropic.MessageNewParams{Model: model, MaxTokens: 9})

		r := newRig(t, domain.Model{Provider: domain.Vertex, Model: model, Project: "acme", Region: region}, domain.Dollar, nil, func(o *gateway.Options) {
			o.Transport, o.Env = transport, testenv.Env(t, credentialsFile(t, fakemodel.GoogleCredentials("http://127.0.0.1")))
		})
		require.Equal(t, http.StatusOK, r.post(messagesPath, `{"model":"`+model+`","max_tokens":9}`).status)
		require.Equal(t, []string{urls[0], "http://127.0.0.1/token", urls[0]}, urls)
	}
}

func TestWorkloadIdentity(t *testing.T) {
	mints := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Metadata-Flavor") + r.URL.Path {
		case "Google/computeMetadata/v1/project/project-id":
			fmt.Fprint(w, "acme")
		case "Google/computeMetadata/v1/instance/service-accounts/default/token":
			mints++
			fmt.Fprint(w, `{"access_token":"made-up","expires_in":3599,"token_type":"Bearer"}`)
		case "/v1/projects/acme/locations/global/publishers/anthropic/models/count-tokens:rawPredict":
			fmt.Fprint(w, `{"input_tokens":9}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	g := gateway.New(gateway.Options{Env: testenv.Env(t, "GCE_METADATA_HOST="+server.Listener.Addr().String())})
	for range 2 {
		require.NoError(t, g.Check(t.Context(), domain.Model{Provider: domain.Vertex, Model: sonnet, BaseURL: server.URL}))
	}
	require.Equal(t, 1, mints)
}

func TestCheckAsksTheProviderAndCostsNothing(t *testing.T) {
	for _, model := range []domain.Model{anthropicModel, openAIModel} {
		r := newRig(t, model, domain.Dollar, nil)
		require.NoError(t, r.Check(t.Context(), model))
		require.Zero(t, r.provider.Bill())
		r = newRig(t, model, domain.Dollar, nil, func(o *gateway.Options) { o.Env = testenv.Env(t, "KEY=revoked") })
		require.ErrorContains(t, r.Check(t.Context(), model), "does not accept the key in KEY")
	}
}

func TestCheckNamesTheVariableAndTheRemedy(t *testing.T) {
	onVertex := domain.Model{Provider: domain.Vertex, Model: sonnet}
	for want, c := range map[string]struct {
		model domain.Model
		env   string
	}{
		"KEY is not set: export":                 {anthropicModel, "KEY= "},
		"set GOOGLE_APPLICATION_CREDENTIALS":     {onVertex, "GCE_METADATA_HOST=127.0.0.1"},
		"read GOOGLE_APPLICATION_CREDENTIALS":    {onVertex, "GOOGLE_APPLICATION_CREDENTIALS=" + filepath.Join(t.TempDir(), "none")},
		"which is not JSON":                      {onVertex, credentialsFile(t, []byte("key"))},
		"a personal login is never used":         {onVertex, credentialsFile(t, []byte(`{"type":"authorized_user","refresh_token":"made-up"}`))},
		"check the account that GOOGLE_APPLICAT": {onVertex, credentialsFile(t, fakemodel.GoogleCredentials("http://127.0.0.1/wrong"))},
	} {
		r := newRig(t, c.model, domain.Dollar, nil, func(o *gateway.Options) { o.Env = testenv.Env(t, c.env) })
		require.ErrorContains(t, r.Check(t.Context(), c.model), want)
		require.Equal(t, http.StatusUnauthorized, r.post(messagesPath, hello(messagesPath, true)).status)
		require.ErrorContains(t, r.requireWait(domain.BadCredential), want)
		require.Zero(t, r.total())
	}
}
