package forge_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/testenv"
)

func TestRepoAt(t *testing.T) {
	const cloud, config = "https://api.github.com", domain.Repo("acme/config")
	for _, c := range []struct {
		api, git   string
		repo       domain.Repo
		takesToken bool
	}{
		{cloud, "https://github.com/Acme/config.git", config, true},
		{cloud, "git@github.com:acme/config.git", config, false},
		{"https://git.example/api/v3", "https://git.example/acme/config", config, true},
		{cloud, "http://github.com/acme/config.git", "", false},
		{cloud, "https://github.com.example/acme/config.git", "", false},
		{"http://127.0.0.1:1", "http://127.0.0.1:2/acme/config.git", "", false},
		{cloud, "", "", false},
	} {
		repo, takesToken := forge.RepoAt(c.api, c.git)
		require.Equal(t, c.repo, repo, c.git)
		require.Equal(t, c.takesToken, takesToken, c.git)
	}
}

func TestTheAPIMayBeWhereverAProfileMayPutIt(t *testing.T) {
	for url, allowed := range map[string]bool{
		"http://10.0.0.7:3000/api/v1": true, "http://gitea.git.svc/api/v1": true, "http://git.example": false, "https://git.example?a=b": false,
	} {
		_, err := forge.New(domain.Forge{APIURL: url, TokenEnv: "TOKEN"}, testenv.Env(t, "TOKEN=made-up"), forge.Options{})
		require.Equal(t, allowed, err == nil, "%s: %v", url, err)
	}
}
