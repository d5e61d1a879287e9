package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skiff-k8s/skiff/skifftest"
)

func slicesOfService(name string) string {
	return "endpointslices -l kubernetes.io/service-name=" + name
}

func TestServicesExample(t *testing.T) {
	e := shared(t)
	e.kubectl("apply", "-f", "../../examples/services.yaml")
	const portsAndReadiness = "{.items[*].ports[*].port} {.items[*].endpoints[*].conditions.ready}"
	e.awaitJSONPath(slicesOfService("shop"), portsAndReadiness, "80 true true true")
	e.awaitJSONPath(slicesOfService("shop-pods")+","+corev1.IsHeadlessService, portsAndReadiness, "true true true")
	e.awaitJSONPath(slicesOfService("warehouse"), portsAndReadiness, "5432 true")
	e.awaitJSONPath("endpoints", "{.items[*].metadata.name}", "shop shop-nodes shop-pods shop-public warehouse")
	e.awaitJSONPath("service/shop-public", "{.status.loadBalancer.ingress[*].ipMode}", "VIP")

	// What others do to the controllers' objects is undone.
	e.kubectl("delete", "endpointslices", "--all")
	e.kubectl("patch", "endpoints", "shop", "-p", `{"subsets":null}`)
	e.awaitJSONPath(slicesOfService("shop"), portsAndReadiness, "80 true true true")
	e.awaitJSONPath(slicesOfService("warehouse"), portsAndReadiness, "5432 true")
	e.awaitJSONPath("endpoints/shop", "{.subsets[*].addresses[*].targetRef.kind}", "Pod Pod Pod")

	e.kubectl("scale", "deployment/shop", "--replicas", "250")
	e.awaitJSONPath(slicesOfService("shop"), portsAndReadiness, "80 80 80"+strings.Repeat(" true", 250))
	e.kubectl("set", "selector", "service/shop", "app=other")
	e.awaitJSONPath(slicesOfService("shop"), "{.items[*].addressType} "+portsAndReadiness, "IPv4")
	e.kubectl("delete", "-f", "../../examples/services.yaml", "--ignore-not-found")
	e.awaitJSONPath("endpoints,endpointslices,pods", "{.items[*].metadata.name}", "")
}

// createServices makes LoadBalancer Services through every apiserver at once, and returns how many.
func (e *env) createServices(prefix string, each int, adjust func(*corev1.ServiceSpec)) (created int) {
	var mu sync.Mutex
	var creating sync.WaitGroup
	for member := 1; member <= 3; member++ {
		services := clientset(e.t, e.ConfigFor(fmt.Sprint("apiserver-", member))).CoreV1().Services(e.ns)
		for i := range each {
			creating.Go(func() {
				svc := &corev1.Service{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d-%d", prefix, member, i)},
					Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
				}
				adjust(&svc.Spec)
				_, err := services.Create(e.ctx, svc, metav1.CreateOptions{})
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					created++
				} else if !strings.Contains(err.Error(), "already allocated") {
					e.t.Errorf("create %s: %v", svc.Name, err)
				}
			})
		}
	}
	creating.Wait()
	return created
}

func TestBalancersGetDistinctAddresses(t *testing.T) {
	t.Parallel()
	e := start(t, skifftest.Options{Without: []string{"scheduler", "nodelet"}})
	must(t, wantCount("winners of one node port", e.createServices("port", 5, func(s *corev1.ServiceSpec) { s.Ports[0].NodePort = 30000 }), 1))
	must(t, wantCount("winners of one cluster IP", e.createServices("ip", 5, func(s *corev1.ServiceSpec) { s.ClusterIP = "10.96.0.77" }), 1))
	// Among 300 random node ports, some are nearly sure to be picked twice.
	first := e.createServices("first", 50, func(*corev1.ServiceSpec) {})
	e.Kill("controller-manager/leader")
	must(t, wantCount("Services created", first+e.createServices("second", 50, func(*corev1.ServiceSpec) {}), 300))

	eventually(t, "every Service to have its addresses", func() error {
		list, err := e.client.CoreV1().Services(e.ns).List(e.ctx, metav1.ListOptions{})
		must(t, err)
		given := sets.New[string]()
		for _, svc := range list.Items {
			ingress := svc.Status.LoadBalancer.Ingress
			if len(ingress) == 0 || !strings.HasPrefix(ingress[0].IP, "127.96.") {
				return fmt.Errorf("%s has %v", svc.Name, ingress)
			}
			given.Insert(svc.Spec.ClusterIP, fmt.Sprint(svc.Spec.Ports[0].NodePort), ingress[0].IP)
		}
		must(t, wantCount("distinct addresses and ports", given.Len(), 3*len(list.Items)))
		return nil
	})

	// A Service that asks for a taken address gets it once it is free.
	taken := e.kubectl("get", "service/first-1-0", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	e.apply("{apiVersion: v1, kind: Service, metadata: {name: picky}, spec: {type: LoadBalancer, loadBalancerIP: " + taken + ", ports: [{port: 80}]}}")
	e.awaitReason("SyncLoadBalancerFailed")
	e.kubectl("patch", "service/first-1-0", "-p", `{"spec":{"type":"ClusterIP"}}`)
	e.awaitJSONPath("service/picky service/first-1-0", "{.items[*].status.loadBalancer.ingress[*].ip}", taken)
}
