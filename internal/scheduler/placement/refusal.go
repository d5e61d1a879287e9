package placement

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// refusal is a set of reasons why a pod cannot go on a node. Zero means that it can.
type refusal uint64

const (
	portsTaken refusal = 1 << iota
	claimInUse
	volumeElsewhere
	noVolume
	spreadLabelMissing
	tooSkewed
	notNear
	notApart
	repelled
	tooManyPods
	tooLittleCPU
	tooLittleMemory
	// tooLittleOther and the bits above it stand for a shape's otherRequests.
	tooLittleOther

	noRoom      = portsTaken | ^(tooManyPods - 1)
	badTopology = spreadLabelMissing | tooSkewed | notNear | notApart | repelled
	// evictionMayHelp are the reasons that come from other pods being there.
	evictionMayHelp = noRoom | claimInUse | tooSkewed | notApart | repelled
)

func tooLittleOf(otherRequest int) refusal {
	return tooLittleOther << min(otherRequest, bits.LeadingZeros64(uint64(tooLittleOther)))
}

// The words are those of Kubernetes, since people search for them and tools match them.
const (
	wordsCordoned     = "node(s) were unschedulable"
	wordsTaint        = "node(s) had untolerated taint(s)"
	wordsNodeAffinity = "node(s) didn't match Pod's node affinity/selector"
	wordsNotHelpful   = "Preemption is not helpful for scheduling"
	wordsNoVictims    = "No preemption victims found for incoming pod"
)

var refusalWords = map[refusal]string{
	portsTaken:         "node(s) didn't have free ports for the requested pod ports",
	claimInUse:         "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
	volumeElsewhere:    "node(s) didn't match PersistentVolume's node affinity",
	noVolume:           "node(s) didn't find available persistent volumes to bind",
	spreadLabelMissing: "node(s) didn't match pod topology spread constraints (missing required label)",
	tooSkewed:          "node(s) didn't match pod topology spread constraints",
	notNear:            "node(s) didn't match pod affinity rules",
	notApart:           "node(s) didn't match pod anti-affinity rules",
	repelled:           "node(s) didn't satisfy existing pods anti-affinity rules",
	tooManyPods:        "Too many pods",
	tooLittleCPU:       "Insufficient cpu",
	tooLittleMemory:    "Insufficient memory",
}

func (s *shape) words(why refusal) (words []string) {
	for reason := refusal(1); reason < tooLittleOther; reason <<= 1 {
		if why&reason != 0 {
			words = append(words, refusalWords[reason])
		}
	}
	for i, name := range s.otherRequests {
		if why&tooLittleOf(i) != 0 {
			words = append(words, "Insufficient "+string(name))
		}
	}
	return words
}

// census counts nodes by why they refused.
type census map[refusal]int

// all returns every reason that some node gave.
func (c census) all() (all refusal) {
	for why := range c {
		all |= why
	}
	return all
}

// summarise counts the nodes of a census, and others that are already put in words, in one sentence.
func (a *attempt) summarise(refused census, others map[string]int) string {
	counts := map[string]int{}
	for words, nodes := range others {
		addCount(counts, words, nodes)
	}
	for why, nodes := range refused {
		for _, words := range a.words(why) {
			counts[words] += nodes
		}
	}
	var parts []string
	for words, nodes := range counts {
		parts = append(parts, fmt.Sprint(nodes, " ", words))
	}
	slices.Sort(parts)
	return a.model.noneAvailable(strings.Join(parts, ", "))
}

func (m *Model) noneAvailable(why string) string {
	return fmt.Sprintf("0/%d nodes are available: %s.", m.nodeCount, why)
}
