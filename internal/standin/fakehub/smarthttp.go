package fakehub

import (
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/crucible-dev/crucible/internal/domain"
)

var gitPath = regexp.MustCompile(`^/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)$`)

const pushService = "git-receive-pack"

func (h *Hub) serveGit(w http.ResponseWriter, r *http.Request, name domain.Repo, endpoint string, forced int) {
	repo, status := h.admitGit(r, name, endpoint == pushService || r.URL.Query().Get("service") == pushService)
	if forced != 0 {
		status = forced
	}
	if status != http.StatusOK {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, http.StatusText(status), status)
		return
	}
	git, err := exec.LookPath("git")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Dir: h.opts.Dir, Env: append(h.gitEnv(),
		"GIT_PROJECT_ROOT="+h.opts.Dir, "GIT_HTTP_EXPORT_ALL=1", "PATH_INFO=/"+filepath.Base(repo.dir())+"/"+endpoint)}
	if endpoint != pushService {
		backend.ServeHTTP(w, r)
		return
	}
	// The pusher hears back only once the API shows the push.
	held := httptest.NewRecorder()
	unlock := h.lock()
	backend.ServeHTTP(held, r)
	err = repo.readBranches()
	unlock()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	maps.Copy(w.Header(), held.Header())
	w.WriteHeader(held.Code)
	_, _ = held.Body.WriteTo(w) // a client that has gone needs no reply
}

func (h *Hub) admitGit(r *http.Request, name domain.Repo, push bool) (*Repo, int) {
	defer h.lock()()
	h.counts.Git++
	repo := h.names[name]
	switch login, known := h.identify(r); {
	case !known, login == "" && (push || !repo.visibleTo(login)):
		return nil, http.StatusUnauthorized
	case !repo.visibleTo(login) || !repo.hasGit():
		return nil, http.StatusNotFound
	case push && (repo.archived || !repo.writableBy(login)):
		return nil, http.StatusForbidden
	}
	return repo, http.StatusOK
}
