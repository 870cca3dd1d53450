//go:build e2e

package forge

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/standin/fakehub"
	"github.com/crucible-dev/crucible/internal/testenv"
)

const inRepo = "/repos/{owner}/{repo}"

// operations is all that the client may ask, in the description's own terms.
var operations = []string{
	"GET /user",
	"POST /app/installations/{installation_id}/access_tokens",
	"GET " + inRepo,
	"GET " + inRepo + "/collaborators",
	"GET " + inRepo + "/collaborators/{username}/permission",
	"GET " + inRepo + "/git/matching-refs/{ref}",
	"POST " + inRepo + "/statuses/{sha}",
	"GET " + inRepo + "/issues",
	"GET " + inRepo + "/issues/{issue_number}",
	"GET " + inRepo + "/issues/{issue_number}/events",
	"GET " + inRepo + "/issues/{issue_number}/comments",
	"POST " + inRepo + "/issues/{issue_number}/comments",
	"PATCH " + inRepo + "/issues/comments/{comment_id}",
	"GET " + inRepo + "/pulls",
	"POST " + inRepo + "/pulls",
	"GET " + inRepo + "/pulls/{pull_number}",
	"PATCH " + inRepo + "/pulls/{pull_number}",
	"GET " + inRepo + "/pulls/{pull_number}/reviews",
	"GET " + inRepo + "/pulls/{pull_number}/comments",
}

// description loads only our operations and what they refer to: the whole is 13 MB.
func description(t *testing.T) *openapi3.T {
	whole := gjson.ParseBytes(must(os.ReadFile(testenv.Tool(t, "npm/node_modules/@octokit/openapi/generated/api.github.com.json"))))
	paths, components := whole.Get("paths").Map(), map[string]gjson.Result{}
	for kind, named := range whole.Get("components").Map() {
		for name, value := range named.Map() {
			components[kind+"/"+name] = value
		}
	}
	part := `{"openapi":"3.0.3","info":{"title":"GitHub","version":"1"}}`
	reference := regexp.MustCompile(`"#/components/(\w+)/([^"]+)"`)
	var include func(at, raw string)
	include = func(at, raw string) {
		part = must(sjson.SetRaw(part, at, raw))
		for _, ref := range reference.FindAllStringSubmatch(raw, -1) {
			if value, pending := components[ref[1]+"/"+ref[2]]; pending {
				delete(components, ref[1]+"/"+ref[2])
				include("components."+ref[1]+"."+gjson.Escape(ref[2]), value.Raw)
			}
		}
	}
	for _, operation := range operations {
		method, path, _ := strings.Cut(strings.ToLower(operation), " ")
		include("paths."+gjson.Escape(path)+"."+method, paths[path].Get(method).Raw)
	}
	return must(openapi3.NewLoader().LoadFromData([]byte(part)))
}

// inspector checks each exchange against the description.
type inspector struct {
	doc  *openapi3.T
	used map[string]bool
}

var (
	placeholder = regexp.MustCompile(`\{(\w+)\}`)
	byID        = regexp.MustCompile(`^/repositories/\d+`) // where GitHub's links and redirects lead; not described
)

func (in *inspector) match(r *http.Request) *openapi3filter.RequestValidationInput {
	for _, operation := range operations {
		pattern := regexp.MustCompile("^" + placeholder.ReplaceAllString(strings.Replace(operation, "{ref}", "(?P<ref>.+)", 1), "(?P<$1>[^/]+)") + "$")
		values := pattern.FindStringSubmatch(r.Method + " " + byID.ReplaceAllString(r.URL.Path, "/repos/"+string(widgets)))
		if values == nil {
			continue
		}
		in.used[operation] = true
		_, path, _ := strings.Cut(operation, " ")
		item := in.doc.Paths.Value(path)
		input := &openapi3filter.RequestValidationInput{
			Request: r, PathParams: map[string]string{}, Options: &openapi3filter.Options{SkipSettingDefaults: true},
			Route: &routers.Route{Spec: in.doc, Path: path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)},
		}
		for i, name := range pattern.SubexpNames() {
			input.PathParams[name] = values[i]
		}
		return input
	}
	return nil
}

func (in *inspector) checkReply(input *openapi3filter.RequestValidationInput, resp *http.Response, body []byte) error {
	return openapi3filter.ValidateResponse(input.Request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: resp.StatusCode, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: resp.StatusCode < 300},
	})
}

