package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skiff-k8s/skiff/skifftest"
)

// volumeManifest and claimManifest take further fields of the spec, in YAML's flow style.
func volumeManifest(name, class, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %q,\n"+
		" capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], rbd: {monitors: [ceph.example.test], image: disk}, %s}}\n", name, class, spec)
}

func claimManifest(name, class, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {storageClassName: %q,\n"+
		" resources: {requests: {storage: 1Gi}}, accessModes: [ReadWriteOnce], %s}}\n", name, class, spec)
}

func TestStorage(t *testing.T) {
	t.Parallel()
	cluster := skifftest.Start(t, skifftest.Options{Members: 1, Replicas: 1})
	const phase, binding = "{.status.phase}", "{.status.phase} {.spec.volumeName}"
	scenario := func(name string, run func(e *env)) {
		t.Run(name, func(t *testing.T) { run(newEnv(t, cluster.For(t))) })
	}

	scenario("the example", func(e *env) {
		e.kubectl("apply", "-f", "../../examples/storage.yaml")
		e.awaitJSONPath("pod/writer", phase, "Running")
		e.awaitJSONPath("pvc", "{.items[*].status.capacity.storage}", "10Gi 1Gi 1Gi")
		node := e.kubectl("get", "pod/writer", "-o", "jsonpath={.spec.nodeName}")
		e.awaitJSONPath("pv", "{.items[*].spec.nodeAffinity..values[0]}", node+" "+node)

		e.kubectl("delete", "pvc,pv", "archive", "--wait=false")
		e.kubectl("delete", "pvc", "notes", "--wait=false")
		e.awaitJSONPath("pvc,pv", "{.items[*].status.phase}", "Bound Bound Bound Bound Bound Bound")
		e.kubectl("delete", "pod", "writer")
		e.awaitJSONPath("pvc,pv", "{.items[*].metadata.name}", "")
	})

	scenario("pre-binding and reclaiming", func(e *env) {
		e.apply(volumeManifest("a-free", "pre", "") + volumeManifest("b-named", "pre", "persistentVolumeReclaimPolicy: Delete") +
			volumeManifest("c-reserved", "pre", "claimRef: {namespace: "+e.ns+", name: favoured}"))
		e.apply(claimManifest("naming", "pre", "volumeName: b-named") + claimManifest("favoured", "pre", "") + claimManifest("mismatched", "other", "volumeName: a-free"))
		e.awaitJSONPath("pvc/naming", binding, "Bound b-named")
		e.awaitJSONPath("pvc/favoured", binding, "Bound c-reserved")
		e.awaitReason("VolumeMismatch")
		e.kubectl("delete", "pvc", "--all")
		e.awaitJSONPath("pv a-free b-named c-reserved", "{.items[*].status.phase}", "Available Failed Released")

		// A new claim of the old name does not get the old data, until an administrator says so.
		e.kubectl("delete", "pv", "a-free")
		e.apply(claimManifest("favoured", "pre", ""))
		e.awaitReason("ProvisioningFailed")
		e.kubectl("patch", "pv", "c-reserved", "-p", `{"spec":{"claimRef":null}}`)
		e.awaitJSONPath("pvc/favoured", binding, "Bound c-reserved")
		e.kubectl("patch", "pv", "c-reserved", "--type", "merge", "-p", `{"metadata":{"finalizers":null}}`)
		e.kubectl("delete", "pv", "c-reserved")
		e.awaitJSONPath("pvc/favoured", phase, "Lost")
	})

	scenario("waiting for a consumer", func(e *env) {
		on := func(node string) string {
			return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + node + "]}]}]}}"
		}
		e.apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disks}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}\n" +
			volumeManifest("disk-1", "disks", on("node-1")) + volumeManifest("disk-2", "disks", on("node-2")) + claimManifest("data", "disks", ""))
		e.awaitReason("WaitForFirstConsumer")
		e.kubectl("annotate", "pvc/data", "volume.kubernetes.io/selected-node=node-3")
		e.awaitJSONPath("pvc/data", phase+` {.metadata.annotations.volume\.kubernetes\.io/selected-node}`, "Pending")
		e.apply(pinnedPod("user", "", "nodeSelector: {kubernetes.io/hostname: node-2}, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"))
		e.awaitJSONPath("pod/user", phase, "Running")
		e.awaitJSONPath("pvc/data", binding, "Bound disk-2")
	})

	scenario("replacing the default class", func(e *env) {
		e.kubectl("delete", "storageclass", "standard")
		e.apply(strings.Replace(claimManifest("early", "", ""), `storageClassName: "",`, "", 1))
		e.awaitReason("FailedBinding")
		e.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: skiff.dev/local,
  metadata: {name: eager, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)
		e.awaitJSONPath("pvc/early", phase+" {.spec.storageClassName}", "Bound eager")
		e.awaitJSONPath("storageclasses", "{.items[*].metadata.name}", "disks eager")
	})
}

func TestEachVolumeGoesToOneClaim(t *testing.T) {
	t.Parallel()
	const volumes, claims = 60, 90
	e := start(t, skifftest.Options{Without: []string{"scheduler", "nodelet"}})
	e.Kill("controller-manager/all")
	var manifests strings.Builder
	for i := range claims {
		manifests.WriteString(claimManifest(fmt.Sprint("claim-", i), "scarce", ""))
		if i < volumes {
			manifests.WriteString(volumeManifest(fmt.Sprint("volume-", i), "scarce", ""))
		}
	}
	_, err := e.tryKubectl(manifests.String(), "create", "-f", "-")
	must(t, err)
	// One binding is left half made, and the first leader is killed while it makes the others.
	uid := e.kubectl("get", "pvc/claim-89", "-o", "jsonpath={.metadata.uid}")
	e.kubectl("patch", "pv/volume-59", "-p", fmt.Sprintf(`{"spec":{"claimRef":{"namespace":%q,"name":"claim-89","uid":%q}}}`, e.ns, uid))
	e.Kill(e.Start("controller-manager-1"))
	e.Up()

	eventually(t, "every volume to be bound", func() error {
		pvs, err := e.client.CoreV1().PersistentVolumes().List(e.ctx, metav1.ListOptions{})
		must(t, err)
		pvcs, err := e.client.CoreV1().PersistentVolumeClaims(e.ns).List(e.ctx, metav1.ListOptions{})
		must(t, err)
		holder := map[string]string{}
		for _, claim := range pvcs.Items {
			if claim.Status.Phase != corev1.ClaimBound {
				continue
			}
			if other := holder[claim.Spec.VolumeName]; other != "" {
				t.Fatalf("%s and %s both have %s", other, claim.Name, claim.Spec.VolumeName)
			}
			holder[claim.Spec.VolumeName] = claim.Name
		}
		for _, v := range pvs.Items {
			if v.Status.Phase != corev1.VolumeBound || v.Spec.ClaimRef.Name != holder[v.Name] {
				return fmt.Errorf("%s is %s for %v, and held by %q", v.Name, v.Status.Phase, v.Spec.ClaimRef, holder[v.Name])
			}
		}
		return nil
	})
	e.awaitJSONPath("pvc/claim-89", "{.spec.volumeName}", "volume-59")
}
