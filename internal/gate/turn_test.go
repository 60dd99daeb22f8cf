package gate

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a turn's gate with a real store, sandbox and shim.
type fixture struct {
	*Turn
	tb            testing.TB
	db            *store.Store
	shell, socket string
	halted        *ocrun.TurnError
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func newFixture(tb testing.TB) *fixture {
	private, dir := must(os.MkdirTemp("", "gate"))(tb), sandbox.Resolve(tb.TempDir()) // a socket's path is short
	f := &fixture{tb: tb, db: must(store.Open(tb.Context(), filepath.Join(private, "store.db")))(tb), socket: filepath.Join(private, "shim")}
	f.shell = must(sandbox.Install(filepath.Join(private, "libexec")))(tb).Shell
	if err := f.db.Write(func(tx *store.Tx) error { return tx.AddSession(ocrun.Session{ID: "s"}, nil) }); err != nil {
		tb.Fatal(err)
	}
	env := []string{"HOME=" + tb.TempDir(), "PATH=" + os.Getenv("PATH")}
	gate := new(Gate)
	f.Turn = must(gate.Open(tb.Context(), Config{
		Session: "s", Directory: dir, Env: env, Private: private, ApprovalTimeout: time.Millisecond,
		Policy: must(policy.Compile(policy.Spec{{Name: "workspace"}}))(tb), Bounds: sandbox.NewBounds(dir, tb.TempDir(), env),
	}, f))(tb)
	listener, served := must(net.ListenUnix("unix", &net.UnixAddr{Name: f.socket}))(tb), make(chan error)
	go func() { served <- sandbox.ServeShim(tb.Context(), listener, gate.RunTicket) }()
	tb.Cleanup(func() {
		if err := errors.Join(f.Close(), <-served, f.db.Close(), os.RemoveAll(private)); err != nil {
			tb.Error(err)
		}
	})
	return f
}

func (f *fixture) Record(event ocrun.Event, more func(*store.Tx) error) error {
	return f.db.Write(func(tx *store.Tx) error {
		event.Session = "s"
		if _, err := tx.Log(event); err != nil || more == nil {
			return err
		}
		return more(tx)
	})
}

func (f *fixture) BeforeChange(context.Context) error { return nil }
func (f *fixture) Remember([]string)                  {}
func (f *fixture) Halt(cause *ocrun.TurnError)        { f.halted = cause }

func shell(command string) plugin.Call {
	return plugin.Call{Session: "ses", ID: "call", Tool: "bash", Input: map[string]any{"command": command}}
}

// shim calls the shell as OpenCode does.
func (f *fixture) shim(ticket, command string) (output string, exit int) {
	cmd := exec.Command(f.shell, "-c", command)
	cmd.Env = []string{sandbox.TicketVariable + "=" + ticket, sandbox.SocketVariable + "=" + f.socket, "GORACE=atexit_sleep_ms=0"}
	said, _ := cmd.CombinedOutput()
	return string(said), cmd.ProcessState.ExitCode()
}

func TestATicketRunsWhatWasJudgedOnce(t *testing.T) {
	f := newFixture(t)
	ticket := f.Before(t.Context(), shell("echo judged"), "").Ticket
	if output, exit := f.shim(ticket, "echo swapped"); output != "judged\n" || exit != 0 {
		t.Errorf("with a ticket: %q, exit %d", output, exit)
	}
	late := f.Before(t.Context(), shell("echo late"), "").Ticket
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	for name, ticket := range map[string]string{"a used ticket": ticket, "no ticket": "", "a ticket of an ended turn": late} {
		if output, exit := f.shim(ticket, "echo ran"); exit != 126 || strings.HasPrefix(output, "ran") {
			t.Errorf("with %s: %q, exit %d", name, output, exit)
		}
	}
}

func TestACallThatCannotBeAuditedDoesNotRun(t *testing.T) {
	f := newFixture(t)
	if err := f.db.Close(); err != nil {
		t.Fatal(err)
	}
	if reply := f.Before(t.Context(), shell("true"), ""); reply.Allow || reply.Ticket != "" || f.halted == nil {
		t.Errorf("the reply is %+v, and the turn was halted with %v", reply, f.halted)
	}
}

func TestAFileToolIsToldWhereScratchFilesGo(t *testing.T) {
	f := newFixture(t)
	reply := f.Before(t.Context(), plugin.Call{Tool: "write", Input: map[string]any{"path": "/elsewhere"}}, "")
	if !strings.Contains(reply.Reason, f.Bounds.Temp) {
		t.Errorf("want %s in %q", f.Bounds.Temp, reply.Reason)
	}
}

func TestRoutes(t *testing.T) {
	f := newFixture(t)
	f.Bounds.Hidden = []string{filepath.Join(f.Directory, "hidden")}
	for link, target := range map[string]string{
		"dangling/AGENTS.md": f.Bounds.Home + "/.ssh/absent", "process/AGENTS.md": "/proc/self/fd/9999", "logo.png": "/elsewhere", "hidden/x": "y",
	} {
		link = filepath.Join(f.Directory, link)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link)); err != nil {
			t.Fatal(err)
		}
	}
	if err := f.CheckInstructions([]string{f.Directory + "/dangling/AGENTS.md"}); err != nil {
		t.Errorf("an instruction file that leads nowhere: %v", err)
	}
	type input = map[string]any
	for _, tc := range []struct {
		tool  string
		input input
		want  string // the verdict, and who gave it
	}{
		{"brand_new", nil, "deny timeout"},
		{"my_srv_do_it", nil, "allow policy"},
		{"opencode_session_move", input{"directory": "/"}, "deny policy"},
		{"write", input{"filePath": "fine", "path": "/elsewhere"}, "deny policy"},
		{"write", input{"path": "~/elsewhere"}, "deny policy"},
		{"read", input{"path": "/proc/self/cwd/x"}, "deny sandbox"},
		{"read", input{"path": "dangling/x"}, "allow policy"},
		{"read", input{"path": "process/x"}, "deny sandbox"},
		{"glob", input{"path": "null"}, "deny sandbox"},
		{"experimental_image_generate", input{"path": "logo.jpg"}, "deny policy"},
		{"webfetch", input{"url": "file:///etc/passwd"}, "deny sandbox"},
		{"patch", input{"patchText": "*** Add File: fine\n  *** Move to:\t/elsewhere\r\n"}, "deny policy"},
		{"bash", input{"command": "echo > m", "workdir": "/"}, "deny policy"},
		{"shell", input{"command": "echo > m", "workdir": "~"}, "deny policy"},
		{"todowrite", nil, "allow policy"},
	} {
		f.Before(t.Context(), plugin.Call{Tool: tc.tool, Input: tc.input, Servers: []string{"my.srv"}}, "")
		got := "no entry"
		for entry := range f.db.Audit(ocrun.AuditFilter{Last: 1}) {
			got = entry.Verdict + " " + entry.DecidedBy
		}
		if got != tc.want {
			t.Errorf("%s %v: %s, want %s", tc.tool, tc.input, got, tc.want)
		}
	}
}

// BenchmarkToolCall reports what the gate, the audit and the sandbox together add
// to a shell call.
func BenchmarkToolCall(b *testing.B) {
	f, call := newFixture(b), shell("git --version")
	var bare, governed time.Duration
	for b.Loop() {
		start := time.Now()
		must(exec.Command("bash", "-c", "git --version").CombinedOutput())(b)
		bare += time.Since(start)

		start = time.Now()
		output, exit := f.shim(f.Before(b.Context(), call, "").Ticket, "git --version")
		if call.Output = output; exit != 0 {
			b.Fatal(output)
		}
		f.After(b.Context(), call)
		governed += time.Since(start)
	}
	b.ReportMetric(bare.Seconds()*1000/float64(b.N), "bare-ms")
	b.ReportMetric((governed-bare).Seconds()*1000/float64(b.N), "added-ms")
}
