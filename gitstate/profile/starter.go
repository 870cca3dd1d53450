package profile

import (
	"bytes"
	"embed"
	"errors"
	"path"
	"regexp"
	"text/template"

	"github.com/crucible-dev/crucible/internal/domain"
)

//go:embed starter
var starter embed.FS

// Starter returns the files of a new config repo, its profile first. The CI check is pinned to version if
// that is a release.
func Starter(name string, repo domain.Repo, version string) ([]domain.File, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	templates, err := template.ParseFS(starter, "starter/*")
	if err != nil {
		return nil, err
	}
	values := struct {
		Repo    domain.Repo
		Version string
	}{repo, "latest"}
	if release := regexp.MustCompile(`^v?(\d+\.\d+\.\d+)$`).FindStringSubmatch(version); release != nil {
		values.Version = "v" + release[1]
	}
	var text, workflow bytes.Buffer
	editorSchema, err := JSONSchema()
	err = errors.Join(err, templates.ExecuteTemplate(&text, "profile.yaml", values), templates.ExecuteTemplate(&workflow, "workflow.yaml", values))
	return []domain.File{
		{Path: path.Join(Dir, name+".yaml"), Data: text.Bytes()},
		{Path: "profile.schema.json", Data: editorSchema},
		{Path: ".gitignore", Data: []byte(".crucible/\n")},
		{Path: ".github/workflows/crucible.yaml", Data: workflow.Bytes()},
	}, err
}
