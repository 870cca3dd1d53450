package kube

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush makes a tree durable with one call; a module cache has too many files to sync one by one.
func flush(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}
