package integration

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/client"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
	"github.com/skiff-k8s/skiff/skifftest"
)

// awaitToken waits until a token is accepted, or until it is not.
func (e *env) awaitToken(token string, good bool) {
	e.t.Helper()
	discovery := clientset(e.t, e.configWithToken(token)).Discovery().RESTClient()
	eventually(e.t, fmt.Sprint("the token to be good: ", good), func() error {
		err := discovery.Get().AbsPath("/api").Do(e.ctx).Error()
		if good && err == nil || !good && apierrors.IsUnauthorized(err) {
			return nil
		}
		return fmt.Errorf("got %w", err)
	})
}

func TestTokensEndWithWhatTheyAreBoundTo(t *testing.T) {
	e := shared(t)
	e.apply(`
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: bot}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: bot}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bot}, spec: {serviceAccountName: bot, containers: [{name: main, image: web}]}}`)
	plain := e.kubectl("create", "token", "bot")
	ofPod := e.kubectl("create", "token", "bot", "--bound-object-kind=Pod", "--bound-object-name=bot")
	var ofSecret []byte
	eventually(t, "the Secret to be filled", func() (err error) {
		if ofSecret, err = base64.StdEncoding.DecodeString(e.kubectl("get", "secret/lasting", "-o=jsonpath={.data.token}")); len(ofSecret) == 0 {
			return errors.New("it has no token")
		}
		return err
	})
	for _, token := range []string{plain, ofPod, string(ofSecret)} {
		e.awaitToken(token, true)
	}
	e.awaitToken(e.kubectl("create", "token", "bot", "--audience=elsewhere"), false)
	if _, err := e.tryKubectl("", "create", "token", "bot", "--duration=5s"); err == nil || !strings.Contains(err.Error(), "10 minutes") {
		t.Errorf("a token for 5 s: %v", err)
	}

	e.kubectl("delete", "pod", "bot")
	e.awaitToken(ofPod, false)
	e.awaitToken(plain, true)
	e.kubectl("delete", "serviceaccount", "bot")
	e.kubectl("create", "serviceaccount", "bot")
	e.awaitToken(plain, false)
	e.awaitToken(string(ofSecret), false)
	e.kubectl("wait", "--for=delete", "secret/lasting", "--timeout=60s")
	if authority := e.kubectl("get", "configmap/kube-root-ca.crt", "-o=jsonpath={.data.ca\\.crt}"); authority != strings.TrimSpace(string(e.Config().CAData)) {
		t.Errorf("the namespace's CA is %q", authority)
	}
}

func TestDefaultRolesAggregateAndPreventEscalation(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 1})
	for _, role := range []string{"view", "edit", "admin"} {
		e.kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", role+"er")
	}
	can := func(want, user, action string) {
		t.Helper()
		eventually(t, fmt.Sprint(user, " can ", action, ": ", want), func() error {
			if got, err := e.tryKubectl("", append([]string{"auth", "can-i", "--as", user}, strings.Fields(action)...)...); got != want {
				return fmt.Errorf("got %q, %w", got, err)
			}
			return nil
		})
	}
	can("yes", "viewer", "list deployments")
	can("no", "viewer", "get secrets")
	can("yes", "editer", "create deployments")
	can("no", "editer", "create rolebindings")
	can("yes", "adminer", "list pods")
	can("no", "adminer", "list nodes")

	e.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{apiGroups: [""], resources: [podtemplates], verbs: [get]}],
  metadata: {name: extra, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}}`)
	can("yes", "adminer", "get podtemplates")
	e.kubectl("delete", "clusterrole", "extra")
	can("no", "adminer", "get podtemplates")

	e.kubectl("--as=adminer", "create", "role", "modest", "--verb=get", "--resource=pods")
	e.kubectl("--as=adminer", "create", "rolebinding", "modest", "--role=modest", "--user=friend")
	e.kubectl("create", "clusterrole", "labeller", "--verb=get,patch", "--resource=clusterroles")
	e.kubectl("create", "clusterrolebinding", "labeller", "--clusterrole=labeller", "--user=adminer")
	e.kubectl("--as=adminer", "label", "clusterrole", "labeller", "team=a")
	for _, overreach := range []string{
		"label clusterrole cluster-admin rbac.authorization.k8s.io/aggregate-to-view=true",
		"create role greedy --verb=get --resource=podtemplates",
		"create rolebinding greedy --clusterrole=cluster-admin --user=adminer",
		`patch role modest --type=json -p=[{"op":"add","path":"/rules/0/verbs/-","value":"*"}]`,
	} {
		if _, err := e.tryKubectl("", append([]string{"--as=adminer"}, strings.Fields(overreach)...)...); err == nil || !strings.Contains(err.Error(), "not currently held") {
			t.Errorf("%s: got %v", overreach, err)
		}
	}

	pretender := e.ConfigAs("viewer")
	pretender.Impersonate.UserName = "adminer"
	if _, err := clientset(t, pretender).CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("impersonating without the right gave %v", err)
	}
}

func TestWatchesPastTheLimitAreRefusedAndHarmNobody(t *testing.T) {
	e := start(t, skifftest.Options{Members: 1, Replicas: 1, Nodes: 1})
	objects := skiffv1.NewObjectsClient(e.dialAs(e.IssueUser("greedy", api.GroupMasters), "apiserver-1"))
	for opened := 0; ; opened++ {
		stream, err := objects.Watch(e.ctx, &skiffv1.WatchRequest{Selectors: []*skiffv1.Selector{{Resource: api.Secrets.Name}}})
		must(t, err)
		if _, err = stream.Recv(); err == nil && opened < 4096 {
			continue
		}
		if err = client.ErrorFrom(err); opened != 4096 || !apierrors.IsTooManyRequests(err) {
			t.Fatalf("after %d watches: %v", opened, err)
		}
		break
	}
	e.putWeb(2, "web:1", 0)
	e.kubectl("rollout", "status", "deployment/web")
}
