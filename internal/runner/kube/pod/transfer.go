package pod

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/crucible-dev/crucible/internal/runner"
)

// controller is a Job's address at the controller.
type controller struct{ url, token, uid string }

// client ignores an image's proxy variables: the token goes to the controller alone.
var client = &http.Client{Transport: &http.Transport{
	DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, ExpectContinueTimeout: 10 * time.Second, DisableKeepAlives: true,
}}

var errRefused = errors.New("the controller refused")

func (c controller) fetch() error {
	err := c.get(InputsPath, func(body io.Reader) error { return runner.Unpack(body, runner.Root, runner.Unlimited) })
	if err != nil {
		return fmt.Errorf("fetch the inputs: %w", err)
	}
	err = c.get(SecretsPath, func(body io.Reader) error {
		secrets, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		return os.WriteFile(secretsFile, secrets, 0o600)
	})
	if err != nil {
		return fmt.Errorf("fetch the secrets: %w", err)
	}
	return nil
}

func (c controller) get(path string, read func(io.Reader) error) error {
	return persist(func() error { return c.call(http.MethodGet, path, nil, read) })
}

// handBack sends what the program left in its out folder.
func (c controller) handBack() error {
	readable := func(_ string, info fs.FileInfo) bool {
		return info.Mode()&0o400 != 0 && (!info.IsDir() || info.Mode()&0o100 != 0)
	}
	return persist(func() error {
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(runner.Pack(w, filepath.Join(runner.Root, runner.OutDir), readable)) }()
		return c.call(http.MethodPut, OutputPath, r, func(io.Reader) error { return nil })
	})
}

func (c controller) call(method, path string, body io.Reader, read func(io.Reader) error) error {
	req, err := http.NewRequest(method, c.url+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set(UIDHeader, c.uid)
	if body != nil {
		// Else a refusal could be lost behind a failed write, and be taken for an outage.
		req.Header.Set("Expect", "100-continue")
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode >= http.StatusInternalServerError:
		return errors.New(resp.Status)
	case resp.StatusCode >= http.StatusBadRequest:
		why, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
		return fmt.Errorf("%w: %s", errRefused, why)
	}
	return read(resp.Body)
}

// persist repeats try until it succeeds, the controller refuses or our own disk fails. The
// controller may be away for long; what ends the wait is Kubernetes ending the pod.
func persist(try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		if _, ours := errors.AsType[*fs.PathError](err); err == nil || ours || errors.Is(err, errRefused) {
			return err
		}
		time.Sleep(pause)
	}
}
