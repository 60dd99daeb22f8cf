package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestCLISession(t *testing.T) { each(t, func(u *user) { u.script("session") }) }
func TestCLIGate(t *testing.T)    { each(t, func(u *user) { u.script("gate") }) }

func TestCLISetUp(t *testing.T) {
	t.Parallel()
	alone(t, newest()).script("setup")
}

// script runs testdata/cli/NAME.txtar in the user's repository. The archive's
// files are in $WORK. Beside testscript's own commands, it has these:
//
//	prompt VAR STEP...     sets VAR to a prompt on which the model takes the steps
//	exits CODE ARG...      runs ocrun, which must exit with the code
//	capture VAR            sets VAR to the last command's output
//	request VAR SESSION    waits for the session's first request, and sets VAR to its id
func (u *user) script(name string) {
	testscript.Run(u.T, testscript.Params{
		Files: []string{filepath.Join("testdata", "cli", name+".txtar")},
		Setup: func(env *testscript.Env) error {
			// The script is a parallel test of its own, which may have waited long for its turn.
			u.allow(patience)
			env.Cd, env.Vars = u.dir, environ.With(u.env, "WORK="+env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"prompt": scriptPrompt,
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				// Not ts.Exec: it exports the script's variables, and each new environment costs a server.
				c := u.command(args[1:]...)
				c.Stdout, c.Stderr = ts.Stdout(), ts.Stderr()
				ts.Check(c.Start())
				if code := strconv.Itoa(c.wait().code); code != args[0] {
					ts.Fatalf("exit %s, want %s", code, args[0])
				}
			},
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
			"request": func(ts *testscript.TestScript, _ bool, args []string) {
				for event, err := range u.client().Events(u.ctx, args[1], 0, true) {
					if ts.Check(err); event.Type == ocrun.EventRequestOpened {
						ts.Setenv(args[0], event.Request.ID)
						return
					}
				}
				ts.Fatalf("the session ended without a request")
			},
		},
	})
}

func scriptPrompt(ts *testscript.TestScript, _ bool, args []string) {
	var script steps
	for _, arg := range args[1:] {
		switch kind, text, _ := strings.Cut(arg, ":"); kind {
		case "text":
			script = append(script, oc.Text(text))
		case "sh":
			script = append(script, oc.Shell(text))
		case "question":
			script = append(script, oc.Question(text, "yes", "no"))
		case "repeat": // answers with what the last tool call told the model
			script = append(script, oc.Func(func(r oc.Request) oc.Step { return oc.Text(r.ToolResults()[len(r.ToolResults())-1]) }))
		default:
			ts.Fatalf("unknown step %q", arg)
		}
	}
	prompt, _ := model.Prompt(script...)
	ts.Setenv(args[0], prompt)
}

// console is a command on a terminal of its own.
type console struct {
	*command
	tty  *os.File
	done chan struct{} // closed once all output is read
	seen int           // how much of the output expect has passed

	mu     sync.Mutex
	output strings.Builder
}

func (u *user) onTerminal(args ...string) *console {
	c := &console{command: u.command(args...), done: make(chan struct{})}
	c.Stdout, c.Stderr = nil, nil
	var err error
	c.tty, err = pty.StartWithSize(c.Cmd, &pty.Winsize{Rows: 40, Cols: 100})
	u.must(err)
	go func() {
		defer close(c.done)
		_, _ = io.Copy(c, c.tty) // ends with EIO
	}()
	u.Cleanup(func() {
		_ = c.tty.Close()
		if u.Failed() {
			u.Logf("the terminal got:\n%s", c.text())
		}
	})
	return c
}

func (c *console) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Write(data)
}

func (c *console) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.String()
}

// expect waits for these texts in order, after those that it has found before.
func (c *console) expect(texts ...string) {
	c.u.Helper()
	for _, text := range texts {
		c.u.eventually("the terminal shows "+text, func() bool { return strings.Contains(c.text()[c.seen:], text) })
		c.seen += strings.Index(c.text()[c.seen:], text) + len(text)
	}
}

