package main

import (
	"fmt"
	"strings"

	"github.com/anishathalye/porcupine"
)

const keysInGroup, keysInDirectory = 4, 2

// object is the zero one where a key has none.
type object struct {
	value string // The ETag of what was put, and after a "+" that of each body that was appended.
	size  int
}

// listed is what a listing tells of it. An append gives an ETag that means nothing.
func (o object) listed() string {
	if strings.Contains(o.value, "+") {
		return fmt.Sprintf("%d bytes", o.size)
	}
	return o.value
}

type objects [keysInGroup]object

type directory = [keysInDirectory]object

// directoryOf points to the objects that share a directory with a key.
func (state *objects) directoryOf(key int) *directory {
	return (*directory)(state[key-key%keysInDirectory:])
}

const (
	done    = "done"
	missing = "missing" // 404
	refused = "refused" // 412, or the destination of a directory exists.
	unknown = "unknown" // No reply, or a 5xx: it may take effect at any later time, or never.
)

// operation is a line of the history, as tests/rigs/history.py writes it.
type operation struct {
	Group   int
	Client  int
	Node    string
	Kind    string
	Key     int
	Source  int    // Of a rename.
	Value   string // What a put or an append writes.
	Size    int    // Its length.
	Match   string // If-Match.
	Create  bool   // If-None-Match: *
	Outcome string
	Seen    []string // What a get or a list returned.
	Began   int64
	Ended   int64
}

func (op operation) judge(current string) string {
	switch {
	case op.Match != "" && current == "":
		return missing
	case op.Match != "" && current != op.Match, op.Create && current != "":
		return refused
	}
	return done
}

// apply says what one server that takes a request at a time would do.
func (op operation) apply(state objects) (outcome string, seen []string, next objects) {
	next = state
	current := state[op.Key]
	switch op.Kind {
	case "get":
		if current.value == "" {
			return missing, nil, state
		}
		return done, []string{current.value}, state
	case "list":
		for _, each := range state {
			seen = append(seen, each.listed())
		}
		return done, seen, state
	case "delete":
		next[op.Key] = object{}
	case "put":
		next[op.Key] = object{op.Value, op.Size}
	case "append":
		if current.value == "" {
			return missing, nil, state
		}
		next[op.Key] = object{current.value + "+" + op.Value, current.size + op.Size}
	case "rename":
		if state[op.Source].value == "" {
			return missing, nil, state
		}
		next[op.Source] = object{}
		next[op.Key] = state[op.Source]
	case "rename-directory":
		from, to := next.directoryOf(op.Source), next.directoryOf(op.Key)
		if *from == (directory{}) {
			return missing, nil, state
		}
		if *to != (directory{}) {
			return refused, nil, state
		}
		*from, *to = directory{}, *from
	case "delete-directory":
		if *state.directoryOf(op.Key) == (directory{}) {
			return missing, nil, state
		}
		*next.directoryOf(op.Key) = directory{}
	default:
		panic("no such operation: " + op.Kind)
	}
	if outcome = op.judge(current.value); outcome != done {
		return outcome, nil, state
	}
	return done, nil, next
}

func equal(a, b []string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i] != b[i] {
			return false
		}
	}
	return true
}

var model = porcupine.Model{
	Init: func() any { return objects{} },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		outcome, seen, next := op.apply(state.(objects))
		return op.Outcome == unknown || (op.Outcome == outcome && equal(op.Seen, seen)), next
	},
	DescribeOperation: func(input, _ any) string {
		op := input.(operation)
		request := fmt.Sprintf("%s %d %.6s", op.Kind, op.Key, op.Value)
		if strings.HasPrefix(op.Kind, "rename") {
			request += fmt.Sprintf(" from %d", op.Source)
		}
		if op.Match != "" {
			request += fmt.Sprintf(" if %.6s", op.Match)
		}
		if op.Create {
			request += " if absent"
		}
		return fmt.Sprintf("%s: %s -> %s %.6s", op.Node, request, op.Outcome, op.Seen)
	},
	DescribeState: func(state any) string {
		var values []string
		for _, each := range state.(objects) {
			values = append(values, each.listed())
		}
		return fmt.Sprintf("%.6q", values)
	},
}
