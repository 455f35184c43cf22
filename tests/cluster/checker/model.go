package main

import (
	"fmt"

	"github.com/anishathalye/porcupine"
)

const keysInGroup = 3

// objects holds the ETag of each key in a group, or "" where there is no object.
type objects [keysInGroup]string

const (
	done    = "done"
	missing = "missing" // 404
	refused = "refused" // 412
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
	Value   string // What a put writes.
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

// apply says what one S3 server that takes a request at a time would do.
func (op operation) apply(state objects) (outcome string, seen []string, next objects) {
	next = state
	switch op.Kind {
	case "get":
		if state[op.Key] == "" {
			return missing, nil, state
		}
		return done, []string{state[op.Key]}, state
	case "list":
		return done, state[:], state
	case "delete":
		next[op.Key] = ""
	case "put":
		next[op.Key] = op.Value
	case "rename":
		if state[op.Source] == "" {
			return missing, nil, state
		}
		next[op.Source] = ""
		next[op.Key] = state[op.Source]
	default:
		panic("no such operation: " + op.Kind)
	}
	if outcome = op.judge(state[op.Key]); outcome != done {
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
		if op.Kind == "rename" {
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
	DescribeState: func(state any) string { return fmt.Sprintf("%.6q", state) },
}
