// Package projects holds what tests give to agents in the sandbox: small projects on real toolchains, and a survey.
package projects

import (
	"archive/zip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/testenv"
)

type files = map[string]string

// Project is a real project whose add subtracts, with a dependency that only setup can fetch.
type Project struct {
	Files       files
	Setup, Test string
	Source      string // the file with the bug
	Check       string // the judge's file
	CheckText   string
	Run, Expect string
}

// Repair is the shell command that mends the bug.
func (p Project) Repair() string { return "sed -i 's/a - b/a + b/' " + p.Source }

// Scope is the shell command that writes the project's pack.
func (p Project) Scope() string {
	return fmt.Sprintf(`cd "$CRUCIBLE_OUT"; mkdir -p "$(dirname files/%[1]s)"; cat > files/%[1]s <<'EOF'
%[2]sEOF
echo '{"goal": "add adds", "judge": {"kind": "test", "run": %[3]q, "expect": %[4]q}, "ship": [%[1]q]}' > pack.yaml
cd /crucible/repo; %[5]s; git diff > "$CRUCIBLE_OUT/good.patch"`, p.Check, p.CheckText, p.Run, p.Expect, p.Repair())
}

// Path is a PATH=... with the pinned agent programs, the named toolchains and the system's programs.
func Path(t *testing.T, programs ...string) string {
	dirs := []string{filepath.Dir(testenv.Tool(t, "npm/node_modules/.bin/claude"))}
	for _, name := range append(programs, "node", "git", "bwrap") {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		dirs = append(dirs, filepath.Dir(path))
	}
	return "PATH=" + strings.Join(append(dirs, "/usr/bin", "/bin"), ":")
}

// WriteFiles writes files, and their folders, under dir.
func WriteFiles(t *testing.T, dir string, content files) {
	for name, text := range content {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func writeZip(t *testing.T, path string, content files) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	for name, text := range content {
		w, err := archive.Create(name)
		require.NoError(t, err)
		_, err = w.Write([]byte(text))
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

func prepare(t *testing.T, dir, script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, testenv.Environ(t)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// Go is a module whose dependency is in a module proxy, the folder registry.
func Go(t *testing.T, registry string) Project {
	const depMod = "module example.com/dep\n"
	writeZip(t, registry+"/example.com/dep/@v/v1.0.0.zip", files{"example.com/dep@v1.0.0/go.mod": depMod, "example.com/dep@v1.0.0/dep.go": "package dep\n\nconst Zero = 0\n"})
	WriteFiles(t, registry, files{"example.com/dep/@v/v1.0.0.mod": depMod, "example.com/dep/@v/v1.0.0.info": `{"Version": "v1.0.0"}`})
	download := "GOPROXY=file://" + registry + " GOSUMDB=off GOTOOLCHAIN=local go mod download"
	p := Project{
		Files: files{
			"go.mod":      "module example.com/calc\n\ngo 1.22\n\nrequire example.com/dep v1.0.0\n",
			"add.go":      "package calc\n\nimport \"example.com/dep\"\n\nfunc Add(a, b int) int { return a - b + dep.Zero }\n",
			"add_test.go": "package calc\n\nimport \"testing\"\n\nfunc TestZero(t *testing.T) {\n\tif Add(1, 0) != 1 {\n\t\tt.Fail()\n\t}\n}\n",
		},
		Setup: download, Test: "go test -vet=off ./...", Source: "add.go", Check: "sum_test.go", Run: "go test -vet=off -run TestSum -v", Expect: "PASS: TestSum",
		CheckText: "package calc\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n",
	}
	dir := t.TempDir()
	WriteFiles(t, dir, p.Files)
	prepare(t, dir, download+" -modcacherw example.com/dep")
	sums, err := os.ReadFile(filepath.Join(dir, "go.sum"))
	require.NoError(t, err)
	p.Files["go.sum"] = string(sums)
	return p
}

// Node is a package whose dependency setup installs in node_modules.
func Node(t *testing.T, registry string) Project {
	WriteFiles(t, registry, files{"package/package.json": `{"name": "dep", "version": "1.0.0"}`, "package/index.js": "exports.zero = 0\n"})
	prepare(t, registry, "tar czf dep.tgz package; rm -r package")
	return Project{
		Files: files{
			"package.json": `{"name": "calc", "version": "1.0.0", "dependencies": {"dep": "file:` + registry + `/dep.tgz"}}`,
			"add.js":       "module.exports = (a, b) => a - b + require('dep').zero\n",
			"add.test.js":  "require('assert').equal(require('./add')(1, 0), 1)\n",
		},
		Setup: "npm install --offline --no-audit --no-fund --no-update-notifier", Test: "node add.test.js", Source: "add.js",
		Check: "sum.test.js", CheckText: "require('assert').equal(require('./add')(2, 3), 5)\nconsole.log('sum ok')\n", Run: "node sum.test.js", Expect: "sum ok",
	}
}

// Python has its source under src, and setup installs it, editable, in a venv.
func Python(t *testing.T, registry string) Project {
	const wheel = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
	writeZip(t, registry+"/dep-1-py3-none-any.whl", files{
		"dep.py": "ZERO = 0\n", "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n", "dep-1.dist-info/WHEEL": wheel, "dep-1.dist-info/RECORD": "",
	})
	return Project{
		Files: files{
			"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = \"backend\"\nbackend-path = [\".\"]\n",
			// As in setuptools and hatchling, an editable install is a .pth file with the absolute path of src.
			"backend.py": `import os, zipfile
def build_editable(directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(directory + "/calc-1-py3-none-any.whl", "w") as z:
        z.writestr("calc.pth", os.path.abspath("src"))
        z.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: calc\nVersion: 1\nRequires-Dist: dep\n")
        z.writestr("calc-1.dist-info/WHEEL", """` + wheel + `""")
        z.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"
`,
			"src/calc/__init__.py": "import dep\n\ndef add(a, b):\n    return a - b + dep.ZERO\n",
			"tests/test_zero.py":   "import calc\nassert calc.add(1, 0) == 1\n",
		},
		Setup: "python3 -m venv env && env/bin/pip install --no-index --disable-pip-version-check --find-links " + registry + " -e . && env/bin/python -m compileall -q src",
		Test:  "env/bin/python tests/test_zero.py", Source: "src/calc/__init__.py",
		Check: "tests/test_sum.py", CheckText: "import calc\nassert calc.add(2, 3) == 5\nprint('sum ok')\n", Run: "env/bin/python tests/test_sum.py", Expect: "sum ok",
	}
}
