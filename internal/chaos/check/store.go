package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skiff-k8s/skiff/internal/api"
)

// durable: every write that was acknowledged is among the store's changes, and at the end
// every apiserver has it, or something newer.
func durable(h *History) Verdict {
	committed := map[api.Version]string{}
	for _, change := range h.Changes {
		committed[change.Version] = change.Key.Name
	}
	servers := slices.Sorted(maps.Keys(h.Stored))
	acknowledged, first := 0, h.End
	for _, call := range h.Calls {
		if !call.Writes() || call.Answer != OK {
			continue
		}
		if acknowledged++; call.End.Before(first) {
			first = call.End
		}
		for _, server := range servers {
			if now := h.Stored[server][call.Name]; now < call.Version {
				return violated("an acknowledged write to "+call.Name+" was lost", call.event(),
					event(h.End, server, "has %s at version %d, where 0 means not at all", call.Name, now))
			}
		}
		if committed[call.Version] != call.Name {
			return violated("an acknowledged write to "+call.Name+" is not among the store's changes", call.event())
		}
	}
	kills := 0
	for _, fault := range h.Faults {
		if fault.Verb == Kill && fault.hits(api.RoleAPIServer) && fault.From.After(first) {
			kills++
		}
	}
	if kills == 0 || len(servers) == 0 {
		return notExercised("no apiserver was killed after a write")
	}
	return held("all %d acknowledged writes are on every apiserver", acknowledged)
}

// gapless: versions only rise, and a watch got exactly the changes that the store made.
func gapless(h *History) Verdict {
	var last Change
	var watched []Change
	for _, change := range h.Changes {
		if change.Initial {
			continue
		}
		if change.Version <= last.Version {
			return violated("a version did not rise", last.event("changed %s", last.Key), change.event("then changed %s", change.Key))
		}
		if last = change; change.Resource == api.ConfigMaps.Name && change.Key.Namespace == h.Namespace {
			watched = append(watched, change)
		}
	}
	delivered, moves := 0, 0
	for _, watch := range h.Watches {
		due := slices.DeleteFunc(slices.Clone(watched), func(c Change) bool { return c.Version <= watch.After })
		for i, got := range watch.Got {
			if i >= len(due) || due[i].Version != got.Version {
				proof := []Event{event(got.At, got.Server, "delivered version %d", got.Version)}
				if i > 0 {
					proof = append(proof, event(watch.Got[i-1].At, watch.Got[i-1].Server, "delivered version %d", watch.Got[i-1].Version))
				}
				if i < len(due) {
					proof = append(proof, due[i].event("changed %s, which was due next", due[i].Key.Name))
				}
				return violated("a watch missed, repeated or invented a change", proof...)
			}
			if delivered++; i > 0 && got.Server != watch.Got[i-1].Server {
				moves++
			}
		}
		if n := len(watch.Got); n < len(due) && due[n].Version <= watch.Through {
			return violated("a watch never got a change", due[n].event("changed %s", due[n].Key.Name))
		}
	}
	if delivered == 0 || h.faultsOn(api.RoleAPIServer) == 0 {
		return notExercised("no apiserver failed under a watch")
	}
	return held("%d events in order, over %d moves between apiservers", delivered, moves)
}

// fenced: in the store's order, a lease's terms never go back, and no leader writes outside one.
func fenced(h *History) Verdict {
	began := map[string]Change{}
	writes, zombies := 0, 0
	for _, change := range h.Changes {
		role := roleOf(change.Process)
		if change.Initial || role != api.RoleScheduler && role != api.RoleControllerManager {
			continue
		}
		wrote := func() Event { return change.event("wrote %s %s", change.Resource, change.Key) }
		switch current := began[change.Lease]; {
		case change.Lease != string(role):
			return violated(change.Process+" wrote with no fence", wrote())
		case change.Term < current.Term:
			summary := fmt.Sprintf("%s wrote in term %d, after term %d had begun", change.Process, change.Term, current.Term)
			return violated(summary, append(h.faultsAt(change.Process, current), current.event("took over the lease %s", change.Lease), wrote())...)
		case change.Term > current.Term:
			if began[change.Lease] = change; len(h.faultsAt(current.Process, change)) > 0 {
				zombies++
			}
		}
		writes++
	}
	if zombies == 0 {
		return notExercised("no leader outlived its term")
	}
	return held("%d writes by leaders, each in its term; leaders that outlived theirs: %d", writes, zombies)
}

// faultsAt describes the faults that held up a living process when a change was made.
func (h *History) faultsAt(process string, change Change) (events []Event) {
	for _, f := range h.Faults {
		if slices.Contains(f.Victims, process) && f.Begun.Before(change.At) && change.At.Before(f.To) {
			if f.Verb.Ends() {
				return nil
			}
			if f.Verb != DelayWatch {
				events = append(events, event(f.From, process, "fault: %s", f))
			}
		}
	}
	return events
}
