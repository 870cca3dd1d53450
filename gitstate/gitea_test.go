//go:build e2e

package gitstate

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func TestGitea(t *testing.T) {
	g := testenv.StartGitea(t)
	token := tokenVar + "=" + g.Token
	create := func(t *testing.T, name string) (string, clone) {
		url, withToken := g.CreateRepo(name)
		person := newClone(t)
		person.git("remote", "add", "origin", withToken)
		return url, person
	}

	t.Run("over HTTP", func(t *testing.T) {
		url, person := create(t, "http")
		followRemote(t, person, func() *Source { return open(t, url, token) })

		s, tip := open(t, url, token), person.git("ls-remote", "origin")
		for range 100 {
			require.Empty(t, commitBack(t, s, inForce(t, s, 7), "4"))
		}
		require.Equal(t, tip, person.git("ls-remote", "origin"))

		_, err := open(t, url, tokenVar+"=wrong").Current(t.Context())
		require.ErrorContains(t, err, "the token in "+tokenVar)
	})

	t.Run("over SSH", func(t *testing.T) {
		_, person := create(t, "ssh")
		private, public := newKey(t)
		g.Post("/repos/maintainer/ssh/keys", fmt.Sprintf(`{"title": "crucible", "key": %q}`, ssh.MarshalAuthorizedKey(public)))
		url, key, known := "ssh://git@"+g.SSHAddr+"/maintainer/ssh.git", sshKeyVar+"="+private, knownhosts.Line([]string{g.SSHAddr}, hostKey(t, g.SSHAddr))
		followRemote(t, person, func() *Source { return open(t, url, key, knownHostsVar+"="+known) })

		home := t.TempDir()
		write(t, home, ".ssh/known_hosts", known)
		inForce(t, open(t, url, key, "HOME="+home), 7)

		stranger, strangersPublic := newKey(t)
		for want, env := range map[string][]string{
			"ssh-keyscan":             {key},
			"must hold the text of":   {"HOME=" + home},
			"the key in " + sshKeyVar: {sshKeyVar + "=" + stranger, "HOME=" + home},
			"is not the known one":    {key, knownHostsVar + "=" + knownhosts.Line([]string{g.SSHAddr}, strangersPublic)},
		} {
			_, err := open(t, url, env...).Current(t.Context())
			require.ErrorContains(t, err, want)
		}
	})

	t.Run("a refused push", func(t *testing.T) {
		url, person := create(t, "protected")
		person.push(profilePath, budget(1))
		refused := func(s *Source, daily int) {
			_, err := s.CommitBack(t.Context(), inForce(t, s, daily), manifests("one"))
			require.ErrorContains(t, err, "deploy.branch")
			_, passing := errors.AsType[*domain.WaitError](err)
			require.False(t, passing)
			inForce(t, s, daily)
		}
		refused(open(t, url, tokenVar+"="+g.NewToken("read:repository")), 1)

		g.Post("/repos/maintainer/protected/branch_protections", `{"rule_name": "main", "enable_push": true, "protected_file_patterns": "rendered/**"}`)
		s := open(t, url, token)
		refused(s, 1)
		person.push(profilePath, budget(2)+deployBranch)
		commit := commitBack(t, s, inForce(t, s, 2), "one")
		require.True(t, strings.HasPrefix(person.git("ls-remote", "origin", "manifests"), string(commit)+"\t"))
	})

	t.Run("an outage", func(t *testing.T) {
		url, person := create(t, "outage")
		person.push(profilePath, budget(1))
		s := open(t, url, token)
		cfg := inForce(t, s, 1)
		g.Stop()
		_, err := s.Current(t.Context())
		require.IsType(t, &domain.WaitError{}, err)
		_, err = s.CommitBack(t.Context(), cfg, manifests("one"))
		require.IsType(t, &domain.WaitError{}, err)
		g.Start()
		require.NotEmpty(t, commitBack(t, s, cfg, "one"))
	})
}

func newKey(t *testing.T) (private string, public ssh.PublicKey) {
	pub, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	public, err = ssh.NewPublicKey(pub)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), public
}

// hostKey does what ssh-keyscan does.
func hostKey(t *testing.T, addr string) (key ssh.PublicKey) {
	seen := errors.New("seen")
	_, err := ssh.Dial("tcp", addr, &ssh.ClientConfig{HostKeyCallback: func(_ string, _ net.Addr, k ssh.PublicKey) error { key = k; return seen }})
	require.ErrorIs(t, err, seen)
	return key
}
