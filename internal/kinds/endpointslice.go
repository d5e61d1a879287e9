package kinds

import (
	"cmp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/kinds/check"
	"github.com/skiff-k8s/skiff/internal/kinds/fill"
)

var _ = define(api.EndpointSlices, Rules[*discoveryv1.EndpointSlice]{
	Default: func(slice *discoveryv1.EndpointSlice) {
		for i := range slice.Ports {
			fill.Nil(&slice.Ports[i].Name, "")
			fill.Nil(&slice.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	},
	Validate: checked(validateEndpointSlice),
	SpecChanged: func(slice, old *discoveryv1.EndpointSlice) bool {
		return !check.Same(sliceContent(slice), sliceContent(old))
	},
	Columns: columns(
		text("AddressType", "The kind of its addresses.", func(slice *discoveryv1.EndpointSlice) string { return string(slice.AddressType) }),
		text("Ports", "The ports of every endpoint.", func(slice *discoveryv1.EndpointSlice) string {
			return cmp.Or(abridged(each(slice.Ports, showSlicePort)), unset)
		}),
		text("Endpoints", "Its addresses.", func(slice *discoveryv1.EndpointSlice) string {
			var all []string
			for _, endpoint := range slice.Endpoints {
				all = append(all, endpoint.Addresses...)
			}
			return cmp.Or(abridged(all), unset)
		}),
	),
})

func sliceContent(slice *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	content := &discoveryv1.EndpointSlice{Endpoints: slice.Endpoints, Ports: slice.Ports}
	content.Labels = slice.Labels
	return content
}

func validateEndpointSlice(root *check.Field, slice, old *discoveryv1.EndpointSlice) {
	check.RequiredOneOf(root.Child("addressType"), slice.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
	if old != nil {
		immutable(root.Child("addressType"), slice.AddressType, old.AddressType)
	}
	root.Child("endpoints").MaxItems(len(slice.Endpoints), 1000)
	for i := range slice.Endpoints {
		validateEndpoint(root.Child("endpoints").Index(i), &slice.Endpoints[i], slice)
	}
	var names check.Seen[string]
	for i, port := range slice.Ports {
		f, name := root.Child("ports").Index(i), ptr.Deref(port.Name, "")
		f.Child("name").OptionalIs(name, check.DNSLabel)
		if names.Again(name) {
			f.Child("name").Duplicate(name)
		}
		check.Between(f.Child("port"), port.Port, 0, 65535)
		validateProtocols(f, ptr.Deref(port.Protocol, ""), port.AppProtocol)
	}
}

func validateEndpoint(f *check.Field, endpoint *discoveryv1.Endpoint, slice *discoveryv1.EndpointSlice) {
	if len(endpoint.Addresses) == 0 {
		f.Child("addresses").Required("must contain at least 1 address")
	}
	f.Child("addresses").MaxItems(len(endpoint.Addresses), 100)
	for i, address := range endpoint.Addresses {
		switch at := f.Child("addresses").Index(i); slice.AddressType {
		case discoveryv1.AddressTypeFQDN:
			at.Is(strings.TrimSuffix(address, "."), check.DNSSubdomain)
		case discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
			addressCheck(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName])(at, address)
			if strings.Contains(address, ":") != (slice.AddressType == discoveryv1.AddressTypeIPv6) {
				f.Child("addresses").Invalid(address, "must be an "+string(slice.AddressType)+" address")
			}
		}
	}
	if endpoint.Hostname != nil {
		f.Child("hostname").Is(*endpoint.Hostname, check.DNSLabel)
	}
	if endpoint.NodeName != nil {
		f.Child("nodeName").Is(*endpoint.NodeName, check.DNSSubdomain)
	}
}

func showSlicePort(port discoveryv1.EndpointPort) string {
	if port.Port == nil {
		return ptr.Deref(port.Name, "*")
	}
	return strconv.Itoa(int(*port.Port))
}
