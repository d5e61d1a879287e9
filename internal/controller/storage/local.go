package storage

import (
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/skiff-k8s/skiff/internal/api"
	"github.com/skiff-k8s/skiff/internal/api/nodefacts"
	"github.com/skiff-k8s/skiff/internal/api/storagefacts"
)

// localVolume returns a new folder on node for a claim, or says why there can be none.
// It is born with step 1 done, under a name that only this claim leads to.
func localVolume(c *claim, class *storagev1.StorageClass, node *corev1.Node) (*volume, error) {
	const cannot = "the local provisioner makes empty folders, so it cannot honour "
	switch {
	case ptr.Deref(c.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return nil, errors.New(cannot + "volumeMode Block")
	case c.Spec.Selector != nil:
		return nil, errors.New(cannot + "a selector")
	case c.Spec.DataSource != nil || c.Spec.DataSourceRef != nil:
		return nil, errors.New(cannot + "a dataSource")
	case ptr.Deref(c.Spec.VolumeAttributesClassName, "") != "":
		return nil, errors.New(cannot + "a volumeAttributesClassName")
	case len(class.Parameters)+len(class.MountOptions) > 0:
		return nil, errors.New(cannot + "the class's parameters or mountOptions")
	case node == nil:
		return nil, errors.New("no node that the class allows is Ready")
	case !storagefacts.Allows(class, node):
		return nil, fmt.Errorf("node %s is outside the class's allowedTopologies", node.Name)
	}
	var onNode corev1.NodeSelectorTerm
	if node.Labels[corev1.LabelHostname] == node.Name {
		onNode.MatchExpressions = []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}}
	} else {
		onNode.MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}}
	}
	var finalizers []string
	if keepsFolders(node) {
		finalizers = []string{api.FinalizerLocalFolder}
	}
	name := "pvc-" + string(c.UID)
	return &volume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: finalizers, Annotations: map[string]string{api.AnnotationProvisionedBy: api.LocalProvisioner}},
		Spec: corev1.PersistentVolumeSpec{
			ClaimRef: refTo(c), StorageClassName: class.Name, AccessModes: c.Spec.AccessModes, VolumeMode: c.Spec.VolumeMode,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: c.Spec.Resources.Requests.Storage().DeepCopy()},
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			NodeAffinity:                  &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onNode}}},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: path.Join(api.LocalVolumeRoot, name), Type: new(corev1.HostPathDirectoryOrCreate)},
			},
		},
	}, nil
}

// keepsFolders reports whether node exists and has a real runtime.
func keepsFolders(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	runtime := node.Status.NodeInfo.ContainerRuntimeVersion
	return runtime != "" && !strings.HasPrefix(runtime, api.FakeRuntime)
}

// pickNode chooses for a claim that does not wait for a pod. It spreads claims evenly,
// over untainted nodes if there are any.
func pickNode(c *claim, class *storagev1.StorageClass, nodes iter.Seq[*corev1.Node]) (best *corev1.Node) {
	var highest uint64
	for node := range nodes {
		if !nodefacts.Ready(node) || !storagefacts.Allows(class, node) {
			continue
		}
		hash := fnv.New32a()
		hash.Write([]byte(node.Name + string(c.UID)))
		rank := uint64(hash.Sum32())
		if len(node.Spec.Taints) == 0 {
			rank += 1 << 32
		}
		if rank >= highest {
			best, highest = node, rank
		}
	}
	return best
}
