package kinds

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
)

func TestServiceAllocation(t *testing.T) {
	cluster, services := newMemory(), kindNamed("Service")
	const nodePort = "spec: {type: NodePort, ports: [{port: 80}]}"
	refuses := func(text, why string) {
		t.Helper()
		svc := parse(t, api.Services, text)
		asked := svc.Spec.ClusterIP
		if err := cluster.create(services, svc); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v, want %q", text, err, why)
		}
		if svc.Spec.ClusterIP != asked {
			t.Errorf("%s: a refused Service was given %s", text, svc.Spec.ClusterIP)
		}
	}
	must(t, cluster.create(services, parse(t, api.Services, "spec: {type: NodePort, clusterIP: 10.96.0.1, ports: [{port: 80, nodePort: 30000}]}")))
	refuses("spec: {clusterIP: 10.96.0.1, ports: [{port: 80}]}", "provided IP is already allocated")
	refuses("spec: {clusterIP: 10.96.255.255, ports: [{port: 80}]}", "not in the valid range")
	refuses("spec: {type: NodePort, ports: [{port: 80, nodePort: 30000}]}", "provided port is already allocated")

	const ports = 2768
	for range ports - 1 {
		svc := parse(t, api.Services, nodePort)
		must(t, cluster.create(services, svc))
		if strings.HasPrefix(svc.Spec.ClusterIP, "10.96.0.") {
			t.Fatalf("%s is kept for those who ask for it", svc.Spec.ClusterIP)
		}
	}
	if len(cluster.claims) != 2*ports {
		t.Errorf("%d Services hold %d addresses and ports", ports, len(cluster.claims))
	}
	refuses(nodePort, "range is full")
}

func TestServiceKeepsWhatItWasGiven(t *testing.T) {
	cluster, services := newMemory(), kindNamed("Service")
	manifest := func(ports string) *corev1.Service {
		return parse(t, api.Services, fmt.Sprintf("spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [%s]}", ports))
	}
	old := manifest("{name: a, port: 1}")
	must(t, cluster.create(services, old))
	svc := manifest("{name: b, port: 2}, {name: a, port: 3}")
	svc.ObjectMeta = old.ObjectMeta
	must(t, cluster.judge(services, svc, old))
	claims := services.Claims(svc)
	lost := slices.ContainsFunc(services.Claims(old), func(claim string) bool { return !slices.Contains(claims, claim) })
	if lost || len(claims) != 4 || svc.Spec.Ports[1].NodePort != old.Spec.Ports[0].NodePort {
		t.Errorf("replaced, %v became %v", &old.Spec, &svc.Spec)
	}
}
