// Package version says which skiff this is, and which Kubernetes it behaves like.
package version

const (
	// Skiff is this release.
	Skiff = "0.1.0"
	// Major and Minor give the Kubernetes release whose API skiff follows.
	Major, Minor = "1", "34"
	// Kubernetes is what /version and each Node report.
	Kubernetes = "v" + Major + "." + Minor + ".3+skiff." + Skiff
)
