package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/ocrun/ocrun"
)

func eventfulTurn() []ocrun.Event {
	test, push := &ocrun.ToolCall{ID: "1", Name: "bash", Summary: "go test\n./..."}, &ocrun.ToolCall{ID: "2", Name: "bash", Summary: "git push"}
	now := time.Now()
	return []ocrun.Event{
		{Type: ocrun.EventText, Text: "Let me "},
		{Type: ocrun.EventText, Text: "look."},
		{Type: ocrun.EventToolStarted, Tool: test},
		{Type: ocrun.EventToolEnded, Tool: &ocrun.ToolCall{ID: "1", Name: "bash", Status: "exit 1"}},
		{Type: ocrun.EventToolDenied, Tool: push, Text: "Open a pull request.", Subagent: "ses_2"},
		{Type: ocrun.EventRetry, Time: now, Retry: &ocrun.Retry{Attempt: 1, Cause: "overloaded", At: now.Add(2 * time.Second)}},
		{Type: ocrun.EventWarning, Text: "once"},
		{Type: ocrun.EventText, Text: "a child's words", Subagent: "ses_2"},
		{Type: ocrun.EventText, Text: "Done\x1b"},
		{Type: ocrun.EventText, Text: "[2J."},
	}
}

func TestTurnInALog(t *testing.T) {
	r := newRig(t)
	request := &ocrun.Request{ID: "r1", Kind: ocrun.RequestApproval, Tool: "bash", Summary: "sudo ls"}
	r.turn(ocrun.Result{Outcome: ocrun.OutcomeOK, Text: "Done\x1b[2J.", Warnings: []string{"once"}},
		append(eventfulTurn(), ocrun.Event{Type: ocrun.EventRequestOpened, Request: request})...)
	r.exits(0, "run", "go")
	equal(t, "stdout", r.out.String(), "Done\x1b[2J.")
	equal(t, "stderr", r.err.String(), `[bash] go test ./...
[sub-agent denied] bash git push: Open a pull request.
[retry] 1 in 2s: overloaded
warning: once
[approval] bash sudo ls: waits for `+"`ocrun approve r1` or `ocrun deny r1`\n")
}

func TestTurnOnATerminal(t *testing.T) {
	r := newRig(t)
	r.stderr.terminal, r.stdout.terminal = true, true
	usage := ocrun.Usage{CostUSD: new(0.009), Steps: new(2)}
	r.turn(ocrun.Result{Session: "s1", Outcome: ocrun.OutcomeOK, Text: "Done\x1b[2J.", Usage: usage, DurationMS: 1250, Denied: make([]ocrun.Denial, 1)}, eventfulTurn()...)
	r.exits(0, "run", "go")
	equal(t, "stdout", r.out.String(), "Done␛[2J.\n")
	equal(t, "stderr", r.err.String(), `Let me look.

● bash go test ./...
  └ exit 1
  ✗ bash git push
    └ denied: Open a pull request.
↻ retry 1 in 2s: overloaded
warning: once

Done␛[2J.

✓ ok · 1.2s · 2 steps · $0.0090 · 1 denied · session s1
`)
}

func TestTextThatTrailsItsCallStaysApart(t *testing.T) {
	var screen bytes.Buffer
	view := newProgress(&stream{to: &screen, terminal: true}, "", false)
	for _, how := range []string{"ok", "exit 1"} {
		call := &ocrun.ToolCall{ID: how, Name: "bash", Summary: "ls", Status: how}
		view.observe(ocrun.Event{Type: ocrun.EventToolStarted, Tool: call})
		view.observe(ocrun.Event{Type: ocrun.EventText, Text: "Looking."})
		view.observe(ocrun.Event{Type: ocrun.EventToolEnded, Tool: call})
	}
	equal(t, "screen", screen.String(), "● bash ls\n\nLooking.\n\n● bash ls\n\nLooking.\n\n! exit 1 bash ls\n")
}

func TestStatusReturnsAfterTextThatTrailsItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen bytes.Buffer
		view := newProgress(&stream{to: &screen, terminal: true}, "", false)
		view.observe(ocrun.Event{Type: ocrun.EventToolStarted, Tool: &ocrun.ToolCall{Name: "bash", Summary: "make"}})
		view.observe(ocrun.Event{Type: ocrun.EventText, Text: "Build"})
		view.drawStatus('*')
		view.observe(ocrun.Event{Type: ocrun.EventText, Text: "ing."})
		time.Sleep(2 * time.Second)
		view.drawStatus('*')
		equal(t, "screen", screen.String(), "● bash make\n\nBuilding.\n"+eraseLine+"* running bash · 2s")
	})
}

func TestAnswerCountsAsShownOnlyIfItStreamedWhole(t *testing.T) {
	view := newProgress(&stream{to: new(bytes.Buffer), terminal: true}, "", false)
	view.observe(ocrun.Event{Type: ocrun.EventText, Text: "second half\n"})
	equal(t, "whole", view.endedWith("second half"), true)
	equal(t, "with a gap", view.endedWith("first half, second half"), false)
	view.observe(ocrun.Event{Type: ocrun.EventToolStarted, Tool: &ocrun.ToolCall{Name: "bash"}})
	equal(t, "before the call that was cut short", view.endedWith("second half"), true)
}

func TestProgressWaitsWhileAPersonIsAsked(t *testing.T) {
	var screen bytes.Buffer
	view := newProgress(&stream{to: &screen, terminal: true}, "", false)
	release := view.hold()
	view.notice("meanwhile")
	equal(t, "held", screen.String(), "")
	release()
	equal(t, "released", screen.String(), "meanwhile\n")
}

