package kube

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"syscall"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/runner"
	"github.com/crucible-dev/crucible/internal/runner/kube/pod"
)

// Prefix is where Handler belongs on the gateway's port. It is not to be stripped.
const Prefix = "/jobs/"

// refusal is an answer that a pod takes as final. After any other error it tries again.
type refusal string

func (r refusal) Error() string { return string(r) }

// Handler serves each pod its inputs and takes its output. Transfers can be long: its server needs no write or read timeout.
func (r *Runner) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+Prefix+"{job}"+pod.InputsPath, r.serve((*execution).sendInputs))
	mux.Handle("GET "+Prefix+"{job}"+pod.SecretsPath, r.serve((*execution).sendSecrets))
	mux.Handle("PUT "+Prefix+"{job}"+pod.OutputPath, r.serve((*execution).receive))
	return mux
}

func (r *Runner) serve(handle func(*execution, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		// A restarted controller listens before it has adopted its Jobs.
		err := errClosed
		if e := r.lookup(req.PathValue("job")); e != nil {
			err = refusal("this is not the Job's token")
			if token := e.token().Reveal(); token != "" &&
				subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+token)) == 1 {
				err = handle(e, w, req)
			}
		}
		if _, final := errors.AsType[refusal](err); final {
			http.Error(w, err.Error(), http.StatusForbidden)
		} else if err != nil {
			r.opts.Log.Debug("a pod must try again", "path", req.URL.Path, "error", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		}
	}
}

// token is the Job's or, for a Job that is deleted but whose pod is still ending, the pod's.
func (e *execution) token() domain.Secret {
	if e.object != nil {
		return tokenOf(e.object.Spec.Template.Spec)
	}
	if p := e.pod(e.record()); p != nil {
		return tokenOf(p.Spec)
	}
	return ""
}

// claim gives the Job to the pod that asks. Once its program has started, the token
// opens nothing but the output, to the program or to whoever can read the Job.
func (e *execution) claim(req *http.Request) error {
	return e.update(func(rec *record) error {
		p, asker := e.pod(*rec), req.Header.Get(pod.UIDHeader)
		switch {
		case rec.Stopping, started(p), rec.Pod != "" && string(rec.Pod) != asker:
			return refusal("the Job has had its inputs, or is being stopped")
		case p == nil || string(p.UID) != asker:
			return errors.New("the informer has not seen this pod yet")
		}
		rec.Pod = p.UID
		return nil
	})
}

func (e *execution) sendInputs(w http.ResponseWriter, req *http.Request) error {
	if err := e.claim(req); err != nil {
		return err
	}
	if err := runner.WriteInputs(w, e.job); err != nil {
		if _, ours := errors.AsType[*fs.PathError](err); ours {
			select {
			case e.failed <- never("its inputs cannot be read (%v): check the state volume", err):
			default:
			}
		}
		// A clean end would pass for a whole archive.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (e *execution) sendSecrets(w http.ResponseWriter, req *http.Request) error {
	if err := e.claim(req); err != nil {
		return err
	}
	secrets := map[domain.EnvName][]byte{}
	for name, value := range e.job.Secrets {
		secrets[name] = []byte(value.Reveal())
	}
	return json.NewEncoder(w).Encode(secrets)
}

// receive unpacks beside the Output and then renames, so that the Output is whole or empty.
func (e *execution) receive(_ http.ResponseWriter, req *http.Request) error {
	if !e.receiving.TryLock() {
		return errors.New("another upload is under way")
	}
	defer e.receiving.Unlock()
	if why := e.record().Refusal; why != "" || e.job.Output == "" {
		return refusal("the output is not wanted: " + why)
	}
	staging := e.job.Output + ".partial"
	if err := runner.RemoveAll(staging); err != nil {
		return err
	}
	defer runner.RemoveAll(staging) //nolint:errcheck // the next upload, or the turn's removal, takes what is left
	if err := e.unpack(req.Body, staging); err != nil {
		return err
	}
	return e.update(func(*record) error {
		return errors.Join(runner.RemoveAll(e.job.Output), os.Rename(staging, e.job.Output), flush(e.job.Output))
	})
}

func (e *execution) unpack(body io.Reader, dir string) error {
	// Unpack bounds what is written; this bounds headers that write nothing.
	source := &upload{Reader: io.LimitReader(body, 2*min(e.job.MaxOutput, math.MaxInt64/4)+1<<20)}
	err := runner.Unpack(source, dir, e.job.MaxOutput)
	if err == nil || source.broken || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EIO) {
		// Not the archive's fault: the pod keeps the work, and tries again.
		return err
	}
	why := "its output could not be unpacked: " + inert.Head(inert.Line(err.Error()), 300)
	if errors.Is(err, runner.ErrTooLarge) {
		why = fmt.Sprintf("it left more than the %d bytes of output that are allowed", e.job.MaxOutput)
	}
	if err := e.update(func(rec *record) error { rec.Refusal = why; return nil }); err != nil {
		return err
	}
	return refusal(why)
}

// upload tells a broken connection from a bad archive.
type upload struct {
	io.Reader
	broken bool
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	u.broken = u.broken || err != nil && err != io.EOF
	return n, err
}
