package web

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/view"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

//go:embed templates static
var files embed.FS

// How much of a long list a page shows.
const (
	issuesPerPage   = 50
	parkedPerReason = 5
)

func (s *Server) routePages(mux *http.ServeMux) {
	templates := template.Must(template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html"))
	write := func(w http.ResponseWriter, status int, name string, data any) {
		var page strings.Builder
		if err := templates.ExecuteTemplate(&page, name+".html", data); err != nil {
			http.Error(w, err.Error(), s.statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		// The templates escape markup; this takes out what would reorder the text around it.
		_, _ = io.WriteString(w, inert.Text(page.String()))
	}
	route := func(pattern, name string, read func(*http.Request) (any, error)) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if data, err := read(r); err == nil {
				write(w, http.StatusOK, name, data)
			} else {
				write(w, s.statusOf(err), "error", err.Error())
			}
		})
	}
	route("/{$}", "overview", func(r *http.Request) (any, error) { return view.Overview.Answer(r.Context(), s.local, struct{}{}) })
	route("/inbox", "inbox", func(r *http.Request) (any, error) {
		return view.Inbox.Answer(r.Context(), s.local, view.InboxArgs{PerReason: parkedPerReason})
	})
	route("/issues", "issues", func(r *http.Request) (any, error) { return s.issuesPage(r) })
	route("/issues/{owner}/{name}/{number}", "issue", func(r *http.Request) (any, error) {
		key := r.PathValue("owner") + "/" + r.PathValue("name") + "#" + r.PathValue("number")
		return view.Show.Answer(r.Context(), s.local, view.ShowArgs{Key: key})
	})
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		write(w, http.StatusNotFound, "error", "There is no such page.")
	})
}

// issuesPage is a page of the list, and the filter that chose it.
type issuesPage struct {
	view.Listing
	Filter state.IssueFilter
	Status reconcile.Status
	Number int
	query  url.Values
}

func (s *Server) issuesPage(r *http.Request) (page issuesPage, err error) {
	query := r.URL.Query()
	number, _ := strconv.ParseInt(query.Get("page"), 10, 32)
	page = issuesPage{Status: reconcile.Status(query.Get("status")), Number: max(1, int(number)), query: query}
	page.Filter = state.IssueFilter{
		Repo: domain.Repo(strings.ToLower(query.Get("repo"))), Tier: domain.Tier(query.Get("tier")), Reason: reconcile.Reason(query.Get("reason")),
		Search: query.Get("q"), Offset: (page.Number - 1) * issuesPerPage, Limit: issuesPerPage,
	}
	if page.Status != "" {
		page.Filter.Statuses = []reconcile.Status{page.Status}
	}
	page.Listing, err = view.List.Answer(r.Context(), s.local, page.Filter)
	return page, err
}

// With links to the first page of the same list with one parameter changed.
func (p issuesPage) With(name string, value any) string {
	query := url.Values{}
	for key := range p.query {
		if key != "page" && key != name && p.query.Get(key) != "" {
			query.Set(key, p.query.Get(key))
		}
	}
	if text := fmt.Sprint(value); text != "" {
		query.Set(name, text)
	}
	return (&url.URL{Path: "/issues", RawQuery: query.Encode()}).String()
}

// Total is how many issues the list has, but for the search.
func (p issuesPage) Total() int {
	if p.Status != "" {
		return p.Counts[p.Status]
	}
	return sum(p.Counts)
}
