package local

import (
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/crucible-dev/crucible/internal/runner"
)

// Unsandboxed returns a runner that isolates nothing, for the demo's and the tests' own scripts. A Job gets
// a private copy of its inputs and a clean environment, but its Root is a different folder each time, it
// has the machine's network, and ReadOnly is not enforced. No flag or field may ever select it.
func Unsandboxed(opts Options) *Runner {
	r := newRunner(opts)
	r.prepare = r.prepareBare
	return r
}

func (r *Runner) prepareBare(job runner.Job, scratch string) (*launch, error) {
	root, tmp := filepath.Join(scratch, "root"), filepath.Join(scratch, "tmp")
	if err := errors.Join(runner.CopyInputs(root, job), os.Mkdir(tmp, 0o755)); err != nil {
		return nil, err
	}
	if out := filepath.Join(root, runner.OutDir); job.Output != "" {
		if err := errors.Join(os.Remove(out), os.Symlink(job.Output, out)); err != nil {
			return nil, err
		}
	}
	l := &launch{args: []string{r.opts.Self, runner.Command}, dir: root, environ: []string{"PATH=" + r.opts.Env("PATH"), "TMPDIR=" + tmp}}
	if job.Network == runner.Gateway {
		var err error
		if l.gateway, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, err
		}
		l.environ = append(l.environ, runner.EnvGateway+"=tcp:"+l.gateway.Addr().String())
	}
	return l, nil
}
