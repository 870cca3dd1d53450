package kube

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/crucible-dev/crucible/internal/runner"
)

// errLogGone stands for what a kubelet sends, with status 200, in place of a removed container's log.
var errLogGone = errors.New("the node has removed the log")

const (
	logGonePrefix = "unable to retrieve container logs for "
	rotatedNote   = "\n[the node rotated the log]\n"
)

// transcript copies a container's log from Kubernetes. Every read starts from the first
// byte, and what an earlier one has passed on is skipped.
type transcript struct {
	api  *client
	out  io.WriteCloser
	kept bytes.Buffer // what out was given, for the record
	err  error        // out's first

	seen []byte // the log as Kubernetes has it
	at   int    // how far the current read is into seen

	stop context.CancelFunc
	done chan struct{} // closed when the stream has ended
}

func newTranscript(api *client, log io.Writer) *transcript {
	t := &transcript{api: api}
	t.out = runner.Bound(io.MultiWriter(&t.kept, log), runner.MaxLog)
	return t
}

// follow opens a stream in the background, unless one is open.
func (t *transcript) follow(ctx context.Context, pod string) {
	if t.done != nil {
		select {
		case <-t.done:
			t.stop()
		default:
			return
		}
	}
	ctx, t.stop = context.WithCancel(ctx)
	t.done = make(chan struct{})
	go func() {
		defer close(t.done)
		_ = t.read(ctx, pod, "true") // the next look opens another, and catchUp has the last word
	}()
}

// drain gives the stream a moment to end by itself.
func (t *transcript) drain() {
	if t.done != nil {
		select {
		case <-t.done:
		case <-time.After(5 * time.Second):
		}
	}
	t.abandon()
}

func (t *transcript) abandon() {
	if t.done != nil {
		t.stop()
		<-t.done
	}
}

// catchUp reads an ended container's log. A stream would take up to a second more to notice the end.
func (t *transcript) catchUp(ctx context.Context, pod string) error {
	t.abandon()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return t.read(ctx, pod, "false")
}

func (t *transcript) read(ctx context.Context, pod, follow string) error {
	pods := t.api.pods
	stream, err := pods.GetClient().Get().Namespace(pods.GetNamespace()).Resource("pods").Name(pod).SubResource("log").
		Param("container", turnContainer).Param("follow", follow).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	return t.copy(stream)
}

func (t *transcript) copy(log io.Reader) error {
	t.at = 0
	// The pod bounds its own log; this bounds our memory if it did not.
	if _, err := io.Copy(t, io.LimitReader(log, 2*runner.MaxLog)); err != nil {
		return err
	}
	if t.at < len(t.seen) {
		return errLogGone
	}
	return nil
}

func (t *transcript) Write(p []byte) (int, error) {
	known := min(len(p), len(t.seen)-t.at)
	switch {
	case t.at == 0 && bytes.HasPrefix(p, []byte(logGonePrefix)):
		return 0, errLogGone
	case !bytes.Equal(p[:known], t.seen[t.at:t.at+known]):
		// The log no longer starts where it did. Lines may repeat, but its end is not lost.
		t.seen, known = t.seen[:t.at], 0
		t.emit([]byte(rotatedNote))
		t.emit(t.seen)
	}
	t.emit(p[known:])
	t.seen = append(t.seen, p[known:]...)
	t.at += len(p)
	return len(p), nil
}

func (t *transcript) emit(p []byte) {
	if t.err == nil && len(p) > 0 {
		_, t.err = t.out.Write(p)
	}
}

// close returns all that was passed on.
func (t *transcript) close() ([]byte, error) {
	t.abandon()
	err := errors.Join(t.err, t.out.Close())
	return t.kept.Bytes(), err
}
