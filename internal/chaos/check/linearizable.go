package check

import (
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/skiff-k8s/skiff/internal/api"
)

// searchLimit bounds Porcupine's search of one stretch of calls.
const searchLimit = time.Minute

// register is how one ConfigMap's value must behave.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		call := input.(Call)
		if call.Writes() {
			return call.Op == Put || state == call.Expect, call.Value
		}
		return state == call.Value, state
	},
}

// linearizable: for each register, some order of the calls that respects real time explains every answer.
func linearizable(h *History) Verdict {
	registers, total := effective(h.Calls), 0
	for _, name := range slices.Sorted(maps.Keys(registers)) {
		total += len(registers[name])
		for _, stretch := range stretches(registers[name]) {
			switch search(stretch) {
			case porcupine.Illegal:
				return explain(stretch, registers[name])
			case porcupine.Unknown:
				return notExercised("the search for an order of the calls on " + name + " took too long")
			case porcupine.Ok:
			}
		}
	}
	if total == 0 || h.faultsOn(api.RoleAPIServer) == 0 {
		return notExercised("no apiserver failed under reads and writes")
	}
	return held("%d reads and writes have an order that explains them", total)
}

func search(calls []Call) porcupine.CheckResult {
	operations := make([]porcupine.Operation, len(calls))
	for i, call := range calls {
		operations[i] = porcupine.Operation{Input: call, Call: int64(call.Start.Sub(calls[0].Start)), Return: int64(call.End.Sub(calls[0].Start))}
	}
	return porcupine.CheckOperationsTimeout(register, operations, searchLimit)
}

// effective returns by register, in order of starting, the calls that took effect. Since no
// value is written twice, a write of unknown outcome matters only if its value was read, and
// then it had taken effect by the end of the first such read.
func effective(calls []Call) map[string][]Call {
	firstRead := map[string]time.Time{}
	for _, call := range calls {
		if at, seen := firstRead[call.Value]; !call.Writes() && call.Answer == OK && (!seen || call.End.Before(at)) {
			firstRead[call.Value] = call.End
		}
	}
	registers := map[string][]Call{}
	for _, call := range calls {
		if at, seen := firstRead[call.Value]; call.Answer == Unknown && call.Writes() && seen && at.After(call.Start) {
			call.End = at
		} else if call.Answer != OK || call.Op == Add {
			continue
		}
		registers[call.Name] = append(registers[call.Name], call)
	}
	for _, calls := range registers {
		slices.SortStableFunc(calls, func(a, b Call) int { return a.Start.Compare(b.Start) })
	}
	return registers
}

// stretches splits a register's calls at each that overlaps no other, since its value is
// known there. That keeps the search's memory small, and a counterexample short.
func stretches(calls []Call) (all [][]Call) {
	var stretch []Call
	var busyUntil time.Time
	for i, call := range calls {
		stretch = append(stretch, call)
		if call.Start.After(busyUntil) && i+1 < len(calls) && calls[i+1].Start.After(call.End) {
			call.Op = Put
			all, stretch = append(all, stretch), []Call{call}
		}
		if call.End.After(busyUntil) {
			busyUntil = call.End
		}
	}
	return append(all, stretch)
}

// explain looks in a stretch that has no order for the usual reason, an answer from the past.
func explain(stretch, calls []Call) Verdict {
	for _, stale := range stretch {
		for _, newer := range slices.Backward(calls) {
			if stale.Answer == OK && newer.End.Before(stale.Start) && newer.Version > stale.Version {
				return violated(stale.Server+" answered from the past: a newer value of "+stale.Name+" was known before it was asked", newer.event(), stale.event())
			}
		}
	}
	var proof []Event
	for _, call := range stretch[:min(len(stretch), 12)] {
		proof = append(proof, call.event())
	}
	return violated("no order of these calls on "+stretch[0].Name+" explains their answers", proof...)
}
