package daemonset

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// welcome is what a node says to a DaemonSet's pods.
type welcome uint8

const (
	unwelcome welcome = iota // Its pod is deleted.
	tolerated                // Its pod is left alone, but none is created: a NoSchedule taint bars it.
	wanted                   // It should have a pod.
)

type site struct {
	node    string
	welcome welcome
}

// placement is where the pods of one template belong. A node is judged when it changes, not in each pass.
type placement struct {
	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	// sites are sorted by node, and leave out the unwelcome.
	sites []site
}

func newPlacement(spec *corev1.PodSpec, nodes iter.Seq[*corev1.Node]) *placement {
	p := &placement{nodeName: spec.NodeName, affinity: nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity), tolerations: tolerationsFor(spec)}
	for node := range nodes {
		if welcome := p.judge(node); welcome != unwelcome {
			p.sites = append(p.sites, site{node.Name, welcome})
		}
	}
	slices.SortFunc(p.sites, func(a, b site) int { return cmp.Compare(a.node, b.node) })
	return p
}

func (p *placement) judge(node *corev1.Node) welcome {
	if node == nil || p.nodeName != "" && p.nodeName != node.Name {
		return unwelcome
	}
	if matches, _ := p.affinity.Match(node); !matches { // A term that cannot be read matches nothing.
		return unwelcome
	}
	verdict := wanted
	for i := range node.Spec.Taints {
		switch taint := &node.Spec.Taints[i]; {
		case schedulinghelpers.TolerationsTolerateTaint(klog.Background(), p.tolerations, taint, false):
		case taint.Effect == corev1.TaintEffectNoExecute:
			return unwelcome
		case taint.Effect == corev1.TaintEffectNoSchedule:
			verdict = tolerated
		}
	}
	return verdict
}

// update judges the named node again, and reports whether that changed anything. node is nil if it is gone.
func (p *placement) update(name string, node *corev1.Node) (changed bool) {
	at, listed := slices.BinarySearchFunc(p.sites, name, func(s site, name string) int { return cmp.Compare(s.node, name) })
	switch welcome := p.judge(node); {
	case listed && welcome == unwelcome:
		p.sites = slices.Delete(p.sites, at, at+1)
	case listed && welcome != p.sites[at].welcome:
		p.sites[at].welcome = welcome
	case !listed && welcome != unwelcome:
		p.sites = slices.Insert(p.sites, at, site{name, welcome})
	default:
		return false
	}
	return true
}
