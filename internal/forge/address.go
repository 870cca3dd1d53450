package forge

import (
	"net/url"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// RepoAt returns the repository that a git URL names, if it is on the forge whose API is at
// apiURL, and whether the forge's token may be sent to that URL. It sends nothing.
func RepoAt(apiURL, gitURL string) (repo domain.Repo, takesToken bool) {
	if user, rest, scp := strings.Cut(gitURL, ":"); scp && !strings.HasPrefix(rest, "//") {
		gitURL = "ssh://" + user + "/" + rest
	}
	api, apiErr := url.Parse(apiURL)
	git, gitErr := url.Parse(gitURL)
	if apiErr != nil || gitErr != nil {
		return "", false
	}
	takesToken = servesGit(api, git)
	if !takesToken && (git.Scheme != "ssh" || !servesGit(api, &url.URL{Scheme: "https", Host: git.Hostname()})) {
		return "", false
	}
	repo, err := domain.ParseRepo(strings.TrimSuffix(strings.Trim(git.Path, "/"), ".git"))
	if err != nil {
		return "", false
	}
	return repo, takesToken
}

// servesGit reports whether git is the origin at which the forge with this API serves its repositories.
func servesGit(api, git *url.URL) bool {
	at := origin(api)
	cloud := at == "https://api.github.com" || strings.HasSuffix(at, ".ghe.com")
	return origin(git) == at || cloud && origin(git) == strings.Replace(at, "://api.", "://", 1)
}
