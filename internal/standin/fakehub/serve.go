package fakehub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/crucible-dev/crucible/internal/domain"
)

const enterprisePrefix = "/api/v3"

// call is one API request, with what its path names.
type call struct {
	*http.Request
	site
	body   []byte
	header http.Header // of the reply
	login  domain.Login
	repo   *Repo
	rest   string // the path after the repository
	thread *Thread
	out    reply
}

type reply struct {
	status int
	body   string
}

var notFound = refuse(http.StatusNotFound, "Not Found")

func found(body string) reply { return reply{http.StatusOK, body} }

func created(body string) reply { return reply{http.StatusCreated, body} }

func refuse(status int, message string) reply {
	return reply{status, fmt.Sprintf(`{"message":%s,"documentation_url":"https://docs.github.com/rest"}`, quote(message))}
}

func invalid(message string) reply {
	return reply{http.StatusUnprocessableEntity, fmt.Sprintf(
		`{"message":"Validation Failed","errors":[{"code":"custom","message":%s}],"documentation_url":"https://docs.github.com/rest"}`, quote(message))}
}

func (c *call) decode(into any) bool { return json.Unmarshal(c.body, into) == nil }

func (c *call) redirect(to *Repo, rest string) reply {
	target := *c.URL
	target.Scheme, target.Host, target.RawPath, target.Path = "", "", "", fmt.Sprintf("/repositories/%d%s", to.id, rest)
	c.header.Set("Location", c.api+target.String())
	if c.Method == http.MethodGet {
		return refuse(http.StatusMovedPermanently, "Moved Permanently")
	}
	return refuse(http.StatusTemporaryRedirect, "Moved Permanently")
}

// serve answers a request, or returns an error if the connection is to drop instead.
func (h *Hub) serve(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	// CGI cannot take a chunked body, which git sends for a large push.
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	fault, latency := h.disturbance(r.Method, r.URL.RequestURI())
	if latency > 0 {
		select {
		case <-time.After(latency):
		case <-r.Context().Done():
		}
	}
	if fault.Before != nil {
		fault.Before()
	}
	if err := r.Context().Err(); err != nil {
		return err
	}
	if fault.Lose {
		w, err = httptest.NewRecorder(), errors.New("connection reset by the stand-in")
	}
	if match := gitPath.FindStringSubmatch(r.URL.Path); match != nil {
		h.serveGit(w, r, domain.Repo(strings.ToLower(match[1])), match[2], fault.Status)
		return err
	}
	out := h.serveAPI(w.Header(), r, body, fault.Status)
	w.WriteHeader(out.status)
	_, _ = io.WriteString(w, out.body) // a client that has gone needs no reply
	return err
}

type callKey struct{}

func (h *Hub) serveAPI(header http.Header, r *http.Request, body []byte, forced int) reply {
	defer h.lock()()
	c := &call{body: body, header: header, out: notFound}
	c.Request = r.Clone(context.WithValue(r.Context(), callKey{}, c))
	c.web = cmp.Or(r.URL.Scheme, "http") + "://" + r.Host
	c.api = c.web
	if path, ok := strings.CutPrefix(r.URL.Path, enterprisePrefix); ok {
		c.api, c.URL.Path, c.URL.RawPath = c.web+enterprisePrefix, path, ""
	}
	header.Set("Date", h.now().Format(http.TimeFormat))
	header.Set("Content-Type", "application/json; charset=utf-8")

	var out reply
	var known bool
	minting := strings.HasPrefix(c.URL.Path, "/app/")
	switch c.login, known = h.identify(r); {
	case forced != 0:
		out = refuse(forced, http.StatusText(forced))
	case r.UserAgent() == "":
		out = refuse(http.StatusForbidden, "Request forbidden by administrative rules: send a User-Agent header.")
	case minting:
		out = h.dispatch(c)
	case !known:
		out = refuse(http.StatusUnauthorized, "Bad credentials")
	default:
		out = h.limited(c, h.dispatch)
	}

	h.counts.Requests++
	if out.status == http.StatusNotModified {
		h.counts.Conditional++
	} else {
		h.counts.Counted++
	}
	if r.Method != http.MethodGet && !minting {
		h.counts.Writes++
	}
	return out
}