func TestOnlyAPlainYesApproves(t *testing.T) {
	for line, want := range map[string]ocrun.Reply{
		"Y":                {Action: ocrun.ActionApprove},
		"always":           {Action: ocrun.ActionApprove, ForSession: true},
		"no, use make":     {Action: ocrun.ActionDeny, Text: "use make"},
		"":                 {},
		"yes but not that": {},
		"a better way":     {},
	} {
		got, ok := parseApproval(line)
		if !ok {
			got = ocrun.Reply{}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, want %+v", line, got, want)
		}
	}
}

// Every text that the daemon relays may come from an agent or a repository.
func TestNoCommandLetsControlSequencesReachATerminal(t *testing.T) {
	const x = "x\x1b]0;title\a\u009b2J\r"
	session := ocrun.Session{ID: x, Title: x, Project: x, Directory: x, Activity: x, Branch: x, Declaration: &ocrun.Declaration{Note: x}}
	result := ocrun.Result{Outcome: ocrun.OutcomeOK, Text: x, Warnings: []string{x}}
	request := ocrun.Request{ID: x, Tool: x, Summary: x, Detail: x + x, Reason: x}
	question := ocrun.Request{Kind: ocrun.RequestQuestion, Questions: []ocrun.Question{{Text: x, Options: []string{x}}}}
	for _, line := range []string{
		"ls", "ls --json", "show s", "wait s", "wait s s", "diff s", "diff s --stat", "events s", "stop s", "approvals", "approvals -l",
		"approve r", "audit", "audit --csv", "audit --json", "trust -y", "policy check ls", "doctor",
	} {
		r := newRig(t)
		r.stdout.terminal, r.stderr.terminal = true, true
		r.lists(session)
		r.replies("/v1/sessions/{id}", ocrun.Detail{Session: session, Result: &result, Messages: []ocrun.Delivery{{Summary: x}}})
		r.replies("/v1/sessions/{id}/result", result)
		r.replies("/v1/sessions/s/stop", session)
		r.replies("/v1/sessions/s/diff", ocrun.Diff{Patch: x, Files: []ocrun.FileChange{{Path: x}}})
		r.replies("/v1/requests", []ocrun.Request{request, question})
		r.replies("/v1/requests/r/reply", request)
		r.replies("/v1/trust", ocrun.Trust{Root: x, Hash: "h", Findings: []ocrun.Finding{{File: x, Kind: x, Detail: x}}})
		r.replies("/v1/policy/check", ocrun.PolicyAnswer{Ruling: ocrun.Ruling{Subject: x}, Parts: []ocrun.Ruling{{Rule: x}, {}}})
		r.replies("/v1/doctor", ocrun.Diagnosis{OK: true, Checks: []ocrun.Check{{Detail: x, Remedy: x}}, Models: []string{x}})
		streams(r, "/v1/sessions/s/events", ocrun.Event{Text: x})
		streams(r, "/v1/audit", ocrun.AuditEntry{Tool: x, Summary: x})
		r.exits(0, strings.Fields(line)...)
		if shown := r.out.String() + r.err.String(); strings.ContainsAny(shown, "\x1b\a\u009b\r") || !strings.Contains(shown, "]0;title") {
			t.Errorf("ocrun %s showed %q", line, shown)
		}
	}
}

func TestTable(t *testing.T) {
	render := func(terminal bool) string {
		var out bytes.Buffer
		table := newTable(&stream{to: &out, terminal: terminal}, "ID", "TITLE", "STATE")
		table.add(cell{text: "a"}, cell{text: "日本\t語"}, cell{text: "idle"})
		table.add(cell{text: "bcd"}, cell{text: strings.Repeat("x", 100)}, cell{})
		table.print()
		return out.String()
	}
	equal(t, "pipe", render(false), "a\t日本 語\tidle\nbcd\t"+strings.Repeat("x", 100)+"\t\n")
	lines := strings.Split(render(true), "\n")
	equal(t, "header", ansi.StringWidth(lines[0]), 80)
	equal(t, "wide characters", ansi.StringWidth(lines[1]), 79)
	equal(t, "cut", lines[2], "bcd  "+strings.Repeat("x", 67)+"…")
}

func TestListsAreNeverNull(t *testing.T) {
	for line, want := range map[string]string{"ls": "[]", "audit": "[]", "gc": `{"closed":[],"kept":{}}`, "show s": `"denied":[]`} {
		r := newRig(t)
		r.lists()
		r.replies("/v1/gc", ocrun.Collected{})
		r.replies("/v1/sessions/s", ocrun.Detail{Result: &ocrun.Result{}})
		streams[ocrun.AuditEntry](r, "/v1/audit")
		r.exits(0, strings.Fields(line+" --json")...)
		contains(t, &r.out, want)
	}
}

func TestAuditExports(t *testing.T) {
	export := func(flag string) *bytes.Buffer {
		r := newRig(t)
		streams(r, "/v1/audit", ocrun.AuditEntry{ID: 1, Summary: "\t=SUM(A1),\"x\"\ny"}, ocrun.AuditEntry{ID: 2, Summary: "ls -l"})
		r.exits(0, "audit", flag)
		return &r.out
	}
	var entries []ocrun.AuditEntry
	if err := json.Unmarshal(export("--json").Bytes(), &entries); err != nil || len(entries) != 2 {
		t.Errorf("got %v, %v", entries, err)
	}
	records, err := csv.NewReader(export("--csv")).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	const summary = 7
	equal(t, "header", records[0][summary], "summary")
	equal(t, "formula", records[1][summary], "'\t=SUM(A1),\"x\"\ny")
	equal(t, "text", records[2][summary], "ls -l")
}
