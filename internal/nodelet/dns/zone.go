// Package dns answers pods' DNS queries: from a Zone for the cluster's own names, and by
// asking the node's resolvers for the rest.
package dns

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/proxy"
)

const (
	origin = api.ClusterDomain + "."
	// ttl is short because an answer costs little: it never leaves the node.
	ttl        = 5
	maxAliases = 8
)

// Zone holds records by name, and never changes. A name that only has others beneath it is
// there with no records, since "no such name" would deny those too.
type Zone map[string][]dns.RR

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

var authority = &dns.SOA{Hdr: header(origin, dns.TypeSOA), Ns: "ns.dns." + origin, Mbox: "hostmaster." + origin, Serial: 1, Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: ttl}

// NewZone names the Services, and their ready endpoints.
func NewZone(services []proxy.Service) Zone {
	z := Zone{origin: {authority}}
	for _, svc := range services {
		name := svc.Name + "." + svc.Namespace + ".svc." + origin
		if svc.Spec.Type == corev1.ServiceTypeExternalName {
			z.add(&dns.CNAME{Hdr: header(name, dns.TypeCNAME), Target: dns.CanonicalName(svc.Spec.ExternalName)})
			continue
		}
		clusterIP, _ := netip.ParseAddr(svc.Spec.ClusterIP)
		if clusterIP.Is4() {
			z.addHost(name, clusterIP)
			for _, port := range svc.Spec.Ports {
				z.addPort(name, port.Name, port.Protocol, port.Port, name)
			}
		}
		z.addEndpoints(name, svc, !clusterIP.Is4())
	}
	for name, records := range z { // an endpoint may be in several slices
		z[name] = dns.Dedup(records, nil)
	}
	return z
}

func (z Zone) addEndpoints(name string, svc proxy.Service, headless bool) {
	for _, slice := range svc.Slices {
		for _, endpoint := range slice.Endpoints {
			ip, ready := proxy.ReadyAddress(endpoint)
			if !ready {
				continue
			}
			host := cmp.Or(ptr.Deref(endpoint.Hostname, ""), strings.ReplaceAll(ip.String(), ".", "-")) + "." + name
			z.addHost(host, ip)
			if !headless {
				continue
			}
			z.add(address(name, ip))
			for _, port := range slice.Ports {
				z.addPort(name, ptr.Deref(port.Name, ""), ptr.Deref(port.Protocol, corev1.ProtocolTCP), ptr.Deref(port.Port, 0), host)
			}
		}
	}
}

func address(name string, ip netip.Addr) dns.RR {
	return &dns.A{Hdr: header(name, dns.TypeA), A: ip.AsSlice()}
}

func (z Zone) addHost(name string, ip netip.Addr) {
	z.add(address(name, ip))
	reverse, _ := dns.ReverseAddr(ip.String())
	z[reverse] = append(z[reverse], &dns.PTR{Hdr: header(reverse, dns.TypePTR), Ptr: name})
}

// addPort lists a port under the Service's name and, if it has a name, under that too.
func (z Zone) addPort(service, name string, protocol corev1.Protocol, port int32, target string) {
	owners := []string{service}
	if name != "" {
		owners = append(owners, "_"+name+"._"+strings.ToLower(string(protocol))+"."+service)
	}
	for _, owner := range owners {
		z.add(&dns.SRV{Hdr: header(owner, dns.TypeSRV), Weight: 100, Port: uint16(port), Target: target})
	}
}

func (z Zone) add(record dns.RR) {
	name := record.Header().Name
	z[name] = append(z[name], record)
	for name != origin {
		_, name, _ = strings.Cut(name, ".")
		if _, known := z[name]; !known {
			z[name] = nil
		}
	}
}

// lookup also knows 10-244-1-2.NAMESPACE.pod.cluster.local, which says its own address.
func (z Zone) lookup(name string) ([]dns.RR, bool) {
	if labels, ok := strings.CutSuffix(name, ".pod."+origin); ok && strings.Count(labels, ".") == 1 {
		dashed, _, _ := strings.Cut(labels, ".")
		if ip, _ := netip.ParseAddr(strings.ReplaceAll(dashed, "-", ".")); ip.Is4() {
			return []dns.RR{address(name, ip)}, true
		}
	}
	records, known := z[name]
	return records, known
}

// Answer replies to a query with one question. If the name is not the cluster's, or is an
// alias of one that is not, elsewhere is the name that other servers must be asked for.
// A nil Zone has yet to hear of the cluster, and fails rather than deny a name.
func (z Zone) Answer(query *dns.Msg) (reply *dns.Msg, elsewhere string) {
	reply = new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	kind, name := query.Question[0].Qtype, query.Question[0].Name
	for range maxAliases {
		records, known := z.lookup(dns.CanonicalName(name))
		switch {
		case !known && !dns.IsSubDomain(origin, name):
			return reply, name
		case z == nil:
			reply.Rcode = dns.RcodeServerFailure
			return reply, ""
		case len(records) == 1 && records[0].Header().Rrtype == dns.TypeCNAME && kind != dns.TypeCNAME:
			reply.Answer, name = append(reply.Answer, records[0]), records[0].(*dns.CNAME).Target
			continue
		case !known:
			reply.Rcode = dns.RcodeNameError
		}
		found := ofKind(records, kind)
		rand.Shuffle(len(found), func(i, j int) { found[i], found[j] = found[j], found[i] }) // most clients take the first
		reply.Authoritative, reply.Answer = true, append(reply.Answer, found...)
		if len(found) == 0 {
			reply.Ns = []dns.RR{authority}
		}
		for _, record := range found {
			if srv, ok := record.(*dns.SRV); ok {
				reply.Extra = append(reply.Extra, ofKind(z[srv.Target], dns.TypeA)...)
			}
		}
		return reply, ""
	}
	reply.Rcode, reply.Answer = dns.RcodeServerFailure, nil // the aliases go round in a circle
	return reply, ""
}

func ofKind(records []dns.RR, kind uint16) []dns.RR {
	return slices.DeleteFunc(slices.Clone(records), func(r dns.RR) bool { return r.Header().Rrtype != kind && kind != dns.TypeANY })
}
