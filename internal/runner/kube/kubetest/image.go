package kubetest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/testenv"
)

// Image builds an image and loads it into the node under each tag, such as localhost/crucible:1.
// It holds busybox, this machine's git and the given programs, by their names in /usr/local/bin.
// Programs bring their shared libraries along.
func (c *Cluster) Image(programs map[string]string, tags ...string) {
	c.tb.Helper()
	layers := []archive{c.baseLayer(), {}}
	for name, file := range programs {
		c.addProgram(layers[1], "/usr/local/bin/"+name, file)
	}
	image := archive{}
	var names, digests []string
	for i, layer := range layers {
		name, data := fmt.Sprintf("layer%d.tar", i), c.pack(layer)
		image[name] = entry{data: data}
		names, digests = append(names, name), append(digests, "sha256:"+string(domain.DigestOf(data)))
	}
	image["config.json"] = entry{data: fmt.Appendf(nil, `{"architecture": %q, "os": "linux",
		"config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]}, "rootfs": {"type": "layers", "diff_ids": %s}}`, runtime.GOARCH, list(digests))}
	image["manifest.json"] = entry{data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": %s, "Layers": %s}]`, list(tags), list(names))}
	c.must(bytes.NewReader(c.pack(image)), "ctr", "-n", "k8s.io", "images", "import", "-")
}

func list(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }

// archive is a tar file's entries by path.
type archive map[string]entry

type entry struct {
	data []byte
	link string // set for a symbolic link
}

func (c *Cluster) baseLayer() archive {
	layer := archive{"/etc/ssl/certs/ca-certificates.crt": {data: c.read(c.CertFile())}}
	for applet := range strings.FieldsSeq(c.must(nil, "busybox", "--list")) {
		layer["/bin/"+applet] = entry{link: "/bin/busybox"}
	}
	layer["/bin/busybox"] = entry{data: c.read(filepath.Join(c.dir, "bin", "busybox"))}
	layer["/usr/bin/env"] = entry{link: "/bin/busybox"}

	git, err := exec.LookPath("git")
	require.NoError(c.tb, err)
	helpers := testenv.Git(c.tb, c.dir, "--exec-path")
	c.addProgram(layer, "/usr/bin/git", git)
	c.addProgram(layer, helpers+"/git-remote-http", helpers+"/git-remote-http")
	layer[helpers+"/git-remote-https"] = entry{link: "git-remote-http"}
	for _, name := range []string{"git", "git-upload-pack", "git-receive-pack"} {
		layer[helpers+"/"+name] = entry{link: "/usr/bin/git"}
	}
	return layer
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func (c *Cluster) addProgram(layer archive, path, file string) {
	layer[path] = entry{data: c.read(file)}
	ldd := exec.Command("ldd", file)
	ldd.Env = c.env
	libraries, _ := ldd.Output() // it fails on a static program, which needs none
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		layer[filepath.Clean(match[1])] = entry{data: c.read(match[1])}
	}
}

func (c *Cluster) read(file string) []byte {
	data, err := os.ReadFile(file)
	require.NoError(c.tb, err)
	return data
}

// pack is deterministic, so that the node unpacks a layer once however many tests build it.
func (c *Cluster) pack(a archive) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, path := range slices.Sorted(maps.Keys(a)) {
		e := a[path]
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(e.data)), Linkname: e.link}
		if e.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		require.NoError(c.tb, w.WriteHeader(header))
		_, err := w.Write(e.data)
		require.NoError(c.tb, err)
	}
	require.NoError(c.tb, w.Close())
	return out.Bytes()
}
