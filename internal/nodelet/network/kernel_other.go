//go:build !linux

package network

import (
	"errors"
	"net/netip"

	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

// SetRoutes needs Linux.
func SetRoutes([]Route) error { return errors.ErrUnsupported }

func acceptLocally(netip.Addr) error { return errors.ErrUnsupported }

func forgetStaleFlows([]proxy.Port) error { return errors.ErrUnsupported }
