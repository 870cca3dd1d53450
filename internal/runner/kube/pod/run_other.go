//go:build !linux

package pod

import (
	"errors"
	"time"
)

func run(controller, time.Duration) (int, error) { return 0, errors.New("a pod runs on Linux") }
