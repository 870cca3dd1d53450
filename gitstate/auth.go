package gitstate

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/skeema/knownhosts"

	"github.com/crucible-dev/crucible/internal/inert"
)

// The variables that give access to a remote. They hold the secrets themselves, as a Secret's keys do.
const (
	tokenVar      = "CRUCIBLE_CONFIG_TOKEN"
	sshKeyVar     = "CRUCIBLE_CONFIG_SSH_KEY"
	knownHostsVar = "CRUCIBLE_CONFIG_KNOWN_HOSTS"
)

// callTimeout keeps a server that never answers from hiding every later revision.
const callTimeout = 2 * time.Minute

// A person's ~/.ssh/config could send us to another host than the one whose key we look up.
func init() { ssh.DefaultSSHConfig = nil }

// call does one exchange with the remote. It returns when ctx ends, although go-git's SSH handshake does
// not: what it abandons writes only to a store of its own.
func call[T any](ctx context.Context, r *remote, exchange func(context.Context, transport.AuthMethod) (T, error)) (zero T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	auth, err := r.auth(ctx)
	if err != nil {
		return zero, err
	}
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = exchange(ctx, auth)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return zero, ctx.Err()
	case err := <-done:
		if err != nil {
			return zero, explain(err, auth)
		}
		return value, nil
	}
}

// serverError words an error for logs and commit statuses. A server's reply is in it, and could be a
// whole page, or repeat our token.
type serverError struct {
	text  string
	cause error
}

func (e *serverError) Error() string { return e.text }

func (e *serverError) Unwrap() error { return e.cause }

func explain(err error, auth transport.AuthMethod) error {
	text := err.Error()
	if basic, ok := auth.(*http.BasicAuth); ok {
		encoded := base64.StdEncoding.EncodeToString([]byte(basic.Username + ":" + basic.Password))
		text = strings.NewReplacer(basic.Password, "[secret]", encoded, "[secret]").Replace(text)
	}
	text = inert.Head(strings.TrimRight(inert.Line(text), ": "), 300)
	switch {
	case knownhosts.IsHostKeyChanged(err) || strings.Contains(text, "no common algorithm for host key"):
		text += "; the host's key is not the known one, so find out why before you replace it"
	case knownhosts.IsHostUnknown(err):
		text += "; put the output of ssh-keyscan in " + knownHostsVar + ", or in ~/.ssh/known_hosts"
	case strings.Contains(text, "ssh: unable to authenticate"):
		err = errors.Join(err, transport.ErrAuthenticationRequired)
	}
	return &serverError{text, err}
}

func (r *remote) auth(ctx context.Context) (transport.AuthMethod, error) {
	switch r.where.Scheme {
	case "file":
		return nil, nil
	case "ssh":
		return r.sshAuth()
	}
	token := r.opts.Env.Secret(tokenVar)
	if token == "" && r.opts.Token != nil {
		var err error
		if token, err = r.opts.Token(ctx, r.where.Base); err != nil {
			return nil, err
		}
	}
	if password := strings.TrimSpace(token.Reveal()); password != "" {
		return &http.BasicAuth{Username: "x-access-token", Password: password}, nil
	}
	return nil, nil
}

func (r *remote) sshAuth() (transport.AuthMethod, error) {
	endpoint, err := transport.NewEndpoint(r.where.Base)
	if err != nil {
		return nil, err
	}
	keys, err := ssh.NewPublicKeys(cmp.Or(endpoint.User, "git"), []byte(r.opts.Env.Secret(sshKeyVar).Reveal()), "")
	if err != nil {
		return nil, fmt.Errorf("%s must hold the text of a private key that has no passphrase, such as a deploy key: %w", sshKeyVar, err)
	}
	hosts, err := r.knownHosts()
	if err != nil {
		return nil, fmt.Errorf("read the known hosts, which %s or ~/.ssh/known_hosts must list as ssh-keyscan prints them: %w", knownHostsVar, err)
	}
	keys.HostKeyCallback = hosts.HostKeyCallback()
	keys.HostKeyAlgorithms = hosts.HostKeyAlgorithms(net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, ssh.DefaultPort))))
	return keys, nil
}

func (r *remote) knownHosts() (*knownhosts.HostKeyDB, error) {
	lines := r.opts.Env(knownHostsVar)
	if lines == "" {
		files := []string{filepath.Join(cmp.Or(r.opts.Env("HOME"), "/"), ".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"}
		return knownhosts.NewDB(slices.DeleteFunc(files, func(f string) bool { return !exists(f) })...)
	}
	// The parser takes only files.
	file, err := os.CreateTemp(r.opts.Env("TMPDIR"), "known_hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(lines)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.NewDB(file.Name())
}
