package dashboard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	"github.com/skiff-k8s/skiff/internal/launcher"
	"github.com/skiff-k8s/skiff/internal/provenance"
	"github.com/skiff-k8s/skiff/internal/timeline"
)

const (
	mostReplicas = 100_000
	// linkPatience is how long a button waits for an apiserver with a quorum.
	linkPatience = 3 * time.Second
)

// sampleKey is the Deployment that the page scales and rolls.
var sampleKey = api.Key{Namespace: metav1.NamespaceDefault, Name: "sample"}

// button is something to do to a process.
type button struct {
	apply func(*launcher.Cluster, context.Context, ...string) error
	// noun is how the log names a press.
	noun string
	// compose is the Docker Compose command that does it, if it cannot be done from a container.
	compose string
}

var buttons = map[string]button{
	"kill":    {(*launcher.Cluster).Kill, "the kill", "kill"},
	"freeze":  {(*launcher.Cluster).Freeze, "the freeze", "pause"},
	"thaw":    {(*launcher.Cluster).Thaw, "the thaw", "unpause"},
	"isolate": {(*launcher.Cluster).Isolate, "the cut", ""},
	"heal":    {(*launcher.Cluster).Heal, "the healing", ""},
	"start": {func(cluster *launcher.Cluster, ctx context.Context, names ...string) error {
		_, err := cluster.Start(ctx, names...)
		return err
	}, "the start", "start"},
}

// outcome is the answer to a press. Command is set if the user must run that instead.
type outcome struct {
	Command string `json:"command,omitempty"`
}

func (s *Server) act(w http.ResponseWriter, r *http.Request, session *session) error {
	spec, err := s.cluster.Spec()
	if err != nil {
		return err
	}
	name, verb := r.PathValue("name"), r.PathValue("verb")
	p, exists := spec.Process(name)
	button, known := buttons[verb]
	switch {
	case !exists || !known:
		return badRequest{fmt.Errorf("there is no button %q for a process %q", verb, name)}
	case p.Role == api.RoleGateway:
		return badRequest{errors.New("the gateway serves this page, so break it from the command line")}
	case spec.Compose && button.compose != "":
		return reply(w, outcome{Command: "docker compose " + button.compose + " " + name})
	}
	slog.Info("dashboard button pressed", "verb", verb, "target", name)
	press := moment{at: timeline.At(time.Now()), what: button.noun, pressed: true}
	if p.Role == api.RoleNodelet {
		press.what += " of " + name
	}
	session.update(func() {
		session.chronicle.pressed[name] = press
		session.alert()
	})
	// A press that turns out to change nothing must not date some later fault.
	defer time.AfterFunc(alertFor, func() {
		session.mu.Lock()
		defer session.mu.Unlock()
		if session.chronicle.pressed[name] == press {
			delete(session.chronicle.pressed, name)
		}
	})
	if err := button.apply(s.cluster, context.WithoutCancel(r.Context()), name); err != nil {
		return err
	}
	return reply(w, outcome{})
}

// changeSample scales the sample app, creating it if need be, or rolls it.
func (s *Server) changeSample(w http.ResponseWriter, r *http.Request, session *session) error {
	var patch string
	var create *appsv1.Deployment
	switch r.PathValue("verb") {
	case "scale":
		replicas, err := strconv.ParseInt(r.URL.Query().Get("replicas"), 10, 32)
		if err != nil || replicas < 0 || replicas > mostReplicas {
			return badRequest{fmt.Errorf("replicas must be a whole number from 0 to %d", mostReplicas)}
		}
		patch, create = fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas), sampleApp(int32(replicas))
	case "roll":
		patch = fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
	default:
		return badRequest{errors.New("the sample app can be told to scale or to roll")}
	}
	if _, err := session.link(r.Context()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	defer cancel()
	writer := client.NewWriter(ctx, session.client, "dashboard")
	do := func(write client.Write) error {
		write.Actor, write.FieldManager = "dashboard", "skiff-dashboard"
		return writer.Do(write).Err
	}
	err := do(client.Patch(api.Deployments.Name, &metav1.ObjectMeta{Namespace: sampleKey.Namespace, Name: sampleKey.Name}, types.MergePatchType, []byte(patch)))
	if apierrors.IsNotFound(err) && create != nil {
		err = do(client.Create(api.Deployments, create))
	}
	if err != nil {
		return err
	}
	return reply(w, outcome{})
}

// sampleApp has fake pods take a moment to start, so that a rollout can be watched.
func sampleApp(replicas int32) *appsv1.Deployment {
	labels := map[string]string{"app": sampleKey.Name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: sampleKey.Namespace, Name: sampleKey.Name},
		Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{"skiff.dev/start-time": "1500ms"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "nginx:alpine"}}},
		}},
	}
}

func (s *Server) why(w http.ResponseWriter, r *http.Request, session *session) error {
	link, err := session.link(r.Context())
	if err != nil {
		return err
	}
	ctx, cancel := link.Bind(r.Context())
	defer cancel()
	s.explaining.Lock()
	defer s.explaining.Unlock()
	query := r.URL.Query()
	chain, err := provenance.Why(ctx, link.Objects, provenance.Subject{
		Resource: query.Get("resource"), Key: api.Key{Namespace: query.Get("namespace"), Name: query.Get("name")},
	})
	if errors.Is(err, provenance.ErrUnknown) {
		return badRequest{err}
	} else if err != nil {
		return err
	}
	return reply(w, chain)
}

func (s *session) link(ctx context.Context) (*client.Link, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, linkPatience, errors.New("no apiserver with a quorum answers"))
	defer cancel()
	return s.client.Link(ctx)
}
