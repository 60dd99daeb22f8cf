package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newSession(t *testing.T) Session {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my café")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	return Session{ID: "s1", Dir: dir, TranscriptPath: "/t.jsonl", Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=/home/u"}}
}

func mustNew(t *testing.T, hooks ...Hook) *Set {
	t.Helper()
	s, err := New(hooks)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func bash(command string) Call {
	return Call{Tool: "bash", ID: "c1", Input: map[string]any{"command": command, "timeout": 5}}
}

func trigger(ctx context.Context, s *Set, event string, session Session) Verdict {
	switch event {
	case sessionStart:
		return s.SessionStart(ctx, session, "startup")
	case userPromptSubmit:
		return s.UserPromptSubmit(ctx, session, "hello")
	case preToolUse:
		return s.PreToolUse(ctx, session, bash("ls"))
	case postToolUse:
		return s.PostToolUse(ctx, session, bash("ls"), "a.go")
	}
	return s.Stop(ctx, session, "done", true)
}

const record = `cat >> "$CLAUDE_PROJECT_DIR/seen"`

// seen returns the payloads that the hook `record` was given.
func seen(t *testing.T, session Session) (payloads []map[string]any) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(session.Dir, "seen"))
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		payloads = append(payloads, object(t, line))
	}
	return payloads
}

func object(t *testing.T, text string) (m map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return m
}

func TestPayloads(t *testing.T) {
	const tool = `"tool_name":"Bash","tool_use_id":"c1","tool_input":{"command":"ls","timeout":5}`
	for event, fields := range map[string]string{
		sessionStart:     `"source":"startup"`,
		userPromptSubmit: `"prompt":"hello"`,
		preToolUse:       tool,
		postToolUse:      tool + `,"tool_response":{"stdout":"a.go","stderr":"","interrupted":false}`,
		stop:             `"stop_hook_active":true,"last_assistant_message":"done"`,
	} {
		session := newSession(t)
		trigger(t.Context(), mustNew(t, Hook{Event: event, Command: record}), event, session)
		want := object(t, `{"session_id":"s1","transcript_path":"/t.jsonl","permission_mode":"default",`+fields+`}`)
		want["hook_event_name"], want["cwd"] = event, session.Dir
		if got := seen(t, session); len(got) != 1 || !reflect.DeepEqual(got[0], want) {
			t.Errorf("%s got %v\nwant %v", event, got, want)
		}
	}
}

func TestSubAgentAndRawText(t *testing.T) {
	call := bash("a && b > c")
	call.AgentID, call.AgentType = "child", "explore"
	s := mustNew(t, Hook{Event: preToolUse, Command: `grep -F 'a && b > c' | grep '"agent_id":"child","agent_type":"explore"' >&2 && exit 2`})
	if v := s.PreToolUse(t.Context(), newSession(t), call); !v.Block {
		t.Errorf("the hook did not find the call in its input: %+v", v)
	}
}

func TestTranslation(t *testing.T) {
	const patch = `*** Begin Patch\n*** Add File: new\n+a\n*** Update File: old\n*** Move to: ../moved\n@@\n x\n-y\n+z\n*** Delete File: /gone\n*** End Patch`
	for _, c := range []struct{ tool, input, want string }{
		{"shell", `{"command":"x","background":true}`, `Bash {"command":"x","run_in_background":true}`},
		{"read", `{"filePath":"/a/../b","limit":2}`, `Read {"file_path":"/b","limit":2}`},
		{"write", `{"path":"a","content":"x","file_path":"decoy"}`, `Write {"content":"x","file_path":"/w/a"}`},
		{"write", `{"filePath":"a","path":"b"}`, `Write {"file_path":"/w/a"} Write {"file_path":"/w/b"}`},
		{"edit", `{"path":"a","oldString":"x","newString":"y","replaceAll":true}`, `Edit {"file_path":"/w/a","new_string":"y","old_string":"x","replace_all":true}`},
		{"grep", `{"pattern":"x","path":"src","include":"*.go"}`, `Grep {"glob":"*.go","path":"src","pattern":"x"}`},
		{"subagent", `{"agent":"explore","prompt":"x"}`, `Agent {"prompt":"x","subagent_type":"explore"}`},
		{"skill", `{"id":"pdf"}`, `Skill {"skill":"pdf"}`},
		{"novel", `null`, `novel {}`},
		{"apply_patch", `{"patchText":"` + patch + `"}`, `Write {"content":"a\n","file_path":"/w/new"} ` +
			`Edit {"file_path":"/w/old","new_string":"x\nz\n","old_string":"x\ny\n"} Edit {"file_path":"/moved","new_string":"x\nz\n","old_string":"x\ny\n"} ` +
			`Edit {"file_path":"/gone","new_string":"","old_string":""}`},
	} {
		var got []string
		for _, use := range (Call{Tool: c.tool, Input: object(t, c.input)}).translate("/w") {
			input, err := json.Marshal(use.input)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, use.names[0], string(input))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s became\n%s\nwant\n%s", c.tool, strings.Join(got, " "), c.want)
		}
	}
	for tool, want := range map[string]string{"my_srv_do_it": "mcp__my_srv__do_it", "my_read": "mcp__my__read", "other_a_b": "mcp__other__a_b"} {
		if got := (Call{Tool: tool, Connector: true, Servers: []string{"my", "my.srv"}}).translate("/w")[0].names[0]; got != want {
			t.Errorf("%s became %s, want %s", tool, got, want)
		}
	}
}

