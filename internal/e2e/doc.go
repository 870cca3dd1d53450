// Package e2e holds the tests that drive the built binary. They need the build tag e2e.
package e2e
