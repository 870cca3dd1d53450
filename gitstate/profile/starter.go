package profile

import (
	_ "embed" // for the starter's files
	"path"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

var (
	//go:embed starter/profile.yaml
	starterProfile string
	//go:embed starter/workflow.yaml
	starterWorkflow []byte
)

// Starter returns the files of a new config repo, its profile first.
func Starter(name string, repo domain.Repo) ([]domain.File, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	editorSchema, err := JSONSchema()
	return []domain.File{
		{Path: path.Join(Dir, name+".yaml"), Data: []byte(strings.ReplaceAll(starterProfile, "OWNER/REPO", string(repo)))},
		{Path: "profile.schema.json", Data: editorSchema},
		{Path: ".gitignore", Data: []byte(".crucible/\n")},
		{Path: ".github/workflows/crucible.yaml", Data: starterWorkflow},
	}, err
}
