package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/chaos/check"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/nodelet/journal"
	"github.com/skiff-k8s/skiff/internal/pki"
)

// connect opens the administrator's gRPC link, which fails over, and a REST client for each apiserver.
func (l *lab) connect(ctx context.Context) error {
	dir := l.cluster.CredentialsDir(pki.Admin)
	credentials, err := pki.Load(dir)
	if err != nil {
		return err
	}
	var addresses []string
	for _, member := range l.spec.Role(api.RoleAPIServer) {
		config := &rest.Config{Host: "https://" + member.REST, QPS: -1, UserAgent: "skiff-chaos", TLSClientConfig: rest.TLSClientConfig{
			CAFile: filepath.Join(dir, pki.CAFile), CertFile: filepath.Join(dir, pki.CertFile), KeyFile: filepath.Join(dir, pki.KeyFile),
		}}
		binary := rest.CopyConfig(config)
		binary.ContentType = runtime.ContentTypeProtobuf
		core, err := typedcorev1.NewForConfig(binary)
		if err != nil {
			return err
		}
		addresses, l.clients.doors = append(addresses, member.GRPC), append(l.clients.doors, door{member.Name, config, core.RESTClient()})
	}
	if l.link, err = client.Dial(ctx, client.Config{APIServers: addresses, Credentials: credentials, Timings: l.timings}); err == nil {
		l.writer = client.NewWriter(ctx, l.link, "chaos")
	}
	return err
}

// keepJournals has every nodelet begin a journal, or give it up.
func (l *lab) keepJournals(ctx context.Context, wanted bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, nodelet := range l.spec.Role(api.RoleNodelet) {
		path := journal.Path(l.cluster.DataDir(nodelet.Name))
		admin, err := l.cluster.Admin(nodelet)
		if err = errors.Join(err, os.RemoveAll(path)); err == nil && wanted {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
		}
		if err == nil {
			_, err = admin.Call(ctx, http.MethodPost, "/journal", nil)
		}
		if err != nil {
			return fmt.Errorf("the journal of %s: %w", nodelet.Name, err)
		}
	}
	return nil
}

// deploy creates the workload in a new namespace, and waits until it runs.
func (l *lab) deploy(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "chaos-" + utilrand.String(5)}}
	l.clients.namespace, l.leftovers = namespace.Name, []client.Write{client.Delete(api.Namespaces.Name, namespace, nil)}
	if err := errors.Join(l.keepJournals(ctx, true), l.awaitRecorded(ctx, 1)); err != nil {
		return err
	}
	if err := retry(ctx, func() error { return l.writer.Do(client.Create(api.Namespaces, namespace)).Err }); err != nil {
		return err
	}
	objects := l.Scenario.objects
	if objects == nil {
		err := retry(ctx, func() error {
			nodes, err := client.List(ctx, l.link, api.Nodes, client.Filter{})
			if err == nil {
				objects, err = builtInObjects(nodes)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := l.create(ctx, objects); err != nil {
		return err
	}
	history, err := l.settle(ctx)
	if err != nil {
		return err
	}
	if unsettled := check.Unsettled(history); len(unsettled) > 0 {
		return fmt.Errorf("the workload does not reach its spec even with no fault: %s", unsettled[0].Text)
	}
	return nil
}

func (l *lab) awaitRecorded(ctx context.Context, version api.Version) error {
	return retry(ctx, func() error {
		if _, reached := l.recorder.recorded(); reached < version {
			return fmt.Errorf("the record of changes is stuck at version %d, short of %d", reached, version)
		}
		return nil
	})
}

// settle returns the history once the workload is as its specs ask and the watcher has caught
// up, or when patience has run out. It lacks what the clients have to tell.
func (l *lab) settle(ctx context.Context) (*check.History, error) {
	h := &check.History{
		Namespace: l.clients.namespace, Faults: l.faults, NodeGrace: 2 * l.timings.NodeSilence,
		Stored: map[string]map[string]api.Version{}, Journals: map[string][]journal.Entry{},
	}
	for _, d := range l.clients.doors {
		if l.cluster.State(d.server) == launcher.Stopped {
			continue // converges tells of it.
		}
		var version api.Version
		err := retry(ctx, func() (err error) {
			h.Stored[d.server], version, err = l.clients.stored(ctx, d)
			return err
		})
		if err == nil {
			err = l.awaitRecorded(ctx, version)
		}
		if err != nil {
			return nil, fmt.Errorf("read from %s, with no fault: %w", d.server, err)
		}
	}
	var unreadable error
	_ = retry(ctx, func() error {
		for _, nodelet := range l.spec.Role(api.RoleNodelet) {
			if h.Journals[nodelet.Name], unreadable = journal.Read(l.cluster.DataDir(nodelet.Name)); unreadable != nil {
				return nil
			}
		}
		// Whatever the journals tell of had been committed before this list.
		_, version, err := l.clients.stored(ctx, l.clients.doors[0])
		if err == nil {
			err = l.awaitRecorded(ctx, version)
		}
		h.Changes, _ = l.recorder.recorded()
		h.End = time.Now()
		if watched := api.Version(l.clients.watched.Load()); err != nil || watched != 0 && watched < newest(h.Stored) || len(check.Unsettled(h)) > 0 {
			return errors.New("not settled")
		}
		return nil
	})
	return h, errors.Join(unreadable, context.Cause(ctx))
}

// newest returns the highest version among stored ConfigMaps.
func newest(stored map[string]map[string]api.Version) (highest api.Version) {
	for _, versions := range stored {
		for _, version := range versions {
			highest = max(highest, version)
		}
	}
	return highest
}
