package gateway

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/crucible-dev/crucible/internal/domain"
)

// access is where a model's calls go, and with which credential.
type access struct {
	root   *url.URL // an endpoint's path follows it
	secret domain.Secret
}

func badCredential(format string, args ...any) error {
	return &domain.WaitError{Obstacle: domain.BadCredential, Err: fmt.Errorf(format, args...)}
}

// authorize finds a model's endpoint and credential. Its errors are *domain.WaitError.
func (g *Gateway) authorize(ctx context.Context, m domain.Model) (access, error) {
	base, region := m.BaseURL, cmp.Or(m.Region, "global")
	switch {
	case base != "":
	case m.Provider == domain.Vertex:
		base = "https://" + vertexHost(region)
	case m.Provider == domain.OpenAI:
		base = "https://api.openai.com"
	default:
		base = "https://api.anthropic.com"
	}
	root, err := url.Parse(base)
	if err != nil || root.Host == "" {
		return access{}, badCredential("the base_url of %s is not a URL: write it as https://HOST", m.Model)
	}
	root.Path = cmp.Or(root.Path, "/")
	if !hasVersion(root.Path) {
		root = root.JoinPath("v1")
	}

	if m.Provider == domain.Vertex {
		token, project, err := g.googleToken(ctx, m.Project)
		return access{root.JoinPath("projects", project, "locations", region, "publishers/anthropic/models"), token}, err
	}
	if m.KeyEnv == "" {
		if m.Provider == domain.OpenAI {
			return access{root: root}, nil
		}
		return access{}, badCredential("%s needs an API key: name the variable that holds it in key_env", m.Provider)
	}
	key := strings.TrimSpace(g.opts.Env.Secret(m.KeyEnv).Reveal())
	if key == "" {
		return access{}, badCredential("%s is not set: export the API key for %s in it, or name another variable in key_env", m.KeyEnv, m.Provider)
	}
	return access{root, domain.Secret(key)}, nil
}

// hasVersion reports whether a base URL's path already names an API version: /v1, /api/v4, /v1beta/openai.
func hasVersion(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) > 1 && segment[0] == 'v' && '0' <= segment[1] && segment[1] <= '9' {
			return !strings.HasSuffix(strings.TrimSuffix(path, "/"), "/anthropic")
		}
	}
	return false
}

func vertexHost(region string) string {
	switch region {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + region + ".rep.googleapis.com"
	default:
		return region + "-aiplatform.googleapis.com"
	}
}

// send posts a body, with none of the client's headers but those that parseRequest kept.
// After an error, sent says whether the provider may have received the whole request.
func (g *Gateway) send(ctx context.Context, a access, req *request, betas []string, body net.Buffers) (_ *http.Response, sent bool, _ error) {
	header, path := req.header.Clone(), req.api.path
	header.Set("Content-Type", "application/json")
	header.Set("User-Agent", "crucible")
	if len(betas) > 0 {
		header.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
	if req.model.Provider == domain.Anthropic {
		header.Set("X-Api-Key", a.secret.Reveal())
	} else if a.secret != "" {
		header.Set("Authorization", "Bearer "+a.secret.Reveal())
	}
	if req.model.Provider == domain.Vertex {
		switch {
		case req.api.free:
			path = "count-tokens:rawPredict"
		case req.stream:
			path = string(req.model.Model) + ":streamRawPredict"
		default:
			path = string(req.model.Model) + ":rawPredict"
		}
	}

	up := &upload{body: body}
	out := (&http.Request{Method: http.MethodPost, URL: a.root.JoinPath(path), Header: header, GetBody: up.open}).WithContext(ctx)
	out.Body, _ = up.open()
	for _, part := range body {
		out.ContentLength += int64(len(part))
	}
	res, err := g.opts.Transport.RoundTrip(out)
	if err != nil {
		return nil, up.stop(), err
	}
	return res, true, nil
}

// upload knows whether the transport took a body's last byte. If it did not, no provider can have
// billed the call, whatever went wrong: the name, the connection or the handshake.
type upload struct {
	body net.Buffers

	mu             sync.Mutex
	whole, stopped bool
}

func (u *upload) open() (io.ReadCloser, error) {
	return io.NopCloser(&uploadReader{u, slices.Clone(u.body)}), nil
}

// stop makes the answer final, since a transport may read on after it has failed.
func (u *upload) stop() (whole bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.stopped = true
	return u.whole
}

type uploadReader struct {
	*upload
	rest net.Buffers
}

func (r *uploadReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return 0, io.ErrClosedPipe
	}
	n, err := r.rest.Read(p)
	r.whole = r.whole || len(r.rest) == 0
	return n, err
}
