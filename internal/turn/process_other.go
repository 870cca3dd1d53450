//go:build !linux

package turn

// Outside Linux only the demo's scripts run, and ending their process group is enough.

func takeCharge() error { return nil }

func children() []int { return nil }
