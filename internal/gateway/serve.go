package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// maxBody is the largest request, reply or event: the providers' own limit on a request.
const maxBody = 32 << 20

var errTooLarge = fmt.Errorf("the request is larger than %d MiB", maxBody>>20)

// answer is what the client gets.
type answer struct {
	status int
	header http.Header
	body   io.ReadCloser
}

// serve vets a request and starts its call. It returns nil if the client leaves first.
func (g *Gateway) serve(r *http.Request) *answer {
	if r.URL.Path == "/api/hello" {
		return respond(http.StatusOK, jsonHeader(), nil)
	}
	client := r.Context()
	token := cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	grant, err := g.opts.Ledger.Grant(client, domain.Secret(token))
	if err != nil {
		return refusal(err)
	}
	api := endpoints[r.URL.Path]
	if api == nil || r.Method != http.MethodPost || api.openAI != (grant.Model.Provider == domain.OpenAI) {
		return errorResponse(http.StatusNotFound, fmt.Sprintf("%s %s is not served for provider %s", r.Method, r.URL.Path, grant.Model.Provider))
	}

	// However many connections a turn opens, only so much of its requests is in memory.
	t, size := g.turn(grant.Turn), int64(maxBody)
	if r.ContentLength > 0 {
		size = min(max(r.ContentLength, turnMemory/turnCalls), maxBody)
	}
	if t.memory.Acquire(client, size) != nil {
		return nil
	}
	req, err := readRequest(r, api, grant.Model)
	if err == nil && !t.begin() {
		err = domain.ErrNoGrant
	}
	if err != nil {
		t.memory.Release(size)
		g.opts.Log.Warn("refused a model call", "turn", grant.Turn, "reason", err)
		if errors.Is(err, domain.ErrNoGrant) {
			return refusal(err)
		}
		return errorResponse(http.StatusBadRequest, err.Error())
	}

	c := &call{gateway: g, grant: grant, turn: t, req: req, client: client, answer: make(chan *answer, 1)}
	go func() {
		defer t.calls.Done()
		defer t.memory.Release(size)
		c.run()
	}()
	select {
	case res := <-c.answer:
		return res
	case <-client.Done():
		return nil
	}
}

func readRequest(r *http.Request, api *api, model domain.Model) (*request, error) {
	if r.ContentLength > maxBody {
		return nil, errTooLarge
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, errors.New("a compressed request is not accepted: send plain JSON")
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if r.Body != nil {
		if _, err := body.ReadFrom(io.LimitReader(r.Body, maxBody+1)); err != nil {
			return nil, fmt.Errorf("read the request: %w", err)
		}
	}
	if body.Len() > maxBody {
		return nil, errTooLarge
	}
	return parseRequest(api, model, r.Header, body.Bytes())
}

// refusal words why a call was not made, or got no answer.
func refusal(err error) *answer {
	var overCap *domain.OverCapError
	var wait *domain.WaitError
	switch {
	case errors.Is(err, domain.ErrNoGrant):
		return errorResponse(http.StatusUnauthorized, domain.ErrNoGrant.Error())
	case errors.As(err, &overCap):
		return errorResponse(http.StatusBadRequest, overCap.Error()) // the one status on which every agent stops at once
	case errors.As(err, &wait) && wait.Obstacle == domain.BadCredential:
		return errorResponse(http.StatusUnauthorized, "the controller has no working credential for the provider; its status says why")
	default:
		return errorResponse(http.StatusServiceUnavailable, "the call could not be completed; the controller's status says why")
	}
}

var errorTypes = map[int]string{
	http.StatusBadRequest:         "invalid_request_error",
	http.StatusUnauthorized:       "authentication_error",
	http.StatusNotFound:           "not_found_error",
	http.StatusServiceUnavailable: "api_error",
}

// errorResponse is in Anthropic's shape, which OpenAI's clients read too.
func errorResponse(status int, message string) *answer {
	header := jsonHeader()
	if status < http.StatusInternalServerError {
		header.Set("X-Should-Retry", "false")
	}
	body := fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, errorTypes[status], quote("crucible gateway: "+message))
	return respond(status, header, body)
}

func jsonHeader() http.Header { return http.Header{"Content-Type": {"application/json"}} }

func respond(status int, header http.Header, body []byte) *answer {
	return &answer{status, header, io.NopCloser(bytes.NewReader(body))}
}
