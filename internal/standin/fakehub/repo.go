package fakehub

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Role is a person's access to a repository.
type Role string

// Roles. The zero Role is none.
const (
	Read     Role = "read"
	Triage   Role = "triage"
	Write    Role = "write"
	Maintain Role = "maintain"
	Admin    Role = "admin"
)

// DefaultBranch is every repository's.
const DefaultBranch domain.Branch = "main"

// Status is a commit status.
type Status struct {
	Context     string `json:"context"`
	State       string `json:"state"`
	Description string `json:"description"`
}

// Repo is a repository on the hub.
type Repo struct {
	hub      *Hub
	id       int64
	name     domain.Repo
	parent   *Repo
	private  bool
	archived bool
	stars    int
	roles    map[domain.Login]Role
	branches map[domain.Branch]domain.Commit
	statuses map[domain.Commit][]Status
	threads  map[int]*Thread
	last     int       // the highest thread number
	pulls    []*Thread // those with this base, oldest first
	outgoing []*Thread // those whose head is here
	index    issueIndex
}

// AddRepo makes a public repository whose default branch holds files. With none it is empty.
func (h *Hub) AddRepo(name domain.Repo, files Files) (*Repo, error) {
	defer h.lock()()
	r, err := h.addRepo(name, nil)
	if err == nil && len(files) > 0 {
		_, err = r.commit(Change{By: Maintainer, Message: "Start the project", Files: files})
	}
	return r, err
}

// Fork copies the repository's branches to a new one.
func (r *Repo) Fork(name domain.Repo) (*Repo, error) {
	defer r.hub.lock()()
	return r.hub.addRepo(name, r)
}

func (h *Hub) addRepo(name domain.Repo, parent *Repo) (*Repo, error) {
	if old := h.names[name]; old != nil && old.name == name {
		return nil, fmt.Errorf("add %s: it exists", name)
	}
	r := &Repo{
		hub: h, id: h.nextID(), name: name, parent: parent,
		roles:    map[domain.Login]Role{Maintainer: Admin, Daemon: Write, App: Write},
		branches: map[domain.Branch]domain.Commit{}, statuses: map[domain.Commit][]Status{}, threads: map[int]*Thread{},
	}
	if parent != nil {
		maps.Copy(r.branches, parent.branches)
	}
	h.repos[r.id], h.names[name] = r, r
	return r, r.initGit()
}

// Repo finds a repository by its present or a former name; nil if there is none.
func (h *Hub) Repo(name domain.Repo) *Repo {
	defer h.lock()()
	return h.names[name]
}

// Name is the repository's present name.
func (r *Repo) Name() domain.Repo {
	defer r.hub.lock()()
	return r.name
}

// CloneURL is where a listening hub serves the repository to git.
func (r *Repo) CloneURL() string { return r.hub.URL() + "/" + string(r.Name()) + ".git" }

// Grant sets a person's role.
func (r *Repo) Grant(login domain.Login, role Role) {
	defer r.hub.lock()()
	r.roles[lower(login)] = role
}

// Rename moves the repository. The old name redirects until another repository takes it.
func (r *Repo) Rename(name domain.Repo) {
	defer r.hub.lock()()
	r.name, r.hub.names[name] = name, r
}

// SetPrivate hides the repository from those with no role, or shows it again.
func (r *Repo) SetPrivate(private bool) {
	defer r.hub.lock()()
	r.private = private
}

// SetArchived makes the repository read-only, or writable again.
func (r *Repo) SetArchived(archived bool) {
	defer r.hub.lock()()
	r.archived = archived
}

// Star adds a star, which changes the ETag of every pull request.
func (r *Repo) Star() {
	defer r.hub.lock()()
	r.stars++
}

// Branches returns each branch's head.
func (r *Repo) Branches() map[domain.Branch]domain.Commit {
	defer r.hub.lock()()
	return maps.Clone(r.branches)
}

// Statuses returns a commit's statuses, oldest first.
func (r *Repo) Statuses(commit domain.Commit) []Status {
	defer r.hub.lock()()
	return slices.Clone(r.statuses[commit])
}

func (r *Repo) visibleTo(login domain.Login) bool {
	return r != nil && (!r.private || r.roles[lower(login)] != "")
}

// permission is the coarse form of a role that GitHub reports.
func (r *Repo) permission(login domain.Login) Role {
	switch role := r.roles[lower(login)]; {
	case role == Admin:
		return Admin
	case role == Write, role == Maintain:
		return Write
	case r.visibleTo(login):
		return Read
	}
	return "none"
}

func (r *Repo) writableBy(login domain.Login) bool {
	permission := r.permission(login)
	return permission == Admin || permission == Write
}

func lower(login domain.Login) domain.Login { return domain.Login(strings.ToLower(string(login))) }

func isBot(login domain.Login) bool { return strings.HasSuffix(string(login), "[bot]") }