func (in *inspector) around(w *world) transport {
	return func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		input := in.match(r)
		if !assert.NotNil(w, input, "%s %s is not among the operations", r.Method, r.URL) {
			return w.hub.RoundTrip(r)
		}
		assert.NoError(w, openapi3filter.ValidateRequest(r.Context(), input), "%s %s", r.Method, r.URL)
		for name := range r.URL.Query() {
			described := input.Route.Operation.Parameters.GetByInAndName("query", name) != nil
			assert.True(w, described || name == "after", "%s: the description has no parameter %s", r.URL, name) // after comes from GitHub's own links
		}
		resp := must(w.hub.RoundTrip(r))
		body := must(io.ReadAll(resp.Body))
		resp.Body = io.NopCloser(bytes.NewReader(body))
		assert.NoError(w, in.checkReply(input, resp, body), "%s %s: %d", r.Method, r.URL, resp.StatusCode)
		if resp.StatusCode == http.StatusOK && gjson.GetBytes(body, "id").Exists() {
			assert.Error(w, in.checkReply(input, resp, must(sjson.DeleteBytes(body, "id"))), "%s passes without a required field", r.URL)
		}
		return resp, nil
	}
}

func TestExchangesMatchGitHubsDescription(t *testing.T) {
	openapi3.SchemaErrorDetailsDisabled = true
	in := &inspector{doc: description(t), used: map[string]bool{}}
	for _, app := range []bool{false, true} {
		play(t, fakehub.Options{}, func(w *world) {
			if w.client = tokenClient(hubURL, fakehub.Token, in.around(w)); app {
				w.client = must(New(appConfig, envOf(must(w.hub.AppKey())), Options{in.around(w)}))
			}
			useEverything(w)
		})
	}
	require.ElementsMatch(t, operations, slices.Collect(maps.Keys(in.used)))
}

func useEverything(w *world) {
	ctx, c := w.Context(), w.client
	w.repo.Fill(110)
	w.thread(1).Delete()
	w.thread(2).Transfer(must(w.hub.AddRepo("acme/other", nil)))
	w.thread(3).Label("good first issue")
	w.thread(4).Close()
	w.thread(5).Edit("No body", "")
	key, pull := w.openPull()
	for n := 1; n <= 5; n++ {
		must(c.Issue(ctx, domain.Key{Repo: widgets, Number: n}))
	}
	for range 3 {
		w.poll()
	}

	for _, vote := range []fakehub.Vote{fakehub.Approve, fakehub.RequestChanges, fakehub.Commented, fakehub.Dismissed} {
		must(pull.Review(fakehub.Maintainer, vote, "Hm", fakehub.Inline{Path: "a.go", Line: 1, Body: "Here"}))
	}
	for i := range crowd + 1 {
		pull.Comment(domain.Login(fmt.Sprint("stranger-", i)), "Me too")
	}
	must(pull.Review(fakehub.Daemon, fakehub.Pending, "Unsent"))
	head := must(w.repo.Commit(fakehub.Change{Branch: "other"}))
	require.NoError(w, cmp.Or(
		c.Comment(ctx, key, "note", "First"), c.Comment(ctx, key, "note", "Second"), c.SetStatus(ctx, widgets, head, "judge", true, "Passed"),
		w.repo.SetBranch("crucible/fix", head, true), pull.Merge(fakehub.Maintainer),
	))
	state, _, err := c.Watch(ctx, key, "")
	require.NoError(w, err)
	require.True(w, state.Rewritten)
	require.Len(w, must(c.Branches(ctx, widgets, "crucible/")), 1)
	require.False(w, must(c.CanWrite(ctx, widgets, fakehub.Stranger)))
	must(c.FindPull(ctx, widgets, widgets, "crucible/fix"))

	forked := w.newPull("crucible/forked")
	forked.From = must(w.repo.Fork("acme-bot/widgets")).Name()
	w.repo.Rename("acme/gadgets")
	require.NoError(w, c.ClosePull(ctx, must(c.OpenPull(ctx, forked)).Key))
	forked.Branch = "missing"
	_, err = c.OpenPull(ctx, forked)
	require.ErrorContains(w, err, "422")
}
