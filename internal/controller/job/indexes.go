package job

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// indexes is a set of completion indexes, as sorted spans that do not touch.
type indexes []span

type span struct{ first, last int }

// parseIndexes reads a list such as "1,3-5", leaving out limit and above.
func parseIndexes(text string, limit int) (set indexes) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(cmp.Or(to, from))
		if last = min(last, limit-1); firstErr == nil && lastErr == nil && first <= last {
			set = append(set, span{first, last})
		}
	}
	return set.joined()
}

// with returns a new set that has more in it too.
func (set indexes) with(more ...int) indexes {
	set = slices.Clone(set)
	for _, index := range more {
		set = append(set, span{index, index})
	}
	return set.joined()
}

func (set indexes) joined() indexes {
	slices.SortFunc(set, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	out := set[:0]
	for _, s := range set {
		if end := len(out) - 1; end >= 0 && s.first <= out[end].last+1 {
			out[end].last = max(out[end].last, s.last)
		} else {
			out = append(out, s)
		}
	}
	return out
}

func (set indexes) has(index int) bool {
	at, _ := slices.BinarySearchFunc(set, index, func(s span, index int) int { return cmp.Compare(s.last, index) })
	return at < len(set) && set[at].first <= index
}

func (set indexes) count() (n int) {
	for _, s := range set {
		n += s.last - s.first + 1
	}
	return n
}

func (set indexes) union(other indexes) indexes { return slices.Concat(set, other).joined() }

// missing yields, in order, the indexes below limit that are not in the set.
func (set indexes) missing(limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		rest := set
		for index := 0; index < limit; index++ {
			if len(rest) > 0 && rest[0].first == index {
				index, rest = rest[0].last, rest[1:]
			} else if !yield(index) {
				return
			}
		}
	}
}

// String writes two neighbours as "1,2" and more as "1-3", as Kubernetes does.
func (set indexes) String() string {
	var text []byte
	for _, s := range set {
		text = strconv.AppendInt(append(text, ','), int64(s.first), 10)
		if s.last == s.first+1 {
			text = strconv.AppendInt(append(text, ','), int64(s.last), 10)
		} else if s.last > s.first {
			text = strconv.AppendInt(append(text, '-'), int64(s.last), 10)
		}
	}
	return strings.TrimPrefix(string(text), ",")
}
