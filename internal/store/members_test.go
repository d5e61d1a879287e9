package store

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
	"github.com/skiff-k8s/skiff/internal/timings"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

const things = "things"

var everything = Interest{Resource: api.EveryResource}

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError + 1)
	os.Exit(m.Run())
}

// members is a real etcd cluster within the test's process.
type members struct {
	t       *testing.T
	ctx     context.Context
	configs []Config
	stores  []*Store
}

func startMembers(t *testing.T, count int) *members {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	m := &members{t: t, ctx: ctx, stores: make([]*Store, count)}
	dir, addresses := t.TempDir(), map[string]string{}
	for i := range count {
		name := fmt.Sprint("apiserver-", i+1)
		issuer, err := pki.Provision(filepath.Join(dir, "pki"), pki.Process{Name: name, Role: api.RoleAPIServer})
		must(t, err)
		// On an address of its own, a port stays free while its member is down.
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:0", 10+i))
		must(t, err)
		addresses[name] = listener.Addr().String()
		must(t, listener.Close())
		m.configs = append(m.configs, Config{
			Name: name, DataDir: filepath.Join(dir, name), PeerAddress: addresses[name], Members: addresses,
			ClusterID: t.Name(), PKIDir: issuer.Dir(name), Timings: timings.Lab, ClientAddress: fmt.Sprint("127.0.0.1:", i+1),
		})
	}
	t.Cleanup(func() {
		for i := range m.stores {
			m.stop(i)
		}
	})
	for i := range count {
		m.start(i)
	}
	for _, s := range m.stores {
		m.awaitCurrent(s)
	}
	return m
}

func (m *members) start(i int) *Store {
	m.t.Helper()
	var err error
	m.stores[i], err = Open(m.configs[i])
	must(m.t, err)
	return m.stores[i]
}

func (m *members) stop(i int) {
	if m.stores[i] != nil {
		m.stores[i].Close()
		m.stores[i] = nil
	}
}

func (m *members) awaitCurrent(s *Store) {
	m.t.Helper()
	for s.Barrier(m.ctx) != nil {
		must(m.t, m.ctx.Err())
		must(m.t, s.AwaitQuorum(m.ctx))
	}
}

// commit commits writes that must all succeed, and returns their versions.
func (m *members) commit(s *Store, writes ...*Write) (versions []api.Version) {
	m.t.Helper()
	for _, outcome := range s.Commit(m.ctx, writes...) {
		must(m.t, outcome.Err)
		versions = append(versions, outcome.Version)
	}
	return versions
}

// changesAfter returns all that a current member has after a version.
func (m *members) changesAfter(s *Store, version api.Version) []*Change {
	m.t.Helper()
	m.awaitCurrent(s)
	w, err := s.Watch(version, everything)
	must(m.t, err)
	defer w.Close()
	changes, _, err := w.Take()
	must(m.t, err)
	return changes
}

func thing(name string, ifVersion api.Version, body string) *Write {
	return &Write{
		Resource: things, Key: api.Key{Namespace: "default", Name: name}, IfVersion: ifVersion, Body: []byte(body),
		Provenance: &skiffv1.Provenance{User: "tester", UnixMicros: time.Now().UnixMicro()},
	}
}

func deletion(name string, ifVersion api.Version) *Write {
	write := thing(name, ifVersion, "")
	write.Delete = true
	return write
}

func describe(changes []*Change) []string {
	described := []string{}
	for _, c := range changes {
		described = append(described, fmt.Sprintf("%d %s=%s deleted=%t by %s", c.Version, c.Key.Name, c.Body(), c.Deleted, c.Provenance().User))
	}
	return described
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
