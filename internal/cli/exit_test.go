package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
)

func TestOutcomeIsTheExitCodeAndIsExplainedDespiteQuiet(t *testing.T) {
	for kind, code := range map[ocrun.Kind]int{ocrun.KindQuota: 1, ocrun.KindApproval: 3, ocrun.KindLoop: 4} {
		r := newRig(t)
		r.turn(ocrun.Result{Outcome: kind.Outcome(), Error: &ocrun.TurnError{Kind: kind, Message: "why"}},
			ocrun.Event{Type: ocrun.EventToolStarted, Tool: &ocrun.ToolCall{Name: "bash"}})
		r.exits(code, "run", "-q", "go")
		equal(t, "stderr", r.err.String(), fmt.Sprintf("ocrun: %s/%s: why\n", kind.Outcome(), kind))
	}
}

func TestErrorsOfTheDaemon(t *testing.T) {
	for code, exit := range map[ocrun.Code]int{
		ocrun.ErrRefused: 2, ocrun.ErrNotFound: 2, ocrun.ErrConflict: 2,
		ocrun.ErrForbidden: 1, ocrun.ErrUnavailable: 1, ocrun.ErrInternal: 1,
	} {
		r := newRig(t)
		r.replies("/v1/sessions/x", code.Errorf("no\x1b[2J"))
		r.exits(exit, "show", "x", "--json")
		equal(t, "stdout", r.out.String(), `{"error":{"code":"`+string(code)+`","message":"no\u001b[2J"}}`+"\n")
		equal(t, "stderr", r.err.String(), "ocrun: no␛[2J\n")
	}
}

func TestUsageErrorsAreRefusedAsOneJSONValue(t *testing.T) {
	for line, want := range map[string]string{
		"rnu":                       `did you mean "run"`,
		"daemon frob":               `unknown command "frob"`,
		"rn":                        `did you mean "run"`,
		"logs":                      `did you mean "daemon logs"`,
		"Fix the test":              `ocrun run "TASK"`,
		"help daemon stob":          `did you mean "stop"`,
		"completion tcsh":           `unknown command "tcsh"`,
		"run --retry -1 x":          "whole number",
		"fleet serve --replicas 3":  "add --nats",
		"policy check rm -r a":      "put -- before",
		"run --nope":                "unknown flag",
		"run fix it":                "needs quotes",
		"run -d --stream x":         "give --detach or --stream, not both",
		"run --max-cost 0 x":        "above zero",
		"run --max-cost NaN x":      "dollars",
		"run --timeout 5 x":         "like 90s",
		"run --mode fast x":         "server, headless, terminal",
		"send":                      "missing ID",
		"wait":                      "missing ID",
		"answer r1":                 "missing TEXT",
		"audit ":                    "ID is empty",
		"audit --csv":               "not both",
		"audit --verdict denied":    "allow, deny",
		"declare finished":          "done, ask, park",
		"declare done":              "inside its session",
		"policy check":              "either a command",
		"policy check --read a cat": "either a command",
	} {
		r := newRig(t)
		r.exits(2, append(strings.Split(line, " "), "--json")...)
		var reply struct{ Error ocrun.Error }
		if err := json.Unmarshal(r.out.Bytes(), &reply); err != nil || reply.Error.Code != ocrun.ErrRefused || !strings.Contains(reply.Error.Message, want) {
			t.Errorf("ocrun %s printed %s, want a refusal with %q", line, &r.out, want)
		}
	}
}

func TestAPromptIsNoID(t *testing.T) {
	r := newRig(t)
	r.exits(2, "send", "Now add a test")
	contains(t, &r.err, "name the session first")
}

func TestWaitGivesTheWorstOutcome(t *testing.T) {
	for ids, exit := range map[string]int{"ok ok": 0, "blocked ok": 3, "blocked limit": 4, "limit interrupted": 130, "interrupted failed ok": 1} {
		r := newRig(t)
		for _, id := range []string{"ok", "failed", "blocked", "limit", "interrupted"} {
			r.replies("/v1/sessions/"+id, ocrun.Session{ID: id})
			r.replies("/v1/sessions/"+id+"/result", ocrun.Result{Session: id, Outcome: ocrun.Outcome(id)})
		}
		r.exits(exit, strings.Fields("wait --json "+ids)...)
		var results []ocrun.Result
		if err := json.Unmarshal(r.out.Bytes(), &results); err != nil {
			t.Fatal(err)
		}
		for i, id := range strings.Fields(ids) {
			equal(t, "order", results[i].Session, id)
		}
	}
}

func TestSignalBeforeTheTurn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	newRig(t).exitsIn(ctx, 130, "run", "go")
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestOnlyAClosedPipeMayLoseTheAnswer(t *testing.T) {
	for _, flag := range []string{"--json", "--quiet"} {
		for failure, exit := range map[error]int{syscall.EPIPE: 0, syscall.ENOSPC: 1} {
			r := newRig(t)
			r.stdout.to = failingWriter{failure}
			r.turn(ocrun.Result{Outcome: ocrun.OutcomeOK, Text: "answer"})
			r.exits(exit, "run", flag, "go")
			equal(t, "complained", r.err.Len() > 0, exit != 0)
		}
	}
}

func TestInstallWarnsOfAnOpenCodeThatComesFirst(t *testing.T) {
	for named, warned := range map[string]bool{"/bin/sh": true, "": false} {
		r := newRig(t)
		r.client.Env = append(r.client.Env, "OCRUN_OPENCODE="+named)
		r.replies("/v1/", ocrun.Installation{Path: "/own/opencode", Version: "2.2.5"})
		r.exits(0, "install")
		equal(t, "warned", strings.Contains(r.err.String(), "sessions still use /bin/sh"), warned)
	}
}

func TestLoginNeedsATerminal(t *testing.T) {
	r := newRig(t)
	r.replies("/v1/", ocrun.Launch{Args: []string{"true"}})
	r.exits(2, "account", "login")
	contains(t, &r.err, "needs a terminal")
}
