// Package version says which skiff this is, and which Kubernetes it behaves like.
package version

const (
	// Skiff is this release.
	Skiff = "0.1.0"
	// Major is that of the Kubernetes release whose API skiff follows.
	Major = "1"
	// Minor is that release's too.
	Minor = "34"
	// Kubernetes is what /version and each Node report.
	Kubernetes = "v" + Major + "." + Minor + ".3+skiff." + Skiff
)
