//go:build soak

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

const (
	// A round of churn begins this often. It makes about a dozen pods.
	roundEvery = 2 * time.Second
	// What a round creates is deleted this many rounds later.
	lifetime = 5
	lasting  = metav1.NamespaceDefault
)

// churner keeps the number of objects steady, and never uses a name or a label's value
// twice, so that whatever is remembered by key grows.
type churner struct {
	config *rest.Config
	kubernetes.Interface
}

func newChurner(t *testing.T, config *rest.Config) churner {
	config.ContentType = runtime.ContentTypeProtobuf
	c := churner{config, kubernetes.NewForConfigOrDie(config)}
	if err := c.deploy(t.Context(), lasting, "web", "web"); err != nil {
		t.Fatal(err)
	}
	return c
}

func roundName(round int) string { return fmt.Sprint("round-", round) }

func template(app string, policy corev1.RestartPolicy, annotations map[string]string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}, Annotations: annotations},
		Spec:       corev1.PodSpec{RestartPolicy: policy, Containers: []corev1.Container{{Name: "main", Image: "churn"}}},
	}
}

func failure[T any](_ T, err error) error { return err }

// deploy creates a Deployment and its Service.
func (c churner) deploy(ctx context.Context, namespace, name, app string) error {
	meta, pod := metav1.ObjectMeta{Name: name}, template(app, corev1.RestartPolicyAlways, nil)
	return errors.Join(
		failure(c.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](3), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod,
		}}, metav1.CreateOptions{})),
		failure(c.CoreV1().Services(namespace).Create(ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
			Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 80}},
		}}, metav1.CreateOptions{})),
	)
}

// round rolls a Deployment, runs a Job and writes a ConfigMap in a namespace that lasts, and
// fills a new namespace. A watch on a connection of its own sees the ConfigMap come.
func (c churner) round(ctx context.Context, round int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	name, create := roundName(round), metav1.CreateOptions{}
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}

	secure, err := rest.TLSConfigFor(c.config)
	if err != nil {
		return err
	}
	connection := &http.Transport{TLSClientConfig: secure, ForceAttemptHTTP2: round%2 == 0, DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}}
	visitor, err := kubernetes.NewForConfigAndClient(c.config, &http.Client{Transport: connection})
	if err != nil {
		return err
	}
	watcher, err := visitor.CoreV1().ConfigMaps(lasting).Watch(ctx, metav1.ListOptions{LabelSelector: "app=" + name})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	err = failure(c.CoreV1().ConfigMaps(lasting).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{name: strings.Repeat("x", 2000)}}, create))
	if err != nil {
		return err
	}
	if _, open := <-watcher.ResultChan(); !open {
		return errors.New("the watch ended before it showed its ConfigMap")
	}

	rollout := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"labels":{"round":%q}}}}}`, name)
	store := template(name+"-db", corev1.RestartPolicyAlways, nil)
	return errors.Join(
		failure(c.AppsV1().Deployments(lasting).Patch(ctx, "web", types.StrategicMergePatchType, rollout, metav1.PatchOptions{})),
		failure(c.BatchV1().Jobs(lasting).Create(ctx, &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
			Completions: ptr.To[int32](3), Parallelism: ptr.To[int32](2), TTLSecondsAfterFinished: ptr.To[int32](5),
			Template: template(name, corev1.RestartPolicyNever, map[string]string{"skiff.dev/run-time": "200ms"}),
		}}, create)),
		failure(c.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, create)),
		c.deploy(ctx, name, name, name),
		failure(c.AppsV1().StatefulSets(name).Create(ctx, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: ptr.To[int32](2), Selector: &metav1.LabelSelector{MatchLabels: store.Labels}, Template: store,
		}}, create)),
	)
}

// clear deletes what a round has left.
func (c churner) clear(ctx context.Context, round int) error {
	for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{c.CoreV1().ConfigMaps(lasting).Delete, c.CoreV1().Namespaces().Delete} {
		if err := remove(ctx, roundName(round), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
