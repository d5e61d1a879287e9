package inputs

import (
	"context"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
)

// ServiceEnv returns the variables that name the API's Service, and unless the pod has
// turned that off, every Service of its namespace.
func (r *Reader) ServiceEnv(ctx context.Context, pod *corev1.Pod) (Env, error) {
	env, err := read(ctx, r, reference{"service", api.Key{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}}, func(ctx context.Context, key api.Key) (*Env, error) {
		env := Env{}
		apiService, err := r.source.Service(ctx, key)
		if err != nil {
			return nil, err
		}
		var services []*corev1.Service
		if ptr.Deref(pod.Spec.EnableServiceLinks, true) {
			services, err = r.source.Services(ctx, r.namespace)
		}
		env.addService(apiService)
		for _, service := range services {
			env.addService(service)
		}
		return &env, err
	})
	return ptr.Deref(env, nil), err
}

func (env Env) addService(service *corev1.Service) {
	ip := service.Spec.ClusterIP
	if ip == "" || ip == corev1.ClusterIPNone {
		return
	}
	shout := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	name := shout(service.Name)
	env[name+"_SERVICE_HOST"] = ip
	for i, port := range service.Spec.Ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
		address := protocol + "://" + net.JoinHostPort(ip, number)
		if i == 0 {
			env[name+"_SERVICE_PORT"], env[name+"_PORT"] = number, address
		}
		if port.Name != "" {
			env[name+"_SERVICE_PORT_"+shout(port.Name)] = number
		}
		link := name + "_PORT_" + number + "_" + string(port.Protocol)
		env[link], env[link+"_PROTO"], env[link+"_PORT"], env[link+"_ADDR"] = address, protocol, number, ip
	}
}
