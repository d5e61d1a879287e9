package kinds

import (
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

type endpoints = corev1.Endpoints //nolint:staticcheck // Deprecated upstream, but still served.

var _ = define(api.Endpoints, Rules[*endpoints]{
	ShortNames: []string{"ep"},
	Default: func(ep *endpoints) {
		for _, subset := range ep.Subsets {
			for i := range subset.Ports {
				fill.Zero(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		}
	},
	Validate:       checked(validateEndpoints),
	CreateOnUpdate: true,
	Columns:        columns(text("Endpoints", "The ready addresses and their ports.", showEndpoints)),
})

func validateEndpoints(root *check.Field, ep, _ *endpoints) {
	validateAddress := addressCheck(ep.Namespace, ep.Name)
	validateAddresses := func(list *check.Field, addresses []corev1.EndpointAddress) {
		for i, address := range addresses {
			validateAddress(list.Index(i).Child("ip"), address.IP)
			list.Index(i).Child("hostname").OptionalIs(address.Hostname, check.DNSLabel)
		}
	}
	for i, subset := range ep.Subsets {
		f := root.Child("subsets").Index(i)
		if len(subset.Addresses)+len(subset.NotReadyAddresses) == 0 {
			f.Required("must specify `addresses` or `notReadyAddresses`")
		}
		validateAddresses(f.Child("addresses"), subset.Addresses)
		validateAddresses(f.Child("notReadyAddresses"), subset.NotReadyAddresses)
		for j, port := range subset.Ports {
			at := f.Child("ports").Index(j)
			validatePortName(at.Child("name"), port.Name, len(subset.Ports))
			at.Child("port").Port(port.Port)
			validateProtocols(at, port.Protocol, port.AppProtocol)
		}
	}
}

// addressCheck is the check for the endpoints of a Service. Only those of the API
// itself may be on loopback, since that is where a local cluster's apiservers listen.
func addressCheck(namespace, service string) func(*check.Field, string) {
	if namespace == corev1.NamespaceDefault && service == "kubernetes" {
		return (*check.Field).IP
	}
	return validateRoutable
}

func showEndpoints(ep *endpoints) string {
	if len(ep.Subsets) == 0 {
		return none
	}
	var texts []string
	for _, subset := range ep.Subsets {
		if len(subset.Ports) == 0 {
			texts = append(texts, each(subset.Addresses, func(a corev1.EndpointAddress) string { return a.IP })...)
		}
		for _, port := range subset.Ports {
			number := strconv.Itoa(int(port.Port))
			texts = append(texts, each(subset.Addresses, func(a corev1.EndpointAddress) string { return net.JoinHostPort(a.IP, number) })...)
		}
	}
	return abridged(texts)
}
