package dns

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

const cluster = `
- {metadata: {namespace: ns, name: web}, spec: {clusterIP: 10.96.1.1, ports: [{name: http, protocol: TCP, port: 80}]}}
- {metadata: {namespace: ns, name: idle}, spec: {clusterIP: None}}
- {metadata: {namespace: ns, name: out}, spec: {type: ExternalName, externalName: example.test}}
- {metadata: {namespace: ns, name: in}, spec: {type: ExternalName, externalName: web.ns.svc.cluster.local.}}
- {metadata: {namespace: ns, name: loop}, spec: {type: ExternalName, externalName: loop.ns.svc.cluster.local}}
- metadata: {namespace: ns, name: db}
  spec: {clusterIP: None}
  Slices:
    - ports: [{name: sql, port: 5432}]
      endpoints:
        - {addresses: [10.244.1.2], hostname: db-0}
        - {addresses: [10.244.1.3], hostname: db-1, conditions: {ready: false}}
        - {addresses: [10.244.1.4]}
    - {ports: [{name: sql, port: 5432}], endpoints: [{addresses: [10.244.1.2], hostname: db-0}]}`

func services(t *testing.T) (all []proxy.Service) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(cluster), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

// summary is a reply's code, and its answers' data in order, with ~ for the namespace's domain.
func summary(reply *dns.Msg) string {
	var data []string
	for _, record := range reply.Answer {
		data = append(data, strings.TrimPrefix(record.String(), record.Header().String()))
	}
	slices.Sort(data)
	return strings.ReplaceAll(fmt.Sprint(dns.RcodeToString[reply.Rcode], data), ".ns.svc.cluster.local.", "~")
}

func question(text string) *dns.Msg {
	kind, name, _ := strings.Cut(strings.ReplaceAll(text, "~", ".ns.svc.cluster.local."), " ")
	return new(dns.Msg).SetQuestion(name, dns.StringToType[kind])
}

func TestAnswers(t *testing.T) {
	zone := NewZone(services(t))
	for asked, want := range map[string]string{
		"A web~":                             "NOERROR[10.96.1.1]",
		"A WEB.ns.svc.Cluster.LOCAL.":        "NOERROR[10.96.1.1]",
		"AAAA web~":                          "NOERROR[]",
		"SRV _http._tcp.web~":                "NOERROR[0 100 80 web~]",
		"SRV _http._udp.web~":                "NXDOMAIN[]",
		"PTR 1.1.96.10.in-addr.arpa.":        "NOERROR[web~]",
		"A db~":                              "NOERROR[10.244.1.2 10.244.1.4]",
		"A db-0.db~":                         "NOERROR[10.244.1.2]",
		"A db-1.db~":                         "NXDOMAIN[]",
		"SRV _sql._tcp.db~":                  "NOERROR[0 100 5432 10-244-1-4.db~ 0 100 5432 db-0.db~]",
		"PTR 2.1.244.10.in-addr.arpa.":       "NOERROR[db-0.db~]",
		"A idle~":                            "NXDOMAIN[]",
		"A ns.svc.cluster.local.":            "NOERROR[]",
		"A 10-244-7-7.ns.pod.cluster.local.": "NOERROR[10.244.7.7]",
		"A 10-244-7.ns.pod.cluster.local.":   "NXDOMAIN[]",
		"A in~":                              "NOERROR[10.96.1.1 web~]",
		"A loop~":                            "SERVFAIL[]",
		"CNAME out~":                         "NOERROR[example.test.]",
		"A out~":                             "NOERROR[example.test.]example.test.",
		"A notcluster.local.":                "NOERROR[]notcluster.local.",
		"PTR 1.2.0.192.in-addr.arpa.":        "NOERROR[]1.2.0.192.in-addr.arpa.",
	} {
		if reply, elsewhere := zone.Answer(question(asked)); summary(reply)+elsewhere != want {
			t.Errorf("%s: got %s%s, want %s", asked, summary(reply), elsewhere, want)
		}
	}
	if reply, _ := Zone(nil).Answer(question("A web~")); reply.Rcode != dns.RcodeServerFailure {
		t.Errorf("before the first snapshot, got %s", summary(reply))
	}
}

// recorder is the client's end of a query over some network.
type recorder struct {
	dns.ResponseWriter
	local net.Addr
	reply *dns.Msg
}

func (r *recorder) LocalAddr() net.Addr { return r.local }

func (r *recorder) WriteMsg(reply *dns.Msg) error {
	r.reply = reply
	return nil
}

func TestLargeAnswersNeedTCP(t *testing.T) {
	all := services(t)
	db := all[len(all)-1].Slices[0]
	for i := range 200 {
		db.Endpoints = append(db.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprint("10.244.2.", i)}})
	}
	var server Server
	server.Set(NewZone(all))
	udp, tcp := &recorder{local: &net.UDPAddr{}}, &recorder{local: &net.TCPAddr{}}
	server.ServeDNS(udp, question("A db~"))
	server.ServeDNS(tcp, question("A db~"))
	if !udp.reply.Truncated || udp.reply.Len() > dns.MinMsgSize || tcp.reply.Truncated || len(tcp.reply.Answer) != 202 {
		t.Errorf("got %d answers over UDP, and %d over TCP", len(udp.reply.Answer), len(tcp.reply.Answer))
	}
	if server.ServeDNS(udp, question("A out~")); udp.reply.Rcode != dns.RcodeServerFailure {
		t.Errorf("with no upstream, got %s", summary(udp.reply))
	}
}
