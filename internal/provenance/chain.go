package provenance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff-k8s/skiff/internal/api"
	skiffv1 "github.com/skiff-k8s/skiff/proto/skiff/v1"
)

// A chain through a long rollout keeps this many steps at each end.
const keptAtEachEnd = 20

// Chain is the changes that led to an object's present state, oldest first.
type Chain struct {
	Namespace string `json:"namespace,omitempty"`
	Object    string `json:"object"`
	Steps     []Step `json:"steps"`
	// Compacted is set if some of the changes are older than the history.
	Compacted bool `json:"compacted"`
}

// history is changes in the order of their versions.
type history []*skiffv1.Change

// at returns the index of a version, or -1.
func (h history) at(version uint64) int {
	i, found := slices.BinarySearchFunc(h, version, func(c *skiffv1.Change, v uint64) int { return cmp.Compare(c.Version, v) })
	if !found {
		return -1
	}
	return i
}

// last returns the index of the subject's latest change before index end, or -1.
func (h history) last(subject Subject, end int) int {
	for i := end - 1; i >= 0; i-- {
		if h[i].Name == subject.Name && subjectOf(h[i]) == subject {
			return i
		}
	}
	return -1
}

// previous returns the index of the change to the same object before the one at i, or -1.
func (h history) previous(i int) int {
	if h[i].Type == skiffv1.Change_TYPE_ADDED {
		return -1
	}
	return h.last(subjectOf(h[i]), i)
}

func isStatus(change *skiffv1.Change) bool {
	return change.GetProvenance().GetSubresource() == "status"
}

// cause returns the index of the change that prompted the one at i, or -1.
//
// A writer that finds an object changed names the version that it found. If a status
// was written on top of a request without having seen it, that version is the status's,
// though it is the request that the writer acts on.
func (h history) cause(i int) int {
	if by := h[i].GetProvenance(); by.GetCause() == 0 && h[i].Resource == api.Pods.Name && isStatus(h[i]) && by.GetTerm() == 0 && writerOf(h[i]) != by.GetUser() {
		return h.previous(i) // A nodelet tells of a container, which goes on from its last state.
	}
	found := h.at(h[i].GetProvenance().GetCause())
	if found < 0 || found >= i {
		return -1
	}
	seen := h[found].GetProvenance().GetCause()
	for j := found; j >= 0 && seen != 0 && h[j].Version > seen; j = h.previous(j) {
		if !isStatus(h[j]) {
			if h[j].GetProvenance().GetUser() != h[found].GetProvenance().GetUser() {
				return j
			}
			break
		}
	}
	return found
}

// explain follows causes back from the changes that define the subject's state: its
// creation, its binding, the last change to what is asked of it, and the last of all.
func (h history) explain(subject Subject) Chain {
	chain := Chain{Namespace: subject.Namespace, Object: subject.String(), Compacted: true}
	causes := map[int]int{}
	follow := func(i int) {
		for _, seen := causes[i]; i >= 0 && !seen; _, seen = causes[i] {
			causes[i] = h.cause(i)
			i = causes[i]
		}
	}
	newest, asked := h.last(subject, len(h)), false
	for i := newest; i >= 0; i = h.previous(i) {
		created := h[i].Type == skiffv1.Change_TYPE_ADDED
		if i == newest || created || h[i].GetProvenance().GetSubresource() == "binding" || !asked && !isStatus(h[i]) {
			follow(i)
		}
		asked, chain.Compacted = asked || !isStatus(h[i]) && h[i].GetProvenance().GetCause() == 0, !created
	}

	order := slices.Sorted(maps.Keys(causes))
	omitted := max(len(order)-2*keptAtEachEnd, 0)
	if omitted > 0 {
		order = slices.Delete(order, keptAtEachEnd, keptAtEachEnd+omitted)
	}
	for _, i := range order {
		step := h.step(i, causes[i])
		chain.Compacted = chain.Compacted || step.Cause != 0 && causes[i] < 0
		chain.Steps = append(chain.Steps, step)
	}
	if chain.Compacted && len(order) > 0 && chain.Steps[0].Note == "" {
		chain.Steps[0].Note = "History has been compacted: earlier changes are no longer kept."
	}
	if omitted > 0 {
		chain.Steps[keptAtEachEnd].Note = fmt.Sprintf("%d steps are left out here.", omitted)
	}
	return chain
}

func (h history) step(i, cause int) Step {
	var before *skiffv1.Change
	if j := h.previous(i); j >= 0 {
		before = h[j]
	}
	step := stepOf(h[i], before)
	switch {
	case cause >= 0:
		step.Cause, step.Note = h[cause].Version, h.takeover(cause, i)
		step.measureFrom(timeOf(h[cause]))
	case step.Cause != 0:
		step.Note = fmt.Sprintf("History has been compacted: the cause, version %d, is no longer kept.", step.Cause)
	}
	return step
}

// takeover tells if the term in which the change at i was written began after its cause.
func (h history) takeover(cause, i int) string {
	by := h[i].GetProvenance()
	if by.GetTerm() == 0 {
		return ""
	}
	claim := -1
	for j := i - 1; j >= 0; j-- {
		if change := h[j]; change.Resource == api.Leases.Name && change.GetProvenance().GetLease() == by.Lease && change.Name == by.Lease {
			if change.Provenance.Term < by.Term {
				break
			}
			if claim = j; j <= cause {
				return ""
			}
		}
	}
	if claim < 0 {
		return ""
	}
	return fmt.Sprintf("%s took over in term %d, %.1f ms after the cause, and looked at every object afresh.",
		writerOf(h[claim]), by.Term, milliseconds(timeOf(h[claim]).Sub(timeOf(h[cause]))))
}