func (c *console) press(keys string) {
	_, err := c.tty.WriteString(keys)
	c.u.must(err)
}

func (c *console) exit() int {
	c.wait()
	<-c.done
	return c.code
}

func TestCLIOnATerminal(t *testing.T) {
	each(t, func(u *user) {
		typedAhead := make(chan struct{})
		prompt, seen := model.Prompt(
			oc.Hold(typedAhead, oc.Shell("touch refused")), oc.Shell("touch approved"), oc.Shell("touch elsewhere"),
			oc.Question("Which database?", "SQLite", "PostgreSQL"), oc.Text("All \x1b]0;title\a done."),
		)
		c := u.onTerminal("run", "--policy", "ask", prompt)
		c.press("y\n")
		c.expect("y\r\n")
		close(typedAhead)
		c.expect("touch refused", "Allow?")
		c.press("n use the other one\n")
		c.expect("touch approved", "Allow?")
		c.press("y\n")
		c.expect("touch elsewhere", "Allow?")
		u.ok("approve", ask[[]ocrun.Request](u, "approvals", "last")[0].ID)
		c.expect("Which database?", "Answer:")
		c.press("2\n")
		c.expect("All ␛]0;title␇ done.", "✓ ok", "5 steps · $0.0225 · 1 denied")
		equal(u, "the exit code", c.exit(), 0)
		equal(u, "how often the answer is shown", strings.Count(c.text(), " done."), 1)
		equal(u, "git status", u.git("status", "--porcelain"), "?? approved\n?? elsewhere")
		results := turn{script: seen}.results()
		u.contains(results[0], "use the other one")
		u.contains(results[3], "PostgreSQL")

		prompt, _ = model.Prompt(oc.Shell("touch interrupted"))
		c = u.onTerminal("send", "last", prompt)
		c.expect("touch interrupted", "Allow?")
		c.press("\x03")
		equal(u, "the exit code after Ctrl-C", c.exit(), 130)
		equal(u, "requests left", len(ask[[]ocrun.Request](u, "approvals", "last")), 0)
		equal(u, "the interrupted call ran", u.exists("interrupted"), false)
	})
}

func TestCLILosingItsCaller(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		prompt, _ := model.Prompt(oc.Stall("thinking"))
		c := u.command("run", "--stream", prompt)
		c.Stdout = nil
		events, err := c.StdoutPipe()
		u.must(err)
		c.start()
		if _, err := events.Read(make([]byte, 1)); err != nil {
			t.Fatal(c.wait())
		}
		u.must(c.Process.Signal(signal))
		equal(u, "the exit code after "+signal.String(), c.wait().code, 130)
		u.wait("last").ended("interrupted")
	}

	closed := func(step oc.Step, flag string) *command {
		reader, writer, err := os.Pipe()
		u.must(err)
		u.must(reader.Close())
		defer writer.Close()
		prompt, _ := model.Prompt(step)
		c := u.command("run", flag, prompt)
		c.Stdout = writer
		return c.start().wait()
	}
	equal(u, "the exit code when nobody reads the answer", closed(oc.Text("Done."), "-q").code, 0)
	equal(u, "the exit code when nobody reads the stream", closed(oc.Stall("thinking"), "--stream").code, 130)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	tmp, err := os.MkdirTemp(scratch, "")
	u.must(err)
	u.setenv("TMPDIR=" + tmp)
	c := u.ocrun("demo")
	if c.code != 0 {
		t.Fatal(c)
	}
	u.contains(c.stdout.String(), "scripted", "FAIL: ", "6 steps · $0.0270 · 1 denied", "+printf", "PASS: ", "ocrun run --model")
	u.contains(c.stderr.String(), "[denied] write", ".bashrc")
	left, err := filepath.Glob(filepath.Join(tmp, "ocrun-demo-*"))
	u.must(err)
	equal(u, "what the demo left", strings.Join(left, " "), "")
}
