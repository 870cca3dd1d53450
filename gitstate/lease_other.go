//go:build !linux

package gitstate

import (
	"io/fs"
	"os"
)

// openSettled cannot learn here whether a file is being written, and relies on the folder's other checks.
func openSettled(path string) (fs.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}
