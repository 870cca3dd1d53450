package pack

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/crucible-dev/crucible/internal/inert"
)

const maxPathBytes = 1024

// pathProblem says why a path may not be laid over a checkout, or "".
func pathProblem(name string) string {
	switch {
	case len(name) > maxPathBytes:
		return "has too long a path"
	case !fs.ValidPath(name) || name == ".":
		return "is not a clean relative path in UTF-8: it may have no leading /, and no . or .. part"
	case strings.ContainsAny(name, "\\\n\t") || inert.Text(name) != name:
		return "has a backslash or a control character in its name"
	case slices.ContainsFunc(strings.Split(name, "/"), isDotGit):
		return "is a .git path, which would change how git runs"
	}
	return ""
}

// isDotGit knows the spellings that HFS+ and NTFS take for .git, as git does.
func isDotGit(part string) bool {
	part = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, part)
	part, _, _ = strings.Cut(part, ":")
	part = strings.TrimRight(part, ". ")
	return part == ".git" || part == "git~1"
}

// What CI systems read from a repository's root: a file, or a folder with all that is under it.
var ciPaths = []string{
	".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows", ".gitlab/ci",
	".circleci", ".buildkite", ".woodpecker", ".tekton", ".teamcity", ".semaphore", ".azure-pipelines",
	".azuredevops", ".ci", ".prow", ".zuul.d", "zuul.d", ".builds", ".harness", ".cirrus.star", ".drone.star", ".drone.jsonnet",
}

// Their YAML files, in any folder, less the extension.
var ciYAML = []string{
	"action", ".gitlab-ci", ".travis", ".drone", ".cirrus", ".woodpecker", ".prow", ".zuul", "zuul", ".appveyor", "appveyor",
	"azure-pipelines", ".azure-pipelines", "bitbucket-pipelines", "buildkite", "cloudbuild", "buildspec", "codemagic", "bitrise",
}

// IsCIConfig reports whether a file, named from a repository's root, tells a CI system what to run.
// Letter case is ignored, as some checkouts ignore it.
func IsCIConfig(name string) bool {
	name = strings.TrimPrefix(path.Clean("/"+strings.ToLower(name)), "/")
	// A file or symlink in the place of a folder that holds CI configuration changes it too.
	if slices.ContainsFunc(ciPaths, func(p string) bool { return strings.HasPrefix(name+"/", p+"/") || strings.HasPrefix(p, name+"/") }) {
		return true
	}
	base, ext := path.Base(name), path.Ext(name)
	return base == "jenkinsfile" || strings.HasPrefix(base, "jenkinsfile.") && path.Dir(name) == "." ||
		(ext == ".yml" || ext == ".yaml") && slices.Contains(ciYAML, strings.TrimSuffix(base, ext))
}
