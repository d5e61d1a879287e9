package proxy

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, service string, slices ...string) []Service {
	t.Helper()
	svc := Service{Service: &corev1.Service{}}
	if err := yaml.UnmarshalStrict([]byte(service), svc.Service); err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict([]byte("["+strings.Join(slices, ",")+"]"), &svc.Slices); err != nil {
		t.Fatal(err)
	}
	return []Service{svc}
}

func TestPorts(t *testing.T) {
	const web = `{spec: {clusterIP: 10.96.1.1, ports: [{name: http, protocol: TCP, port: 80}]}}`
	slice := func(endpoints string) string {
		return `{ports: [{name: http, port: 8080}], endpoints: [` + endpoints + `]}`
	}
	reach := Reach{Fake: map[string]bool{"fake": true}, Host: netip.MustParseAddr("10.99.0.254")}
	for _, test := range []struct {
		name, service string
		slices        []string
		want          string
	}{
		{"ready endpoints only", web, []string{slice(`{addresses: [10.244.1.3]}, {addresses: [10.244.1.2], conditions: {ready: true}},
			{addresses: [10.244.1.4], conditions: {ready: false, serving: true}}`)}, "[10.244.1.2:8080 10.244.1.3:8080]"},
		{"an endpoint in two slices counts once", web, []string{slice(`{addresses: [10.244.1.2]}`), slice(`{addresses: [10.244.1.2]}`)}, "[10.244.1.2:8080]"},
		{"ports match by name and protocol", web, []string{
			`{ports: [{name: other, port: 1}, {name: http, port: 2, protocol: UDP}, {name: http}], endpoints: [{addresses: [10.244.1.2]}]}`}, "[]"},
		{"a fake pod is never dialled", web, []string{slice(`{addresses: [10.244.1.2], nodeName: fake}`)}, "[]"},
		{"nor is what is no pod's address", web, []string{slice(`{addresses: [127.0.0.1]}, {addresses: ["fd00::1"]}, {addresses: ["x; flush ruleset"]}, {}`)}, "[]"},
		{"apiservers on loopback are the host's", strings.Replace(web, "{", "{metadata: {namespace: default, name: kubernetes}, ", 1),
			[]string{slice(`{addresses: [127.0.0.1]}`)}, "[10.99.0.254:8080]"},
		{"a headless Service has no port", strings.Replace(web, "10.96.1.1", "None", 1), []string{slice(`{addresses: [10.244.1.2]}`)}, ""},
	} {
		got := ""
		for _, port := range Ports(parse(t, test.service, test.slices...), reach) {
			got += fmt.Sprint(port.Backends)
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

var at = netip.MustParseAddrPort

var somePorts = []Port{
	{Protocol: corev1.ProtocolTCP, Cluster: at("10.96.1.1:80")},
	{Protocol: corev1.ProtocolUDP, Cluster: at("10.96.1.2:53"), NodePort: 30053, Backends: []netip.AddrPort{at("10.244.1.2:5353"), at("10.244.2.2:5353")}},
}

func TestRules(t *testing.T) {
	own := netip.MustParsePrefix("10.244.1.0/24")
	rules := Rules(somePorts, own, []netip.Prefix{netip.MustParsePrefix("10.244.2.0/24"), own})
	for _, want := range []string{
		"chain udp-10.96.1.2-53 { meta l4proto udp dnat ip to numgen random mod 2 map { 0 : 10.244.1.2 . 5353, 1 : 10.244.2.2 . 5353 }; }",
		"verdict; elements = { 10.96.1.2 . udp . 53 : goto udp-10.96.1.2-53 };",
		"verdict; elements = { udp . 30053 : goto outside-udp-10.96.1.2-53 };",
		"inet_service; elements = { 10.96.1.1 . tcp . 80 };",
		"ipv4_addr; elements = { 10.244.1.2 . 10.244.1.2 };",
		"auto-merge; elements = { 10.244.1.0/24, 10.244.2.0/24 };",
	} {
		if !strings.Contains(rules, want) {
			t.Errorf("no %q in:\n%s", want, rules)
		}
	}
	if empty := Rules(nil, own, nil); strings.Contains(empty, "{  }") {
		t.Errorf("nft refuses an empty list of elements:\n%s", empty)
	}
}

func TestStale(t *testing.T) {
	isLocal := func(ip netip.Addr) bool { return ip.String() == "10.99.0.1" }
	for _, test := range []struct {
		name, sentTo, answeredFrom string
		want                       bool
	}{
		{"a current backend", "10.96.1.2:53", "10.244.1.2:5353", false},
		{"a backend that is gone", "10.96.1.2:53", "10.244.1.9:5353", true},
		{"a flow from before there was a backend", "10.99.0.1:30053", "10.99.0.1:30053", true},
		{"the same port of another machine", "10.99.0.2:30053", "10.99.0.2:30053", false},
		{"a Service that is gone", "10.96.9.9:53", "10.244.1.2:5353", true},
		{"the node's own DNS", "10.96.0.10:53", "10.96.0.10:53", false},
	} {
		if got := Stale(somePorts, at(test.sentTo), at(test.answeredFrom), isLocal); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}
