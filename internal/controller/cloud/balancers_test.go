package cloud

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPlanAddresses(t *testing.T) {
	// A Service is written HAS/WANTS, and an address as its last number.
	for _, test := range []struct{ name, services, want string }{
		{"the lowest free ones", "/ 2/ /", "0=1 2=3"},
		{"nothing to do", "1/ 2/2", ""},
		{"a request goes first", "/ /1", "1=1 0=2"},
		{"a request for a taken one", "1/ /1 /2 /2", "1=refused 2=2 3=refused"},
		{"a changed request frees nothing yet", "1/3 /", "0=3 1=2"},
		{"outside the range", "/9 /x", "0=refused 1=refused"},
		{"a full range", "1/ 2/ / /", "2=3 3=refused"},
		{"another class", "class /", "1=1"},
	} {
		const network = "127.96.0."
		var services []*corev1.Service
		for i, text := range strings.Fields(test.services) {
			svc := &corev1.Service{}
			svc.Name = strconv.Itoa(i)
			has, wants, ours := strings.Cut(text, "/")
			if !ours {
				svc.Spec.LoadBalancerClass = &text
			} else if has != "" {
				svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: network + has}}
			}
			if wants != "" {
				svc.Spec.LoadBalancerIP = network + wants
			}
			services = append(services, svc)
		}
		var got []string
		for _, g := range planAddresses(services, netip.MustParsePrefix(network+"0/30")) {
			outcome := strings.TrimPrefix(g.address.String(), network)
			if g.problem != "" {
				outcome = "refused"
			}
			got = append(got, g.service.Name+"="+outcome)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
