//go:build !linux

package kube

import "syscall"

func flush(string) error { return syscall.Sync() }
