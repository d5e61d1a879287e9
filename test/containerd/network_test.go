//go:build containerd

package containerd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nginxOn is a pod that answers with its name. It is labelled app=NAME.
func nginxOn(node, name string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Pod
metadata: {name: %[2]s, labels: {app: %[2]s}}
spec:
  nodeName: %[1]s
  terminationGracePeriodSeconds: 1
  containers: [{name: nginx, image: "nginx:test"}]`, node, name)
}

// balancerFor is a Service for port 80 of the pods labelled app=NAME.
func balancerFor(name string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {type: LoadBalancer, selector: {app: %[1]s}, ports: [{name: http, port: 80}]}`, name)
}

// awaitBalancer returns a Service, and its address on the user's machine.
func (e *env) awaitBalancer(name string) (svc *corev1.Service, address string) {
	e.t.Helper()
	eventually(e.t, "an address for "+name, func() (err error) {
		svc, err = e.client.CoreV1().Services(e.ns).Get(e.ctx, name, metav1.GetOptions{})
		return errors.Join(err, same(len(svc.Status.LoadBalancer.Ingress), 1))
	})
	return svc, hostPort(svc.Status.LoadBalancer.Ingress[0].IP, svc.Spec.Ports[0].Port)
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func TestEveryWayToAService(t *testing.T) {
	e := shared(t)
	e.apply(nginxOn("node-1", "web") + nginxOn("node-1", "near") + nginxOn("node-2", "far") + balancerFor("web") + balancerFor("empty"))
	web, near, far := e.awaitReady("web"), e.awaitReady("near"), e.awaitReady("far")
	svc, balancer := e.awaitBalancer("web")
	nodePort := svc.Spec.Ports[0].NodePort

	e.prints("far", "timeout 5 wget -qO- "+web.Status.PodIP+"/client", far.Status.PodIP)
	e.prints("far", "timeout 5 wget -qO- web/client", far.Status.PodIP)
	e.prints("near", "timeout 5 wget -qO- web/client", near.Status.PodIP)
	e.prints("web", "timeout 5 wget -qO- web", "web") // the hairpin
	e.prints("near", "timeout 5 wget -qO- "+hostPort(far.Status.HostIP, nodePort), "web")
	e.prints("far", "timeout 5 wget -qO- empty 2>&1 | grep -o 'Connection refused'", "Connection refused")
	e.prints("far", `printf 'GET / HTTP/1.0\r\n\r\n' | nc -w5 kubernetes.default 443 | grep -o 'to an HTTPS server'`, "to an HTTPS server")
	for _, address := range []string{balancer, hostPort("127.0.0.1", nodePort), hostPort(web.Status.HostIP, nodePort), hostPort(far.Status.HostIP, nodePort)} {
		serves(t, address, "web")
	}

	e.kubectl("delete", "service", "web")
	eventually(t, "the LoadBalancer to close", func() error {
		_, err := fetch(balancer)
		return same(err != nil && strings.Contains(err.Error(), "refused"), true)
	})
}

// asUDPServer is the argument that makes this program, in a pod, answer each datagram with the pod's name.
const asUDPServer = "udp-server"

func serveUDP() error {
	name, _ := os.Hostname()
	conn, err := net.ListenPacket("udp4", ":7")
	for err == nil {
		var client net.Addr
		if _, client, err = conn.ReadFrom(make([]byte, 1)); err == nil {
			_, err = conn.WriteTo([]byte(name), client)
		}
	}
	return err
}

// A UDP client that keeps its port is one flow to the kernel, for as long as it keeps sending.
func TestUDPFlowsFollowTheirService(t *testing.T) {
	e := shared(t)
	self, err := os.Executable()
	must(t, err)
	for _, name := range []string{"old", "new"} {
		e.apply(fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  nodeName: node-1
  containers: [{name: udp, image: "busybox:test", command: [/server, %[2]s], volumeMounts: [{name: server, mountPath: /server, readOnly: true}]}]
  volumes: [{name: server, hostPath: {path: %[3]q}}]`, name, asUDPServer, self))
	}
	e.apply(`
apiVersion: v1
kind: Service
metadata: {name: udp}
spec: {type: LoadBalancer, selector: {app: old}, ports: [{port: 7, protocol: UDP}]}`)
	svc, balancer := e.awaitBalancer("udp")
	node, err := e.client.CoreV1().Nodes().Get(e.ctx, "node-2", metav1.GetOptions{})
	must(t, err)
	var flows []net.Conn
	for _, address := range []string{balancer, hostPort(node.Status.Addresses[0].Address, svc.Spec.Ports[0].NodePort)} {
		flow, err := net.Dial("udp", address)
		must(t, err)
		defer flow.Close()
		flows = append(flows, flow)
	}
	for _, name := range []string{"old", "new"} {
		e.kubectl("set", "selector", "service", "udp", "app="+name)
		for _, flow := range flows {
			eventually(t, fmt.Sprint(name, " to answer at ", flow.RemoteAddr()), func() error {
				_, sent := flow.Write([]byte("?"))
				_ = flow.SetReadDeadline(time.Now().Add(time.Second))
				answer := make([]byte, 64)
				n, err := flow.Read(answer)
				return errors.Join(sent, err, same(string(answer[:n]), name))
			})
		}
	}
}

// The outside is a web server and a resolver on the sealed machine.
func TestPodsReachTheOutsideThroughTheHost(t *testing.T) {
	const outside = "192.0.2.1"
	listener, err := net.Listen("tcp", outside+":80")
	must(t, err)
	defer listener.Close()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "outside") }))
	}()
	resolver, err := net.ListenPacket("udp", "127.0.0.1:53")
	must(t, err)
	defer resolver.Close()
	go func() {
		_ = dns.ActivateAndServe(nil, resolver, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			if q := query.Question[0]; q.Name != "outside.test." {
				reply.Rcode = dns.RcodeNameError
			} else if q.Qtype == dns.TypeA {
				reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}, A: net.ParseIP(outside)}}
			}
			_ = w.WriteMsg(reply)
		}))
	}()

	e := shared(t)
	e.apply(nginxOn("node-3", "client") + "\n---\n{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: outside.test}}")
	e.awaitReady("client")
	e.prints("client", "for host in "+outside+" outside.test alias; do timeout 5 wget -qO- $host; echo; done", "outside\noutside\noutside")
}

// As in Kubernetes, a pod is told to stop at the moment when nodes are told to stop using
// it, so it waits a little before it does.
const rolledManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: nginx
          image: nginx:test
          readinessProbe: {httpGet: {port: 80}, periodSeconds: 1, timeoutSeconds: 5}
          lifecycle: {preStop: {sleep: {seconds: 3}}}`

func TestRolloutFailsNoRequest(t *testing.T) {
	e := shared(t)
	e.apply(rolledManifest + balancerFor("web") + nginxOn("node-1", "client"))
	e.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	svc, balancer := e.awaitBalancer("web")
	nodePort := hostPort(e.awaitReady("client").Status.HostIP, svc.Spec.Ports[0].NodePort)
	e.prints("client", "timeout 5 wget -qO- web | cut -d- -f1", "web")

	var wg sync.WaitGroup
	var mu sync.Mutex
	answers := map[string]int{}
	rolled := make(chan struct{})
	for _, address := range []string{balancer, nodePort} {
		eventually(t, address, func() error { _, err := fetch(address); return err })
		wg.Go(func() {
			for {
				page, err := fetch(address)
				if err != nil {
					t.Errorf("a request failed: %v", err)
				}
				mu.Lock()
				answers[page]++
				mu.Unlock()
				select {
				case <-rolled:
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		})
	}
	stop := sync.OnceFunc(func() { close(rolled); wg.Wait() })
	defer stop()
	e.prints("client", "(until [ -e /tmp/stop ]; do timeout 10 wget -qO- web || echo FAILED; sleep 0.05; done) >/tmp/answers 2>&1 &", "")

	e.kubectl("rollout", "restart", "deployment/web")
	e.kubectl("rollout", "status", "deployment/web", "--timeout=90s")
	eventually(t, "the old pods to go", func() error {
		pods, err := e.client.CoreV1().Pods(e.ns).List(e.ctx, metav1.ListOptions{LabelSelector: "app=web"})
		return errors.Join(err, same(len(pods.Items), 3))
	})
	stop()
	inside, err := e.sh("client", "touch /tmp/stop; sort /tmp/answers | uniq -c")
	must(t, err)
	t.Logf("from the host: %v\nfrom a pod:\n%s", answers, inside)
	if len(answers) != 6 || strings.Count(inside, "web-") < 4 || strings.Contains(inside, "FAILED") {
		t.Error("old and new pods should have answered, and nothing else")
	}
}

func TestStatefulSetKeepsItsNameAndItsFile(t *testing.T) {
	e := shared(t)
	e.apply(nginxOn("node-2", "client") + `
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}, ports: [{name: http, port: 80}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: httpd, image: "busybox:test", command: [httpd, -f, -h, /data], volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]`)
	first := e.awaitReady("db-0")
	e.awaitReady("client")
	name := "db-0.db." + e.ns + ".svc.cluster.local"
	e.prints("db-0", "echo kept >/data/file", "")
	e.prints("client", "timeout 5 wget -qO- "+name+"/file", "kept")

	e.kubectl("delete", "pod", "db-0")
	if second := e.awaitReady("db-0"); second.UID == first.UID {
		t.Fatal("the pod was not replaced")
	}
	e.prints("client", "timeout 5 wget -qO- "+name+"/file", "kept")
	e.prints("client", "nslookup -type=srv _http._tcp.db."+e.ns+".svc.cluster.local | grep -o '80 db-0.*local'", "80 "+name)
}
