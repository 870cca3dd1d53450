// Package location reads the addresses that profiles and --config name, and says which may carry a credential.
// Its errors never repeat an address, since a wrong one may hold a password.
package location

import (
	"errors"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// Repo is where a config repo is: BASE, BASE//FOLDER, and either with ?ref=BRANCH.
type Repo struct {
	Base   string // a git URL, or a local path
	Scheme string // https, http, ssh or file; empty for a local path
	Folder string // slash-separated; empty for the root
	Branch domain.Branch
}

var (
	errCredentials = errors.New("has credentials in it: remove them, and keep the secret in a variable")
	scpLike        = regexp.MustCompile(`^[\w.-]+@[\w.-]+:`)
)

// Parse reads a config repo's location. The parts that it could read are set even with an error.
func Parse(s string) (Repo, error) {
	base, query, hasQuery := strings.Cut(s, "?")
	r := Repo{Base: base}
	start := 0
	if scheme, _, ok := strings.Cut(base, "://"); ok {
		r.Scheme, start = strings.ToLower(scheme), len(scheme)+len("://")
	} else if scpLike.MatchString(base) {
		r.Scheme = "ssh"
	} else if hasQuery && !strings.HasPrefix(query, "ref=") {
		return Repo{Base: s}, nil
	}
	// In a local path, // is just a slash, and the repository is found by looking upwards.
	if repo, folder, ok := strings.Cut(base[start:], "//"); ok && r.Scheme != "" {
		r.Base, r.Folder = base[:start]+repo, strings.TrimPrefix(path.Clean("/"+folder), "/")
		if strings.Contains("/"+folder+"/", "/../") {
			return r, errors.New("names a folder outside the repository")
		}
	}
	if hasQuery {
		branch, ok := strings.CutPrefix(query, "ref=")
		branch, err := url.PathUnescape(branch)
		if !ok || err != nil || branch == "" || strings.ContainsAny(branch, "&?") {
			return r, errors.New("may end only in ?ref=BRANCH")
		}
		r.Branch = domain.Branch(strings.TrimPrefix(branch, "refs/heads/"))
	}
	if start == 0 || r.Scheme == "file" {
		return r, nil
	}
	if r.Scheme != "ssh" {
		return r, CheckHTTP(r.Base)
	}
	u, err := url.Parse(r.Base)
	if err != nil || u.Hostname() == "" {
		return r, errors.New("is not a URL: write ssh://git@HOST/OWNER/REPO.git")
	}
	if _, has := u.User.Password(); has {
		return r, errCredentials
	}
	return r, nil
}

// CheckHTTP accepts a URL to which a credential may be sent: https, or http that stays on the machine
// or inside a private network.
func CheckHTTP(s string) error {
	u, err := url.Parse(s)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("is not a URL such as https://HOST/PATH")
	case u.User != nil:
		return errCredentials
	case u.RawQuery != "" || u.Fragment != "":
		return errors.New("may have no ? or # part")
	case u.Scheme == "http" && !isPrivate(strings.ToLower(u.Hostname())):
		return errors.New("would send credentials unencrypted: use https:// (http:// may lead only to loopback, a private address or a .svc name)")
	}
	return nil
}

func isPrivate(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.IsLoopback() || addr.Is4() && addr.IsPrivate()
	}
	return host == "localhost" || strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc.cluster.local")
}
