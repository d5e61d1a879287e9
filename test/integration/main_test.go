// Package integration tests skiff as real processes, on real etcd.
//
// A test that breaks nothing and changes nothing cluster-wide calls shared, and works in
// a namespace of its own. Any other calls start, and has a cluster to itself. Set
// SKIFF_BIN to a folder of programs to skip building them.
package integration

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/skiff-k8s/skiff/skifftest"
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// A skiff on PATH would be some other version, so build this one.
	if os.Getenv(skifftest.EnvPrograms) == "" {
		programs, err := skifftest.Build()
		if err != nil {
			return err
		}
		if err := os.Setenv(skifftest.EnvPrograms, programs); err != nil {
			return err
		}
	}
	m.Run()
	if sharedCluster != nil {
		return sharedCluster.Close()
	}
	return nil
}

var (
	sharedCluster *skifftest.Cluster
	launchShared  = sync.OnceValue(func() (err error) {
		sharedCluster, err = skifftest.Launch(context.Background(), skifftest.Options{})
		return err
	})
)
