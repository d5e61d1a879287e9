package integration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/pki"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// dialAs connects to one apiserver's gRPC door with a folder of credentials.
func (e *env) dialAs(credentialsDir, apiserver string) *grpc.ClientConn {
	e.t.Helper()
	loaded, err := pki.Load(credentialsDir)
	must(e.t, err)
	conn, err := grpc.NewClient("passthrough:///"+e.Process(apiserver).GRPC, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(loaded.ClientTLS(pki.APIServerName))))
	must(e.t, err)
	e.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// objectsOn is the administrator's gRPC client of one apiserver.
func (e *env) objectsOn(apiserver string) skiffv1.ObjectsClient {
	e.t.Helper()
	return skiffv1.NewObjectsClient(e.dialAs(e.CredentialsDir(pki.Admin), apiserver))
}

// recordedChanges returns every change to every resource but Events, up to now, with its provenance.
func (e *env) recordedChanges() (changes []*skiffv1.Change) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.ctx, patience)
	defer cancel()
	objects := e.objectsOn("apiserver/leader")
	now, err := objects.List(ctx, &skiffv1.ListRequest{Selector: &skiffv1.Selector{Resource: api.Namespaces.Name}})
	must(e.t, err)
	watch, err := objects.Watch(ctx, &skiffv1.WatchRequest{
		Selectors: []*skiffv1.Selector{{Resource: api.EveryResource}}, FromHistory: true, WithProvenance: true,
	})
	must(e.t, err)
	for reached := uint64(0); reached < now.Version; {
		response, err := watch.Recv()
		must(e.t, err)
		changes, reached = append(changes, response.Changes...), response.Version
	}
	return changes
}

// requireFenced fails if a leader's write committed after a later term began.
func (e *env) requireFenced() {
	e.t.Helper()
	terms := map[string]uint64{}
	for _, change := range e.recordedChanges() {
		by := change.Provenance
		if by.Term < terms[by.Lease] {
			e.t.Fatalf("%s wrote %s %s in term %d, during term %d", by.User, change.Resource, change.Name, by.Term, terms[by.Lease])
		}
		terms[by.Lease] = by.Term
	}
}

// podsEverCreated counts the pods that the test's namespace has ever had.
func (e *env) podsEverCreated() (count int) {
	e.t.Helper()
	for _, change := range e.recordedChanges() {
		if change.Resource == api.Pods.Name && change.Namespace == e.ns && change.Type == skiffv1.Change_TYPE_ADDED {
			count++
		}
	}
	return count
}

// webDeployment is a Deployment whose pods each take startTime to turn Ready.
func webDeployment(replicas int32, image string, startTime time.Duration) *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{"skiff.dev/start-time": startTime.String()}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: image}}},
		}},
	}
}

// putWeb creates or replaces the Deployment web.
func (e *env) putWeb(replicas int32, image string, startTime time.Duration) {
	e.t.Helper()
	deployments, wanted := e.client.AppsV1().Deployments(e.ns), webDeployment(replicas, image, startTime)
	eventually(e.t, "the Deployment to be stored", func() error {
		_, err := deployments.Update(e.ctx, wanted, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			_, err = deployments.Create(e.ctx, wanted, metav1.CreateOptions{})
		}
		return err
	})
}

// awaitWeb waits until the Deployment web's status satisfies a test, for its present spec.
func (e *env) awaitWeb(what string, done func(status appsv1.DeploymentStatus, replicas int32) bool) {
	e.t.Helper()
	eventually(e.t, what, func() error {
		d, err := e.client.AppsV1().Deployments(e.ns).Get(e.ctx, "web", metav1.GetOptions{})
		if err == nil && (d.Status.ObservedGeneration != d.Generation || !done(d.Status, *d.Spec.Replicas)) {
			err = fmt.Errorf("generation %d has status %+v", d.Generation, d.Status)
		}
		return err
	})
}

func (e *env) awaitWebRolledOut() {
	e.t.Helper()
	e.awaitWeb("the rollout", func(s appsv1.DeploymentStatus, replicas int32) bool {
		return s.Replicas == replicas && s.UpdatedReplicas == replicas && s.AvailableReplicas == replicas
	})
}

// termOf waits for a role to have a leader, and returns its term.
func (e *env) termOf(role string) (term uint64) {
	e.t.Helper()
	eventually(e.t, "a leader of "+role, func() error {
		for _, p := range e.Status().Processes {
			if string(p.Role) == role && p.Leader {
				term = p.Term
				return nil
			}
		}
		return errors.New("none leads")
	})
	return term
}
