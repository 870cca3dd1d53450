package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/crucible-dev/crucible/internal/domain"
)

// programsDir holds a link to each agent program, however many links lead to it on the host.
const programsDir = "/run/crucible/bin"

// managers are folders that hold only toolchains, and that their shims need whole. Some shims find
// theirs through a variable, now that HOME is elsewhere.
var managers = map[string]string{
	".pyenv": "PYENV_ROOT", ".rbenv": "RBENV_ROOT", ".nodenv": "NODENV_ROOT", ".goenv": "GOENV_ROOT",
	".asdf": "ASDF_DATA_DIR", ".volta": "VOLTA_HOME", "node_modules": "",
}

// prefixParts are what a program in PREFIX/bin may need of PREFIX. Its etc, var, src and dot-files stay out.
var prefixParts = []string{"lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "Cellar", "opt"}

// toolchain shows what is on the user's PATH, and returns the variables that make it work inside.
func (v *view) toolchain(env domain.Env, programs []string) []string {
	t := tools{view: v, vars: map[string]string{}}
	t.home, _ = filepath.EvalSymlinks(env("HOME"))
	var path []string
	for _, name := range programs {
		if program, found := lookPath(env, name); found {
			if program, err := filepath.EvalSymlinks(program); err == nil {
				t.program(program)
				v.add("--symlink", program, programsDir+"/"+name)
				path = []string{programsDir}
			}
		}
	}
	for _, entry := range append(filepath.SplitList(env("PATH")), "/usr/local/bin", "/usr/bin", "/bin") {
		dir, err := filepath.EvalSymlinks(entry)
		if err != nil || !filepath.IsAbs(dir) || slices.Contains(path, dir) || t.private(dir) {
			continue
		}
		path = append(path, dir)
		t.folder(dir)
		t.links(dir)
		if exists(dir, "rustup") {
			t.variable("RUSTUP_HOME", cmp.Or(env("RUSTUP_HOME"), filepath.Join(t.home, ".rustup")))
		}
	}
	t.variable("JAVA_HOME", env("JAVA_HOME"))
	environ := []string{"PATH=" + strings.Join(path, ":")}
	for name, value := range t.vars {
		environ = append(environ, name+"="+value)
	}
	return environ
}

type tools struct {
	*view
	home string
	vars map[string]string
}

// private reports whether a folder holds more than a toolchain, whatever the PATH says.
func (t tools) private(dir string) bool {
	return within(t.home, dir) || dir == filepath.Join(t.home, ".local") ||
		slices.Contains([]string{"/", "/tmp", "/var", "/var/tmp", "/run", "/etc", "/home", "/root", "/opt"}, dir)
}

func (t tools) variable(name, dir string) {
	if dir, err := filepath.EvalSymlinks(dir); err == nil && filepath.IsAbs(dir) && !t.private(dir) {
		t.show(dir)
		if name != "" {
			t.vars[name] = dir
		}
	}
}

// managed shows the outermost manager's folder above path, if there is one.
func (t tools) managed(path string) bool {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if name, known := managers[part]; known {
			t.variable(name, strings.Join(parts[:i+1], "/"))
			return true
		}
	}
	return false
}

// folder shows a folder of programs, and what they need around it.
func (t tools) folder(dir string) {
	if t.managed(dir) {
		return
	}
	if prefix := filepath.Dir(dir); filepath.Base(dir) == "bin" && !t.private(prefix) {
		if goRoot, jdk := exists(prefix, "pkg/tool"), exists(prefix, "release") && exists(dir, "java"); goRoot || jdk {
			t.show(prefix)
		}
		for _, part := range prefixParts {
			// A link could lead anywhere, such as to the home folder.
			if info, err := os.Lstat(filepath.Join(prefix, part)); err == nil && info.Mode()&os.ModeSymlink == 0 {
				t.show(filepath.Join(prefix, part))
			}
		}
	}
	t.show(dir)
}

// program shows one executable, and its installation if it has one.
func (t tools) program(path string) {
	if dir := filepath.Dir(path); filepath.Base(dir) == "bin" {
		t.folder(dir)
	} else if !t.managed(path) {
		t.show(path)
	}
}

// links shows the programs that a folder links to, as /usr/local/bin and ~/.local/bin do.
func (t tools) links(dir string) {
	if slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 {
			if target, err := filepath.EvalSymlinks(filepath.Join(dir, entry.Name())); err == nil && executable(target) {
				t.program(target)
			}
		}
	}
}

// lookPath is exec.LookPath on the PATH of env.
func lookPath(env domain.Env, name string) (string, bool) {
	for _, dir := range filepath.SplitList(env("PATH")) {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) && executable(path) {
			return path, true
		}
	}
	return "", false
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
