package runner

import (
	"fmt"
	"io"
)

// MaxLog is the most that a Job's log holds. It is below the size at which a kubelet rotates logs.
const MaxLog = 4 << 20

// Bound passes on at most limit bytes: the first three quarters at once and, on Close, the last of the rest,
// where the verdict of a long run is. What has been through Bound passes through it again unchanged.
func Bound(w io.Writer, limit int) io.WriteCloser {
	return &bounded{w: w, head: limit - limit/4, rest: Tail{Limit: limit / 4}}
}

type bounded struct {
	w    io.Writer
	head int
	rest Tail
}

func (b *bounded) Write(p []byte) (int, error) {
	n := min(len(p), b.head)
	if n > 0 {
		b.head -= n
		if _, err := b.w.Write(p[:n]); err != nil {
			return 0, err
		}
	}
	_, _ = b.rest.Write(p[n:])
	return len(p), nil
}

func (b *bounded) Close() error {
	rest := b.rest.Bytes()
	if b.rest.total > int64(len(rest)) {
		copy(rest, fmt.Sprintf("\n[about %d bytes left out]\n", b.rest.total-int64(len(rest))))
	}
	b.rest = Tail{Limit: b.rest.Limit}
	_, err := b.w.Write(rest)
	return err
}

// Tail is a writer that keeps the last Limit bytes.
type Tail struct {
	Limit int
	data  []byte
	total int64
}

func (t *Tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	if t.data = append(t.data, p...); len(t.data) > 2*t.Limit {
		t.data = append(t.data[:0], t.Bytes()...)
	}
	return len(p), nil
}

// Bytes is what is kept, until the next Write.
func (t *Tail) Bytes() []byte { return t.data[max(0, len(t.data)-t.Limit):] }

func (t *Tail) String() string { return string(t.Bytes()) }
