package cri

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	runtimev1 "k8s.io/cri-api/pkg/apis/runtime/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/nodelet/inputs"
)

const (
	// maxHostname is the longest that the kernel takes, and maxNameservers the most that resolvers do.
	maxHostname, maxNameservers = 64, 3
)

// sandboxConfig is the same for each call with one pod and attempt.
func (r *Runtime) sandboxConfig(pod *corev1.Pod, attempt uint32) (*runtimev1.PodSandboxConfig, error) {
	config := &runtimev1.PodSandboxConfig{
		Metadata:     &runtimev1.PodSandboxMetadata{Name: pod.Name, Namespace: pod.Namespace, Uid: string(pod.UID), Attempt: attempt},
		LogDirectory: filepath.Join(r.podDir(pod.UID), "logs"), Labels: r.labels(pod), DnsConfig: resolver(pod, nodeResolver()),
		Linux: &runtimev1.LinuxPodSandboxConfig{CgroupParent: r.cgroupParent, SecurityContext: sandboxSecurity(pod), Sysctls: map[string]string{}},
	}
	for _, sysctl := range podSecurity(pod).Sysctls {
		config.Linux.Sysctls[strings.ReplaceAll(sysctl.Name, "/", ".")] = sysctl.Value
	}
	if pod.Spec.HostNetwork {
		return config, nil
	}
	short, full := hostnames(pod)
	if config.Hostname = short; ptr.Deref(pod.Spec.SetHostnameAsFQDN, false) && full != "" {
		if config.Hostname = full; len(full) > maxHostname {
			return nil, fmt.Errorf("setHostnameAsFQDN: %s is longer than the %d characters that a host name may have", full, maxHostname)
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				config.PortMappings = append(config.PortMappings, &runtimev1.PortMapping{
					Protocol: runtimev1.Protocol(runtimev1.Protocol_value[string(port.Protocol)]),
					HostIp:   port.HostIP, HostPort: port.HostPort, ContainerPort: port.ContainerPort,
				})
			}
		}
	}
	return config, nil
}

// hostnames returns a pod's host name, and if it has a subdomain, its full one.
func hostnames(pod *corev1.Pod) (short, full string) {
	short = cmp.Or(pod.Spec.Hostname, pod.Name)
	short = strings.TrimRight(short[:min(len(short), maxHostname-1)], "-.")
	if pod.Spec.Subdomain != "" {
		full = strings.Join([]string{short, pod.Spec.Subdomain, pod.Namespace, "svc", api.ClusterDomain}, ".")
	}
	return short, full
}

// hostsFile is a pod's /etc/hosts. node is the node's, which a pod on its network starts from.
func hostsFile(facts inputs.Facts, node string) string {
	hosts := node
	if !facts.Pod.Spec.HostNetwork {
		short, full := hostnames(facts.Pod)
		hosts = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n" + facts.PodIP + "\t" + strings.TrimSpace(full+"\t"+short) + "\n"
	}
	for _, alias := range facts.Pod.Spec.HostAliases {
		hosts += alias.IP + "\t" + strings.Join(alias.Hostnames, "\t") + "\n"
	}
	return hosts
}

// nodeResolver returns the node's resolver settings, which are empty if it has none.
func nodeResolver() *dns.ClientConfig {
	config, _ := dns.ClientConfigFromFile("/etc/resolv.conf")
	return cmp.Or(config, &dns.ClientConfig{})
}

func resolver(pod *corev1.Pod, node *dns.ClientConfig) *runtimev1.DNSConfig {
	config, policy := &runtimev1.DNSConfig{}, pod.Spec.DNSPolicy
	switch hostNetwork := pod.Spec.HostNetwork; {
	case policy == corev1.DNSNone:
	case policy == corev1.DNSDefault || hostNetwork && policy != corev1.DNSClusterFirstWithHostNet:
		// A resolver on the node's loopback is out of a pod's reach. Cluster DNS forwards to it.
		config.Servers, config.Searches = slices.DeleteFunc(slices.Clone(node.Servers), func(server string) bool {
			address, err := netip.ParseAddr(server)
			return err != nil || address.IsLoopback() && !hostNetwork
		}), slices.Clone(node.Search)
		if len(config.Servers) == 0 {
			config.Servers = []string{api.ClusterDNS.String()}
		}
	default:
		config.Servers, config.Options = []string{api.ClusterDNS.String()}, []string{"ndots:5"}
		config.Searches = []string{pod.Namespace + ".svc." + api.ClusterDomain, "svc." + api.ClusterDomain, api.ClusterDomain}
	}
	if extra := pod.Spec.DNSConfig; extra != nil {
		config.Servers, config.Searches = appendNew(config.Servers, extra.Nameservers), appendNew(config.Searches, extra.Searches)
		for _, option := range extra.Options {
			config.Options = slices.DeleteFunc(config.Options, func(have string) bool { return strings.HasPrefix(have, option.Name+":") })
			config.Options = append(config.Options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
		}
	}
	config.Servers = config.Servers[:min(len(config.Servers), maxNameservers)]
	return config
}

func appendNew(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
