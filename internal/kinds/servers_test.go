package kinds

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/skiff-k8s/skiff/internal/api"
)

// server answers for manifests. An error is its refusal.
type server interface {
	dryRun(t *testing.T, m manifest) (created []byte, table *metav1.Table, err error)
	createAndPatch(t *testing.T, m manifest) (patched []byte, err error)
}

// inProcess answers from the rules alone.
type inProcess struct{}

func decode(t testing.TB, kind *Kind, body []byte) api.Object {
	obj := kind.New()
	must(t, json.Unmarshal(body, obj))
	return obj
}

func (inProcess) dryRun(t *testing.T, m manifest) ([]byte, *metav1.Table, error) {
	obj := decode(t, m.kind, m.body)
	if err := newMemory().create(m.kind, obj); err != nil {
		return nil, nil, err
	}
	table := &metav1.Table{Rows: make([]metav1.TableRow, 1)}
	for _, column := range m.kind.Columns {
		table.ColumnDefinitions = append(table.ColumnDefinitions, column.TableColumnDefinition)
		table.Rows[0].Cells = append(table.Rows[0].Cells, column.Cell(obj, time.Now()))
	}
	return encode(t, obj), table, nil
}

func (inProcess) createAndPatch(t *testing.T, m manifest) ([]byte, error) {
	cluster, old := newMemory(), decode(t, m.kind, m.body)
	must(t, cluster.create(m.kind, old))
	patched, err := strategicpatch.StrategicMergePatch(encode(t, old), m.patch, old)
	must(t, err)
	obj := decode(t, m.kind, patched)
	err = cluster.judge(m.kind, obj, old)
	return encode(t, obj), err
}

// remote is a running cluster: Kubernetes, or skiff.
type remote struct {
	client *http.Client
	host   string
}

func connect(t *testing.T, kubeconfig string) *remote {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	r := &remote{client, config.Host}
	ensure := func(kind *Kind, name string) {
		body := encode(t, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if _, err := r.send(t, http.MethodPost, collection(kind), "", body); !apierrors.IsAlreadyExists(err) {
			must(t, err)
		}
	}
	ensure(Namespace, manifestNamespace)
	ensure(ServiceAccount, defaultAccount)
	return r
}

func collection(kind *Kind) string {
	prefix, scope := "/apis", ""
	if kind.Group == "" {
		prefix = "/api"
	}
	if kind.Namespaced {
		scope = "namespaces/" + manifestNamespace
	}
	return path.Join(prefix, kind.Group, kind.Version, scope, kind.Plural)
}

func (r *remote) send(t *testing.T, method, url, acceptAs string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, r.host+url, bytes.NewReader(body))
	must(t, err)
	request.Header.Set("Accept", "application/json"+acceptAs)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", string(types.StrategicMergePatchType))
	}
	response, err := r.client.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode < http.StatusBadRequest {
		return reply, nil
	}
	refusal := &apierrors.StatusError{}
	must(t, json.Unmarshal(reply, &refusal.ErrStatus))
	return nil, refusal
}

func (r *remote) dryRun(t *testing.T, m manifest) ([]byte, *metav1.Table, error) {
	url := collection(m.kind) + "?dryRun=All&fieldValidation=Strict"
	created, err := r.send(t, http.MethodPost, url, "", m.body)
	if err != nil {
		return nil, nil, err
	}
	reply, err := r.send(t, http.MethodPost, url, ";as=Table;g=meta.k8s.io;v=v1", m.body)
	must(t, err)
	var table metav1.Table
	must(t, json.Unmarshal(reply, &table))
	return created, &table, nil
}

func (r *remote) createAndPatch(t *testing.T, m manifest) ([]byte, error) {
	_, err := r.send(t, http.MethodPost, collection(m.kind), "", m.body)
	must(t, err)
	return r.send(t, http.MethodPatch, collection(m.kind)+"/"+m.name, "", m.patch)
}
