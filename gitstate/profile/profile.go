// Package profile loads and validates profiles.
package profile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/schema"
)

// Where a config folder keeps its profiles, and its own rules for them.
const (
	Dir        = "profiles"
	SchemaFile = "schema.cue"
)

const overrideGrounded = "CONTROLLER_PRESCOPE_GROUNDED"

// Parse validates a profile against the built-in schema. The file's name says whether it is CUE.
func Parse(filename string, data []byte) (*domain.Profile, error) {
	return Files{Path: filename, Data: data}.parse()
}

// Load reads and validates a config folder's profile. It leaves the Revision empty.
func Load(fsys fs.FS, name string, env domain.Env) (domain.Config, error) {
	files, err := Read(fsys, name)
	if err != nil {
		return domain.Config{}, err
	}
	return files.Load(env)
}

// Files is all that a config folder says about one profile.
type Files struct {
	Path   string `json:"path"`
	Data   []byte `json:"data"`
	Schema []byte `json:"schema"` // nil when the folder has none
}

// Digest identifies the files.
func (f Files) Digest() domain.Digest {
	return domain.DigestOf(fmt.Appendf(nil, "%s %s %s %t", f.Path, domain.DigestOf(f.Data), domain.DigestOf(f.Schema), f.Schema == nil))
}

// Load validates the files, and applies the variables that override a field.
func (f Files) Load(env domain.Env) (domain.Config, error) {
	p, err := f.parse()
	faults := schema.FaultsOf(f.Path, err)
	name, _ := NameOf(path.Base(f.Path))
	cfg := domain.Config{Name: name, Profile: p}
	if text := strings.TrimSpace(env(overrideGrounded)); text != "" {
		on, ok := schema.ParseBool(text)
		if text == "0" || text == "1" {
			on, ok = text == "1", true
		}
		if !ok {
			faults = append(faults, schema.NewFault(overrideGrounded, 0, "", "must be true or false, not %q", text))
		} else if p != nil {
			p.PrescopeGrounded = on
			cfg.Overrides = []string{fmt.Sprintf("%s sets prescope_grounded to %t", overrideGrounded, on)}
		}
	}
	if faults != nil {
		return domain.Config{}, faults
	}
	return cfg, nil
}

func (f Files) parse() (*domain.Profile, error) {
	doc, err := schema.Parse(f.Path, f.Data)
	if err != nil {
		return nil, err
	}
	var p domain.Profile
	doc.Decode(schema.Profile(), &p)
	checkRules(doc, &p)
	if f.Schema != nil {
		doc.Tighten(SchemaFile, f.Schema)
	}
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return &p, nil
}

var namePattern = regexp.MustCompile(`^\w[\w.-]*$`)

// CheckName refuses a name that could not be a file in profiles/ and a folder in rendered/.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a profile's name: write NAME for %s/NAME.yaml, in letters, digits, dots and hyphens", name, Dir)
	}
	return nil
}

// NameOf returns the profile that a file in Dir holds, if it holds one.
func NameOf(file string) (string, bool) {
	ext := path.Ext(file)
	name := strings.TrimSuffix(file, ext)
	return name, slices.Contains([]string{".yaml", ".yml", ".json", ".cue"}, strings.ToLower(ext)) && CheckName(name) == nil
}

// Names lists a config folder's profiles in order. A folder with none is an error.
func Names(fsys fs.FS) ([]string, error) {
	files, err := list(fsys)
	return sortedNames(files), err
}

func list(fsys fs.FS) (map[string][]string, error) {
	entries, err := fs.ReadDir(fsys, Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list profiles: %w", err)
	}
	files := map[string][]string{}
	for _, entry := range entries {
		if name, ok := NameOf(entry.Name()); ok && !entry.IsDir() {
			files[name] = append(files[name], path.Join(Dir, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, schema.Refuse(Dir+"/", 0, "holds no profile: run `crucible init OWNER/REPO`, or name your config repo with --config")
	}
	return files, nil
}

func sortedNames(files map[string][]string) []string { return slices.Sorted(maps.Keys(files)) }

// Read finds a profile's files. What the folder's content is to blame for is a schema.Faults.
func Read(fsys fs.FS, name string) (Files, error) {
	if err := CheckName(name); err != nil {
		return Files{}, err
	}
	files, err := list(fsys)
	if err != nil {
		return Files{}, err
	}
	switch paths := files[name]; len(paths) {
	case 0:
		return Files{}, schema.Refuse(path.Join(Dir, name+".yaml"), 0, "does not exist: --profile may be %s", strings.Join(sortedNames(files), ", "))
	case 1:
	default:
		return Files{}, schema.Refuse(paths[0], 0, "%s holds the same profile: keep one", paths[1])
	}
	f := Files{Path: files[name][0]}
	if f.Data, err = readFile(fsys, f.Path); err != nil {
		return Files{}, err
	}
	if f.Schema, err = readFile(fsys, SchemaFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Files{}, err
	}
	return f, nil
}

// readFile stops just past the limit, where parsing refuses the file.
func readFile(fsys fs.FS, name string) ([]byte, error) {
	// A symlink that leads nowhere is not an absent file: a lost schema.cue would lift its rules.
	_, linkErr := fs.Lstat(fsys, name)
	if info, err := fs.Stat(fsys, name); err == nil && !info.Mode().IsRegular() || linkErr == nil && errors.Is(err, fs.ErrNotExist) {
		return nil, schema.Refuse(name, 0, "is not a regular file, or a symlink to one")
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, fmt.Errorf("read profile: %w", err)
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, schema.MaxBytes+1))
}
