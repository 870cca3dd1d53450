package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crucible-dev/crucible/internal/runner"
)

// record is what must outlive both the controller's process and the Job.
type record struct {
	// Tracked says that the record is as old as the Job, and so knows whether a pod has had it.
	Tracked bool `json:"tracked,omitempty"`
	// Pod is the one pod that was given the inputs. Kubernetes may make another (Kueue does, after
	// a preemption); that one is refused, and so a Job is executed at most once.
	Pod      types.UID      `json:"pod,omitempty"`
	Stopping bool           `json:"stopping,omitempty"`
	Refusal  string         `json:"refusal,omitempty"` // why the output was not taken
	Result   *runner.Result `json:"result,omitempty"`
	Log      []byte         `json:"log,omitempty"` // with Result
}

// unexecuted reports that the Job's program has certainly never run. Such a Job may be created even
// when it is AdoptOnly: an earlier Run met an outage or a bad image, and no money was spent.
func (rec record) unexecuted() bool { return rec.Tracked && rec.Pod == "" && !rec.Stopping }

// loadRecord returns the zero record for a Job that was never heard of.
func loadRecord(file string) (rec record, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return rec, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &rec)
	}
	if err != nil {
		return rec, fmt.Errorf("read %s: %w", file, err)
	}
	return rec, nil
}

func (rec record) save(file string) error {
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return err
	}
	// A power cut must not bring back a record that says that the Job never ran.
	dir, err := os.Open(filepath.Dir(file))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
