// Package cluster tests the built binary on a real Kubernetes node, deployed from the manifests that it commits.
//
//	.ci/cluster/run go test -tags e2e,cluster ./internal/e2e/cluster
package cluster
