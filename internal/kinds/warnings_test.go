package kinds

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff-k8s/skiff/internal/api"
)

func TestWarningsNameTheirFields(t *testing.T) {
	const unacted = "spec: {hostUsers: false, containers: [{name: a, resizePolicy: [{}]}], volumes: [{name: a, emptyDir: {}}, {name: b, nfs: {}}]}"
	for _, c := range []struct {
		kind string
		obj  api.Object
		want string
	}{
		{"Pod", parse(t, api.Pods, unacted), "spec.hostUsers spec.containers[0].resizePolicy spec.volumes[1].nfs"},
		{"Pod", parse(t, api.Pods, "spec: {containers: [{resources: {requests: {memory: 100m}}}]}"), "spec.containers[0].resources.requests[memory]"},
		{"Deployment", parse(t, api.Deployments, "spec: {template: {spec: {resourceClaims: [{}]}}}"), "spec.template.spec.resourceClaims"},
		{"CronJob", parse(t, api.CronJobs, "spec: {jobTemplate: {spec: {scheduling: {}}}}"), "spec.jobTemplate.spec.scheduling"},
		{"Service", parse(t, api.Services, "spec: {sessionAffinity: ClientIP}"), "spec.sessionAffinity"},
		{"Service", parse(t, api.Services, "spec: {type: LoadBalancer, trafficDistribution: PreferClose, ports: [{protocol: UDP}, {protocol: SCTP}]}"), "spec.trafficDistribution spec.ports[1].protocol"},
		{"Service", parse(t, api.Services, "metadata: {annotations: {service.kubernetes.io/topology-mode: Auto}}"), "metadata.annotations[service.kubernetes.io/topology-mode]"},
		{"Pod", parse(t, api.Pods, "spec: {securityContext: {supplementalGroupsPolicy: Strict}, containers: [{resources: {limits: {hugepages-2Mi: 2Mi}}}], volumes: [{emptyDir: {medium: HugePages}}]}"),
			"spec.securityContext.supplementalGroupsPolicy spec.containers[0].resources.limits spec.volumes[0].emptyDir.medium"},
		{"Pod", parse(t, api.Pods, "spec: {hostPID: true, hostIPC: true, setHostnameAsFQDN: true, dnsConfig: {}, volumes: [{emptyDir: {medium: Memory, sizeLimit: 1Mi}}]}"), ""},
		{"Job", parse(t, api.Jobs, "spec: {template: {metadata: {annotations: {a: b, container.apparmor.security.beta.kubernetes.io/a: unconfined}}}}"),
			"spec.template.metadata.annotations[container.apparmor.security.beta.kubernetes.io/a]"},
		{"StatefulSet", parse(t, api.StatefulSets, "metadata: {name: "+strings.Repeat("a", 53)+"}"), "metadata.name"},
		{"PersistentVolume", parse(t, api.PersistentVolumes, "spec: {rbd: {}}"), "spec.rbd"},
		{"HorizontalPodAutoscaler", parse(t, api.HorizontalPodAutoscalers, "spec: {metrics: [{resource: {name: cpu}}, {pods: {}}]}"), "spec.metrics[1]"},
	} {
		fields := each(kindNamed(c.kind).Warnings(c.obj), func(warning string) string { path, _, _ := strings.Cut(warning, ": "); return path })
		if !slices.Equal(fields, strings.Fields(c.want)) {
			t.Errorf("%s: warned of %v, want %s", c.kind, fields, c.want)
		}
	}
}

func TestOnlyWhatIsNotActedOnDrawsAWarning(t *testing.T) {
	for _, file := range []string{"cluster", "jobs", "network", "pods", "storage", "stored", "workloads"} {
		for _, m := range readManifests(t, "testdata/manifests/"+file+".yaml") {
			if m.name != "plain" {
				continue
			}
			obj := decode(t, m.kind, m.body)
			must(t, newMemory().create(m.kind, obj))
			if warnings := m.kind.Warnings(obj); (len(warnings) > 0) != (file == "stored") {
				t.Errorf("%s has the warnings %q", m.title(), warnings)
			}
		}
	}
}
