// Has Porcupine judge a history of requests, one group of keys at a time.
//
// Usage: checker HISTORY. It prints a JSON object that gives each group's verdict: Ok, Illegal, or Unknown if the
// search took too long. A group that is not Ok is drawn in HISTORY.GROUP.html.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

const patience = time.Minute

func read(path string) (map[int][]porcupine.Operation, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	groups, last := map[int][]porcupine.Operation{}, int64(0)
	for decoder.More() {
		var op operation
		if err := decoder.Decode(&op); err != nil {
			return nil, err
		}
		entry := porcupine.Operation{ClientId: op.Client, Input: op, Call: op.Began, Return: op.Ended}
		groups[op.Group] = append(groups[op.Group], entry)
		if op.Ended > last {
			last = op.Ended
		}
	}
	// A change with an unknown outcome stays open past the end. To come last is the same as never to happen.
	for _, group := range groups {
		for i := range group {
			if group[i].Input.(operation).Outcome == unknown {
				group[i].Return = last + 1
			}
		}
	}
	return groups, nil
}

func check(path string) error {
	groups, err := read(path)
	if err != nil {
		return err
	}
	verdicts := map[int]porcupine.CheckResult{}
	for number, group := range groups {
		verdict, attempts := porcupine.CheckOperationsVerbose(model, group, patience)
		verdicts[number] = verdict
		if verdict != porcupine.Ok {
			if err := porcupine.VisualizePath(model, attempts, fmt.Sprintf("%s.%d.html", path, number)); err != nil {
				return err
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(verdicts)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: checker HISTORY")
	}
	if err := check(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
