// Package bench times the product against its speed targets, each figure beside a floor from the
// same run. It holds only benchmarks, under the build tag e2e; docs/benchmarks.md has the command.
package bench