// dispatch runs a route, and makes its answer conditional. An ETag holds for one token only.
func (h *Hub) dispatch(c *call) reply {
	h.routes.ServeHTTP(httptest.NewRecorder(), c.Request)
	if c.Method != http.MethodGet || c.out.status != http.StatusOK {
		return c.out
	}
	etag := fmt.Sprintf(`W/"%08x%08x%x"`, crc32.ChecksumIEEE([]byte(tokenOf(c.Request))), crc32.ChecksumIEEE([]byte(c.out.body)), len(c.out.body))
	c.header.Set("ETag", etag)
	if c.Header.Get("If-None-Match") == etag {
		return reply{status: http.StatusNotModified}
	}
	return c.out
}

func (h *Hub) route() *http.ServeMux {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(*call) reply) {
		mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
			c := r.Context().Value(callKey{}).(*call)
			c.Request = r
			c.out = answer(c)
		})
	}
	handle("GET /user", (*call).getUser)
	handle("POST /app/installations/{installation}/access_tokens", h.mintToken)
	for pattern, answer := range map[string]func(*call) reply{
		"GET ":                                  (*call).getRepo,
		"GET /collaborators":                    (*call).listCollaborators,
		"GET /collaborators/{login}/permission": (*call).getPermission,
		"GET /git/matching-refs/{ref...}":       (*call).listRefs,
		"POST /statuses/{commit}":               (*call).postStatus,
		"GET /issues":                           (*call).listIssues,
		"GET /issues/{number}":                  (*call).getIssue,
		"GET /issues/{number}/events":           (*call).listEvents,
		"GET /issues/{number}/comments":         (*call).listComments,
		"POST /issues/{number}/comments":        (*call).postComment,
		"PATCH /issues/comments/{comment}":      (*call).patchComment,
		"GET /pulls":                            (*call).listPulls,
		"POST /pulls":                           (*call).postPull,
		"GET /pulls/{number}":                   (*call).getPull,
		"PATCH /pulls/{number}":                 (*call).patchPull,
		"GET /pulls/{number}/reviews":           (*call).listReviews,
		"GET /pulls/{number}/comments":          (*call).listInline,
	} {
		method, rest, _ := strings.Cut(pattern, " ")
		for _, root := range []string{"/repos/{owner}/{name}", "/repositories/{id}"} {
			handle(method+" "+root+rest, func(c *call) reply {
				c.rest = strings.TrimPrefix(c.URL.Path, strings.NewReplacer(
					"{owner}", c.PathValue("owner"), "{name}", c.PathValue("name"), "{id}", c.PathValue("id")).Replace(root))
				return h.inRepo(c, answer)
			})
		}
	}
	return mux
}

// inRepo finds the repository and the thread that a path names, and answers for those that have moved or gone.
func (h *Hub) inRepo(c *call, answer func(*call) reply) reply {
	name := domain.Repo(strings.ToLower(c.PathValue("owner") + "/" + c.PathValue("name")))
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 64)
	switch c.repo = cmp.Or(h.repos[id], h.names[name]); {
	case !c.repo.visibleTo(c.login):
		return notFound
	case id == 0 && name != c.repo.name:
		return c.redirect(c.repo, c.rest)
	case c.Method != http.MethodGet && c.login == "":
		return refuse(http.StatusUnauthorized, "Requires authentication")
	case c.Method != http.MethodGet && c.repo.archived:
		return refuse(http.StatusForbidden, "Repository was archived so is read-only.")
	case c.PathValue("number") == "":
		return answer(c)
	}
	number, _ := strconv.Atoi(c.PathValue("number"))
	switch c.thread = c.repo.threads[number]; {
	case c.thread == nil, strings.HasPrefix(c.rest, "/pulls/") && c.thread.pull == nil:
		return notFound
	case c.thread.movedTo != nil:
		to := c.thread.movedTo
		if !to.repo.visibleTo(c.login) {
			return notFound
		}
		return c.redirect(to.repo, strings.Replace(c.rest, strconv.Itoa(number), strconv.Itoa(to.row.Number), 1))
	case c.thread.gone:
		return refuse(http.StatusGone, "This issue was deleted")
	}
	return answer(c)
}
