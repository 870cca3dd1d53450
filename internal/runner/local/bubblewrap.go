package local

import (
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/sandbox"
)

// Where our own files are inside the sandbox.
const (
	selfInside   = "/run/crucible/crucible"
	socketInside = "/run/crucible/gateway.sock"
)

type bubblewrap struct {
	opts Options

	mu       sync.Mutex
	probed   bool
	overlays bool
}

// probe checks that sandboxes work, and reports whether overlays do. They need bubblewrap 0.11, Linux 5.11
// and a state folder that is not on an overlay itself; without them each Job gets a copy of its layers.
func (b *bubblewrap) probe(scratch string) (overlays bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.probed {
		spec := sandbox.Spec{Env: b.opts.Env, Scratch: scratch, Dir: "/"}
		if err := sandbox.Probe(spec); err != nil {
			return false, err
		}
		spec.Overlay = &sandbox.Overlay{Lower: []string{filepath.Join(scratch, "tmp")}, Scratch: scratch, To: runner.Root}
		b.probed, b.overlays = true, sandbox.Probe(spec) == nil
	}
	return b.overlays, nil
}

func (b *bubblewrap) prepare(job runner.Job, scratch string) (*launch, error) {
	overlays, err := b.probe(filepath.Join(scratch, "probe"))
	if err != nil {
		return nil, down(err)
	}
	spec := sandbox.Spec{
		Env: b.opts.Env, Programs: job.Programs, Folders: job.Sandbox.Mounts, Hide: b.opts.Dir,
		Network: job.Network == runner.Open, Scratch: scratch, Dir: runner.Root,
	}
	root, copied := filepath.Join(scratch, "root"), job
	// Only a real folder can be bound read-only; a Job that cannot write has just a checkout to copy.
	if overlays && !job.ReadOnly {
		copied.Layers = nil
		spec.Overlay = &sandbox.Overlay{Lower: append(slices.Clone(job.Layers), root), Scratch: scratch, To: runner.Root}
	} else {
		spec.Mounts = []sandbox.Mount{
			{From: root, To: runner.Root, Writable: true},
			{From: filepath.Join(root, runner.RepoDir), To: path.Join(runner.Root, runner.RepoDir), Writable: !job.ReadOnly},
		}
	}
	if err := runner.CopyInputs(root, copied); err != nil {
		return nil, fmt.Errorf("copy the inputs of %s: %w", job.Name(), err)
	}
	spec.Mounts = append(spec.Mounts, sandbox.Mount{From: b.opts.Self, To: selfInside})
	if job.Output != "" {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{From: job.Output, To: path.Join(runner.Root, runner.OutDir), Writable: true})
	}
	if job.Network == runner.Gateway {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{From: filepath.Join(scratch, "gateway.sock"), To: socketInside})
	}
	box, err := sandbox.New(spec)
	if err != nil {
		return nil, down(err)
	}
	l := &launch{args: append(box.Args, "--json-status-fd", "3", "--", selfInside, runner.Command), environ: box.Environ, reports: true}
	if job.Network == runner.Gateway {
		l.environ = append(l.environ, runner.EnvGateway+"=unix:"+socketInside)
		l.gateway, err = listenIn(scratch, "gateway.sock")
	}
	return l, err
}

// listenIn reaches dir through a descriptor, since a socket's path may have only 108 bytes.
func listenIn(dir, name string) (net.Listener, error) {
	d, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", d.Fd(), name)})
	if err != nil {
		return nil, fmt.Errorf("serve the gateway in %s: %w", dir, err)
	}
	// By the time it closes, that descriptor's number may mean another Job's folder.
	listener.SetUnlinkOnClose(false)
	return listener, nil
}
