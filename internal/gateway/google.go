package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/crucible-dev/crucible/internal/domain"
)

const (
	credentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	googleScope         = "https://www.googleapis.com/auth/cloud-platform"
	metadataHeader      = "Metadata-Flavor"
	mintTimeout         = 15 * time.Second
)

// googleAccount is a credential that has minted a token.
type googleAccount struct {
	tokens  oauth2.TokenSource
	project string
	remedy  string
}

// googleToken returns a live token, and the project to use if the profile names none.
func (g *Gateway) googleToken(ctx context.Context, project string) (domain.Secret, string, error) {
	type minted struct {
		token   domain.Secret
		project string
		err     error
	}
	result := make(chan minted, 1)
	go func() { // a token source takes no context
		token, own, err := g.mint()
		result <- minted{token, cmp.Or(project, g.opts.Env("GOOGLE_CLOUD_PROJECT"), own), err}
	}()
	select {
	case <-ctx.Done():
		return "", "", badCredential("get a Google token: %w", ctx.Err())
	case m := <-result:
		if m.err == nil && m.project == "" {
			m.err = badCredential("the Google credential names no project: set project beside the model in the profile")
		}
		return m.token, m.project, m.err
	}
}

func (g *Gateway) mint() (_ domain.Secret, project string, err error) {
	g.mu.Lock()
	account := g.google
	g.mu.Unlock()
	if account == nil {
		if account, err = g.findGoogleAccount(); err != nil {
			return "", "", err
		}
	}
	token, err := account.tokens.Token()
	if err != nil {
		g.dropGoogle()
		return "", "", badCredential("get a Google token: %w (%s)", err, account.remedy)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.google = account
	return domain.Secret(token.AccessToken), account.project, nil
}

// dropGoogle makes the next call read the credential afresh, so that a replaced key needs no restart.
func (g *Gateway) dropGoogle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.google = nil
}

// findGoogleAccount is not Google's default search, which would also find a person's gcloud login.
func (g *Gateway) findGoogleAccount() (*googleAccount, error) {
	client := &http.Client{Transport: g.opts.Transport, Timeout: mintTimeout}
	path := g.opts.Env(credentialsVariable)
	if path == "" {
		server := metadataServer{client, cmp.Or(g.opts.Env("GCE_METADATA_HOST"), "metadata.google.internal")}
		remedy := "set " + credentialsVariable + " to a service account's key file, or run with Workload Identity"
		project, err := server.get("project/project-id")
		if err != nil {
			return nil, badCredential("no Google credential: %s (%w)", remedy, err)
		}
		return &googleAccount{oauth2.ReuseTokenSource(nil, server), string(project), remedy}, nil
	}

	const remedy = "point it at the key file of a service account, or at a workload identity federation file"
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, badCredential("read %s: %w: %s", credentialsVariable, err, remedy)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var file struct {
		Type google.CredentialsType `json:"type"`
	}
	if json.Unmarshal(data, &file) != nil {
		return nil, badCredential("%s names %s, which is not JSON: %s", credentialsVariable, path, remedy)
	}
	if file.Type != google.ServiceAccount && file.Type != google.ExternalAccount {
		return nil, badCredential("%s names %s, of type %q, and a personal login is never used: %s", credentialsVariable, path, file.Type, remedy)
	}
	creds, err := google.CredentialsFromJSONWithType(context.WithValue(context.Background(), oauth2.HTTPClient, client), data, file.Type, googleScope)
	if err != nil {
		return nil, badCredential("%s names %s: %w: %s", credentialsVariable, path, err, remedy)
	}
	return &googleAccount{creds.TokenSource, creds.ProjectID, "check the account that " + credentialsVariable + " names"}, nil
}

// metadataServer gives a workload its own identity. Google's client for it reads the process's
// environment and dials by itself, so it cannot be kept to Options.Env and Options.Transport.
type metadataServer struct {
	client *http.Client
	host   string
}

func (s metadataServer) Token() (*oauth2.Token, error) {
	body, err := s.get("instance/service-accounts/default/token")
	if err != nil {
		return nil, err
	}
	var token oauth2.Token
	if json.Unmarshal(body, &token) != nil || token.AccessToken == "" {
		return nil, fmt.Errorf("%s sent no token", s.host)
	}
	token.Expiry = time.Now().Add(time.Duration(token.ExpiresIn) * time.Second)
	return &token, nil
}

func (s metadataServer) get(path string) ([]byte, error) {
	req, err := http.NewRequest(http.MethodGet, "http://"+s.host+"/computeMetadata/v1/"+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set(metadataHeader, "Google")
	res, err := s.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", s.host, res.StatusCode)
	}
	return io.ReadAll(io.LimitReader(res.Body, 1<<20))
}