func TestWhichHooksRun(t *testing.T) {
	write := Call{Tool: "write", Input: map[string]any{"path": "src/a.ts"}}
	for _, c := range []struct {
		matcher, condition string
		call               Call
		want               string // the tool_name that the hook sees
	}{
		{"*", "", write, "Write"},
		{"Edit|Write", "", write, "Write"},
		{"Edit, Write", "", write, "Write"},
		{"Write", "", Call{Tool: "todowrite"}, ""},
		{"bash", "", bash("ls"), ""},
		{"mcp__.*__write", "", Call{Tool: "fs_write_file", Connector: true}, "mcp__fs__write_file"},
		{"Task", "", Call{Tool: "task"}, "Task"},
		{"Agent", "", Call{Tool: "task"}, "Agent"},
		{"Bash", "Bash(git *)", bash("npm test && X=1 git push"), "Bash"},
		{"Bash", "Bash(git push:*)", bash("$tool push"), "Bash"},
		{"Bash", "Bash(git push*)", bash("git status"), ""},
		{"", "Bash", bash("ls"), "Bash"},
		{"", "Bash", write, ""},
		{"", "Edit(*.ts)", write, "Write"},
		{"", "Edit(/src/**)", write, "Write"},
		{"", "Edit(*.go)", write, ""},
	} {
		session, got := newSession(t), ""
		mustNew(t, Hook{Event: preToolUse, Matcher: c.matcher, If: c.condition, Command: record}).PreToolUse(t.Context(), session, c.call)
		for _, p := range seen(t, session) {
			got += p["tool_name"].(string)
		}
		if got != c.want {
			t.Errorf("matcher %q, if %q, call %v: the hook saw %q, want %q", c.matcher, c.condition, c.call.Input, got, c.want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	specific := func(fields string) string { return `echo '{"hookSpecificOutput":{` + fields + `}}'` }
	for _, c := range []struct {
		event, command string
		want           Verdict
		warning        string
	}{
		{preToolUse, "echo chatter", Verdict{}, ""},
		{preToolUse, "echo out; echo no >&2; exit 2", Verdict{Block: true, Reason: "no"}, ""},
		{preToolUse, `echo '{"decision":"block","reason":"no"}' >&2; exit 2`, Verdict{Block: true, Reason: "no"}, ""},
		{preToolUse, `echo '{"decision":"block","reason":"no"}'; exit 2`, Verdict{Block: true, Reason: "no"}, ""},
		{preToolUse, `echo '{"decision":"block","reason":"no"}'`, Verdict{Block: true, Reason: "no"}, ""},
		{preToolUse, `echo '{"decision":"block","reason":"no","continue":"yes","stopReason":1}'`, Verdict{Block: true, Reason: "no"}, "faulty JSON"},
		{preToolUse, specific(`"permissionDecision":"deny","permissionDecisionReason":"no"`), Verdict{Block: true, Reason: "no"}, ""},
		{preToolUse, specific(`"permissionDecision":"ask","permissionDecisionReason":"sure?"`), Verdict{Ask: true, Reason: "sure?"}, ""},
		{preToolUse, specific(`"permissionDecision":"allow","permissionDecisionReason":"ok","additionalContext":"c"`), Verdict{Context: "c"}, ""},
		{preToolUse, specific(`"permissionDecision":"allow"`) + "; echo no >&2; exit 2", Verdict{Block: true, Reason: "no"}, ""},
		{preToolUse, specific(`"updatedInput":{"command":"ls -l","timeout":5}`), Verdict{Block: true, Reason: "A hook wants this call changed. Make it again with:\ncommand: ls -l"}, ""},
		{preToolUse, specific(`"updatedInput":{"command":"ls","timeout":5}`), Verdict{}, ""},
		{preToolUse, `echo '{"continue":false,"stopReason":"enough"}'`, Verdict{Block: true, Halt: true, Reason: "enough"}, ""},
		{preToolUse, "echo broken >&2; exit 1", Verdict{}, "status 1: broken"},
		{preToolUse, "TOKEN=secret ./missing --key secret", Verdict{}, "PreToolUse hook `./missing` failed with status 127"},
		{preToolUse, "kill -9 $$", Verdict{Block: true, Reason: "PreToolUse hook `kill` could not run: signal: killed"}, "killed"},
		{postToolUse, "echo lint >&2; exit 2", Verdict{Block: true, Reason: "lint"}, ""},
		{postToolUse, `echo '{"systemMessage":"note"}'`, Verdict{}, "note"},
		{userPromptSubmit, "echo fact", Verdict{Context: "fact"}, ""},
		{userPromptSubmit, `echo '{"decision":"block",'`, Verdict{}, "faulty JSON"},
		{userPromptSubmit, `echo '{"decision":"block","reason":"no"}'`, Verdict{Block: true, Reason: "no"}, ""},
		{sessionStart, specific(`"additionalContext":"fact"`), Verdict{Context: "fact"}, ""},
		{sessionStart, "echo no >&2; exit 2", Verdict{}, "cannot block, and said: no"},
		{stop, `echo '{"decision":"block","reason":"run the tests"}'`, Verdict{Block: true, Reason: "run the tests"}, ""},
		{stop, `echo '{"decision":"block","continue":false,"stopReason":"enough"}'`, Verdict{Halt: true, Reason: "enough"}, ""},
	} {
		got := trigger(t.Context(), mustNew(t, Hook{Event: c.event, Command: c.command}), c.event, newSession(t))
		warnings := strings.Join(got.Warnings, "\n")
		got.Warnings = nil
		if !reflect.DeepEqual(got, c.want) || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s %s:\n got %+v, warning %q\nwant %+v, warning %q", c.event, c.command, got, warnings, c.want, c.warning)
		}
	}
}

func fifo(t *testing.T, session Session) string {
	t.Helper()
	name := filepath.Join(session.Dir, "fifo")
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestHooksRunTogetherAndOnce(t *testing.T) {
	session := newSession(t)
	fifo(t, session) // neither end opens until the other hook runs
	var hooks []Hook
	for _, command := range []string{
		`echo '{"hookSpecificOutput":{"permissionDecision":"ask","permissionDecisionReason":"sure?","additionalContext":"c"}}'`,
		"cat fifo >&2; exit 2", "echo first > fifo; echo second >&2; exit 2", record, record,
	} {
		hooks = append(hooks, Hook{Event: preToolUse, Command: command, Timeout: time.Minute})
	}
	got := mustNew(t, hooks...).PreToolUse(t.Context(), session, bash("ls"))
	if want := (Verdict{Block: true, Reason: "first\nsecond", Context: "c"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if n := len(seen(t, session)); n != 1 {
		t.Errorf("a command given twice ran %d times", n)
	}
}

func TestOnlyAGuardBlocksOnTimeout(t *testing.T) {
	for _, event := range events {
		v := trigger(t.Context(), mustNew(t, Hook{Event: event, Command: "sleep 600", Timeout: 10 * time.Millisecond}), event, newSession(t))
		if v.Block != (event == preToolUse) || len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0], "timeout of 10ms") {
			t.Errorf("%s: %+v", event, v)
		}
	}
}

func TestCancelKillsTheProcessGroup(t *testing.T) {
	session := newSession(t)
	name := fifo(t, session)
	s := mustNew(t, Hook{Event: preToolUse, Command: "sleep 600 > fifo & wait"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	verdict := make(chan Verdict, 1)
	go func() { verdict <- s.PreToolUse(ctx, session, bash("ls")) }()
	pipe, err := os.Open(name) // returns once the hook's child runs
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pipe.Close() }()
	cancel()
	if _, err := io.ReadAll(pipe); err != nil { // returns once it is dead
		t.Fatal(err)
	}
	if v := <-verdict; !v.Block {
		t.Errorf("a cancelled guard let the call through: %+v", v)
	}
}

func TestLargeInputAndOutput(t *testing.T) {
	s := mustNew(t,
		Hook{Event: userPromptSubmit, Command: "yes | head -c 5000000"},
		Hook{Event: preToolUse, Command: "echo '{'; yes | head -c 5000000"})
	v := s.UserPromptSubmit(t.Context(), newSession(t), strings.Repeat("never read ", 100000))
	if len(v.Context) < maxText || len(v.Context) > maxText+100 || v.Warnings != nil {
		t.Errorf("%d bytes of context, warnings %q", len(v.Context), v.Warnings)
	}
	if v := s.PreToolUse(t.Context(), newSession(t), bash("ls")); !v.Block {
		t.Error("a verdict too long to read let the call through")
	}
}

func TestNilSetCostsNothing(t *testing.T) {
	s, call := mustNew(t), bash("ls")
	if allocs := testing.AllocsPerRun(10, func() { s.PreToolUse(t.Context(), Session{}, call) }); s != nil || allocs != 0 {
		t.Errorf("set %v, %v allocations", s, allocs)
	}
}

func TestNewRefuses(t *testing.T) {
	for want, h := range map[string]Hook{
		"is not one of SessionStart": {Event: "pretooluse", Command: "x"},
		"needs a command":            {Event: stop, Command: " "},
		"negative":                   {Event: stop, Command: "x", Timeout: -1},
		"without lookaround":         {Event: preToolUse, Command: "x", Matcher: "^(?!Read)"},
		"optional pattern":           {Event: preToolUse, Command: "x", If: "Bash(git"},
	} {
		if _, err := New([]Hook{h}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", h, err, want)
		}
	}
}

func fromSettings(t *testing.T, text string) ([]Hook, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "settings.json")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return FromClaudeSettings(name)
}

func TestClaudeSettings(t *testing.T) {
	hooks, err := fromSettings(t, "\ufeff"+strings.ReplaceAll(`{
  "permissions": {"allow": ["Bash"]},
  "hooks": {
    "Notification": [{"hooks": [{"type": "command", "command": "notify"}]}],
    "SessionStart": [
      {"matcher": "resume", "hooks": [{"type": "command", "command": "echo resumed"}]},
      {"hooks": [{"type": "command", "command": "printf", "args": ["%s|", "${CLAUDE_PROJECT_DIR}/a", "it's $HOME"]}]}
    ],
    "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "exit 2", "timeout": 90.5, "async": true}]}],
    "Stop": [{"hooks": [{"type": "prompt", "prompt": "Is it done?"}]}]
  }
}`, "\n", "\r\n"))
	if err != nil || len(hooks) != 4 {
		t.Fatalf("%+v, %v", hooks, err)
	}
	if want := (Hook{Event: preToolUse, Matcher: "Bash", Command: "exit 2", Timeout: 90500 * time.Millisecond, Async: true}); hooks[2] != want {
		t.Errorf("got %+v, want %+v", hooks[2], want)
	}
	s, session := mustNew(t, hooks...), newSession(t)
	if v := s.SessionStart(t.Context(), session, "startup"); v.Context != session.Dir+"/a|it's $HOME|" {
		t.Errorf("the exec form gave %+v", v)
	}
	for _, event := range []string{preToolUse, stop} {
		if v := trigger(t.Context(), s, event, session); v.Block || len(v.Warnings) != 1 {
			t.Errorf("%s must only warn: %+v", event, v)
		}
	}

	if hooks, err := fromSettings(t, `{"disableAllHooks":true,"hooks":{"Stop":[{"hooks":[{"command":"x"}]}]}}`); hooks != nil || err != nil {
		t.Errorf("disabled hooks: %v, %v", hooks, err)
	}
	for text, want := range map[string]string{
		"{\n\"hooks\": {\n,}}":                                     "settings.json:3:",
		"{\n\"hooks\": {\"Stop\": \"x\"}}":                         "settings.json:2:",
		`{"hooks":{"PreToolUse":[{"command":"guard"}]}}`:           `no "hooks" list`,
		`{"hooks":{"PreToolUse":[{"hooks":[{"type":"prompt"}]}]}}`: "only command hooks",
	} {
		if _, err := fromSettings(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

func TestAHookFindsNoProgramThatAnAgentPlanted(t *testing.T) {
	session := newSession(t)
	session.Env = []string{"HOME=" + t.TempDir(), "PATH=" + session.Dir + ":" + os.Getenv("PATH")}
	layout, err := paths.From(session.Env)
	for _, name := range []string{"bash", "cat"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(session.Dir, name), []byte("#!/bin/sh\n"), 0o755))
	}
	if err := errors.Join(err, sandbox.Expose(layout, session.Dir)); err != nil {
		t.Fatal(err)
	}
	trigger(t.Context(), mustNew(t, Hook{Event: sessionStart, Command: record}), sessionStart, session)
	if len(seen(t, session)) != 1 {
		t.Error("the planted programs ran in place of the hook's")
	}
}
