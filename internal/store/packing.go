package store

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A body is copied some twenty times on its way to three disks, and then kept in each
// member's Raft log, file, cache and history. Most of it is defaults that every object of
// its kind repeats. So it is packed once, before it is proposed, and unpacked only for a
// reader. One object is too short to compress alone; what makes a pod shrink to a third is
// that it may refer to these phrases.
//
// They are part of the stored format. TestPhrasesNeverChange guards them.
var dictionary = s2.MakeDict([]byte(phrases), nil)

const phrases = "" +
	// Owners of fields.
	"\x12\x06Update\x1a\x07apps/v1\"\x08\x082\x08FieldsV1:kubectl-client-side-applykubectl.kubernetes.io/last-applied-configuration" +
	`{"f:data":{".":{},"f:metadata":{"f:annotations":{".":{},"f:labels":{".":{},"f:app":{}}},"f:spec":{"f:progressDeadlineSeconds":{},` +
	`"f:replicas":{},"f:revisionHistoryLimit":{},"f:selector":{},"f:strategy":{"f:rollingUpdate":{".":{},"f:maxSurge":{},` +
	`"f:maxUnavailable":{}},"f:type":{}},"f:template":{"f:metadata":{"f:spec":{"f:containers":{"k:{\"name\":\"\"}":{".":{},"f:image":{},` +
	`"f:imagePullPolicy":{},"f:name":{},"f:resources":{".":{},"f:limits":{},"f:requests":{".":{},"f:cpu":{},"f:memory":{}}},` +
	`"f:terminationMessagePath":{},"f:terminationMessagePolicy":{}}},"f:dnsPolicy":{},"f:restartPolicy":{},"f:schedulerName":{},` +
	`"f:securityContext":{},"f:terminationGracePeriodSeconds":{}}}}}` +
	// Deployments and ReplicaSets.
	"\n)deployment.kubernetes.io/desired-replicas\n%deployment.kubernetes.io/max-replicas\n!deployment.kubernetes.io/revision\x12\x01" +
	"\"'\n\rRollingUpdate\x12\x16\n\t\x08\x01\x10\x00\x1a\x0325%\x12\t\x08\x01\x10\x00\x1a\x0325%(\x000\n8\x00H\xd8\x04" +
	"\n\tAvailable\x12\x04True\"\x18MinimumReplicasAvailable*$Deployment has minimum availability.2\x08\x08" +
	"\n\x0bProgressing\x12\x04True\"\x16NewReplicaSetAvailable*8ReplicaSet \"\" has successfully progressed.2\x08\x08" +
	// Nodes.
	"\n\x12kubernetes.io/arch\n\x16kubernetes.io/hostname\n\x10kubernetes.io/os\x12\x05linuxZ%\n\x1btopology.kubernetes.io/zone" +
	"\n\x0eMemoryPressure\x12\x05False*\x1aKubeletHasSufficientMemory\n\x0cDiskPressure*\x18KubeletHasNoDiskPressure" +
	"\n\x0bPIDPressure*\x17KubeletHasSufficientPID*\x0cKubeletReady\n\nInternalIP\n\x08Hostname" +
	// Events.
	"\n\x03Pod\x12\x07default\x1a*\x02v12\x00:\x16spec.containers{}\x1a\x06Pulled\">Container image \"\" already present on machine*\x11\n\x07nodelet\x12" +
	"\x1a\x07Created\"\x18Created container: \x1a\x07Started\"\x17Started container \x1a\x07KillingStopping container " +
	"\x10\x00@\x01J\x06NormalR\x00b\x00r\x07nodeletz" +
	"*\x02v12\x00:\x00\x1a\tScheduled\"Successfully assigned default/*\x15\n\x11default-scheduler\x12\x002\x08\x08z\x0bscheduler-" +
	"*\x07apps/v12\x00:\x00\x1a\x10SuccessfulCreate\"Created pod: SuccessfulDeleteDeleted pod: " +
	"*\x19\n\x15replicaset-controller\x12\x002\x08\x08z\x14controller-manager-" +
	// A pod's metadata.
	"\x12\x00\x1a\x07default\"\x00*$2\x008\x01B\x08\x08\n\x03app\x12app.kubernetes.io/namecontroller-revision-hash\n\x11pod-template-hash\x12\n" +
	"b:\n\x1bskiff.dev/short-tolerations\x12\x1bnot-ready=5s,unreachable=5sj\n\nReplicaSet\x1a*\x07apps/v10\x018\x01\x12" +
	// Its spec.
	"\n\x84\x01\n\x15kube-api-access-token\x12k\xd2\x01h\n\x0e\"\x0c\n\x00\x10\x97\x1c\x1a\x05token\n(\x1a&\n\x12\n\x10kube-root-ca.crt" +
	"\x12\x10\n\x06ca.crt\x12\x06ca.crt\n)\x12'\n%\n\tnamespace\x12\x18\n\x02v1\x12\x12metadata.namespace\x10\xa4\x03\x12" +
	"\n\x03cpu\x12\n\x06memory\x12*\x00B\x00JL\n\x15kube-api-access-token\x10\x01\x1a-/var/run/secrets/kubernetes.io/serviceaccount\"\x002\x00" +
	"j\x14/dev/termination-logr\x0cIfNotPresent\x80\x01\x00\x88\x01\x00\x90\x01\x00\xa2\x01\x04File" +
	"\x1a\x06Always \x1e2\x0cClusterFirstB\x07defaultJ\x07defaultR\x00X\x00`\x00h\x00r\x00\x82\x01\x00\x8a\x01\x00\x9a\x01\x11default-scheduler" +
	"\xb2\x016\n\x1cnode.kubernetes.io/not-ready\x12\x06Exists\x1a\x00\"\tNoExecute(\xac\x02" +
	"\xb2\x018\n\x1enode.kubernetes.io/unreachable\x12\x06Exists\x1a\x00\"\tNoExecute(\xac\x02" +
	"\xc2\x01\x00\xc8\x01\x00\xf0\x01\x01\xfa\x01\x14PreemptLowerPriority\x1a" +
	// Its status.
	"\n\x07Pending\x1a\x00\"\x00*\x002\x00J\tBurstableZ\x00r\x00\x88\x01\x00J\nBestEffortZ\x00J\nGuaranteedZ\x00" +
	"\n\x07Running\x123\n\x19PodReadyToStartContainers\x12\x04True\x1a\x00\"\x08\x08" +
	"\x10\x00*\x002\x008\x01\x12%\n\x0bInitialized\x12\x04True\x1a\x00\"\x08\x08" +
	"\x10\x00*\x002\x008\x01\x12\x1f\n\x05Ready\x12\x04True\x1a\x00\"\x08\x08" +
	"\x10\x00*\x002\x008\x01\x12)\n\x0fContainersReady\x12\x04True\x1a\x00\"\x08\x08" +
	"\x10\x00*\x002\x008\x01\x12&\n\x0cPodScheduled\x12\x04True\x1a\x00\"\x08\x08" +
	"\x10\x00*\x002\x008\x01\x1a\x00\"\x00*\n10.244.\x12\x0c\x12\n\n\x08\x08\x10\x00\x1a\x00 \x01(\x002:Gsha256:"

// body is an object's encoding, packed or not.
type body struct {
	bytes  []byte
	packed bool
}

func pack(plain []byte) []byte {
	return dictionary.Encode(nil, plain) //nolint:staticcheck // S2's successor has no dictionaries. Decoding is not deprecated.
}

// packedBody takes what pack made. It unpacks it once, so that no reader can fail to.
func packedBody(packed []byte) (body, error) {
	if size, err := s2.DecodedLen(packed); err != nil || size > 2*MaxObjectBytes {
		return body{}, fmt.Errorf("the body has no likely size: %w", s2.ErrCorrupt)
	}
	var room [4096]byte
	_, err := dictionary.Decode(room[:], packed)
	return body{bytes: packed, packed: true}, err
}

// len is the size of the encoding itself.
func (b body) len() int {
	if !b.packed {
		return len(b.bytes)
	}
	size, _ := s2.DecodedLen(b.bytes)
	return size
}

func (b body) appendTo(buf []byte) []byte {
	if !b.packed {
		return append(buf, b.bytes...)
	}
	start, size := len(buf), b.len()
	buf = slices.Grow(buf, size)[:start+size]
	_, _ = dictionary.Decode(buf[start:], b.bytes)
	return buf
}
