package terminal_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
	"github.com/ocrun/ocrun/terminal"
)

// person sits at the other end of a TUI's terminal.
type person struct {
	*testing.T
	*terminal.TUI
	ctx      context.Context
	keyboard *os.File

	mu     sync.Mutex
	screen []byte // all that was ever drawn
}

func sit(t *testing.T, opts terminal.Options) *person {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	p := &person{T: t, ctx: ctx}
	keyboard, tty, err := pty.Open()
	p.must(err)
	defer func() { _ = tty.Close() }()
	p.keyboard = keyboard
	p.must(pty.Setsize(tty, &pty.Winsize{Rows: 30, Cols: 100}))
	p.TUI, err = terminal.Start(ctx, tty, opts)
	p.must(err)
	go func() { _, _ = io.Copy(p, keyboard) }()
	// This also ends the stream of a test that waits in vain.
	context.AfterFunc(ctx, func() { _ = p.Close() })
	t.Cleanup(func() {
		if p.must(errors.Join(p.Close(), keyboard.Close())); t.Failed() {
			p.mu.Lock()
			defer p.mu.Unlock()
			t.Logf("last drawn: %.2000s", strings.Join(strings.Fields(ansi.Strip(string(p.screen))), " "))
		}
	})
	return p
}

func (p *person) Write(drawn []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.screen = append(p.screen, drawn...)
	return len(drawn), nil
}

func (p *person) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *person) eventually(what string, holds func() bool) {
	p.Helper()
	for ; !holds(); time.Sleep(20 * time.Millisecond) {
		if p.ctx.Err() != nil {
			p.Fatalf("gave up waiting until %s", what)
		}
	}
}

// see waits for text to be drawn, and forgets what has been.
func (p *person) see(text string) {
	p.Helper()
	polls := 0
	p.eventually("the screen shows "+text, func() bool {
		// A TUI draws only the cells that change, which may split the text. A resize draws all.
		if polls++; polls%100 == 0 {
			p.must(pty.Setsize(p.keyboard, &pty.Winsize{Rows: 30, Cols: uint16(100 + polls/100%2)}))
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		_, rest, seen := strings.Cut(string(p.screen), text)
		if seen {
			p.screen = []byte(rest)
		}
		return seen
	})
}

func (p *person) press(keys string) {
	_, err := p.keyboard.WriteString(keys)
	p.must(err)
}

// say pastes, since a TUI may take fast typing for an escape sequence.
func (p *person) say(text string) {
	p.press("\x1b[200~" + text + "\x1b[201~")
	p.see(text)
	p.press("\r")
}

// until returns the next event of a type, and a word for each up to it.
func (p *person) until(kind terminal.EventType) (last terminal.Event, story string) {
	p.Helper()
	var words []string
	for event := range p.Events() {
		word := string(event.Type)
		switch event.Type {
		case terminal.ActivityChanged:
			word = string(event.Activity)
		case terminal.PhaseChanged:
			word = string(event.Phase)
		case terminal.MessageCommitted:
			word = fmt.Sprintf("%s(%s)", event.Message.Info.Role, event.Message.Text())
		case terminal.Diagnostic:
			word += "(" + event.Text + ")"
		}
		if words = append(words, word); event.Type == kind {
			return event, strings.Join(words, " ")
		}
	}
	p.Fatalf("the stream ended without %s, after %v", kind, words)
	panic("unreachable")
}

// turn reads to the end of a turn, and checks that these things were said in this order.
func (p *person) turn(want ...string) terminal.Event {
	p.Helper()
	completed, story := p.until(terminal.TurnCompleted)
	if idle, _ := p.until(terminal.ActivityChanged); idle.Activity != terminal.Idle {
		p.Errorf("the turn's end is followed by %+v", idle)
	}
	rest := story
	for _, words := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, words); !found {
			p.Fatalf("want %q, in this order, in: %s", want, story)
		}
	}
	if strings.Contains(story, "idle") || strings.Contains(story, "diagnostic") {
		p.Errorf("the turn has an early idle, or a diagnostic: %s", story)
	}
	return completed
}

// line is a connection to the server that can be cut.
type line struct {
	http.RoundTripper
	mu   sync.Mutex
	up   context.Context
	drop context.CancelFunc
}

func (l *line) connect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.up, l.drop = context.WithCancel(context.Background())
}

func (l *line) RoundTrip(r *http.Request) (*http.Response, error) {
	l.mu.Lock()
	up := l.up
	l.mu.Unlock()
	if up.Err() != nil {
		return nil, up.Err()
	}
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(up, cancel)
	return l.RoundTripper.RoundTrip(r.WithContext(ctx))
}

// TestTUI takes one TUI through everything, since it is slow to start.
func TestTUI(t *testing.T) {
	for _, version := range oc.Versions(t) {
		t.Run(version.Version, func(t *testing.T) {
			t.Parallel()
			model := oc.NewModel()
			defer model.Close()
			home, err := oc.NewHome(t.TempDir(), version, model)
			if err != nil {
				t.Fatal(err)
			}
			dir, err := home.Repo("a projèct", map[string]string{"README.md": "A project.\n"})
			if err != nil {
				t.Fatal(err)
			}
			home.Setenv("TERM", "xterm-256color")
			home.Setenv("OPENCODE_CONFIG_CONTENT", `{"permission":{"bash":"ask"},"snapshot":false}`)
			connection := new(line)
			connection.connect()
			p := sit(t, terminal.Options{Dir: dir, Env: home.Env}.Through(func(next http.RoundTripper) http.RoundTripper {
				connection.RoundTripper = next
				return connection
			}))
			p.see("mock")
			p.eventually("it is online", func() bool { return p.Liveness() == ocrun.LivenessOnline })

			p.requests(model, dir)
			p.failures(model)
			p.reconnect(model, connection)

			first := p.Session()
			p.say("/new")
			p.see("Ask anything")
			model.On("quebec", oc.Shell("touch started; sleep 4711"))
			p.say("quebec")
			if moved, _ := p.until(terminal.SessionChanged); moved.Session == first || moved.Session != p.Session() {
				t.Errorf("it followed the person from %s to %s, and is at %s", first, moved.Session, p.Session())
			}
			if err := p.JumpToLatest(p.ctx); version.Major == 1 && err != nil || version.Major > 1 && !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("jumping to the latest message: %v", err)
			}
			opened, _ := p.until(terminal.RequestOpened)
			p.must(p.Approve(p.ctx, opened.Request.ID))
			p.eventually("the command runs", func() bool { return exists(filepath.Join(dir, "started")) })

			p.must(p.Close())
			if cut := p.turn(); !cut.Aborted || p.Liveness() != ocrun.LivenessOffline {
				t.Errorf("after Close, the turn is %+v and the TUI %s", cut, p.Liveness())
			}
			if left := processesIn(dir); len(left) > 0 {
				t.Errorf("Close has left %q", left)
			}
		})
	}
}

func (p *person) requests(model *oc.Model, dir string) {
	script := model.On("alfa",
		oc.Reasoning("Hmm.", oc.Shell("touch allowed")), oc.Sub(oc.Shell("touch denied"), oc.Text("I could not.")),
		oc.Question("Which colour?", "Red", "Blue"), oc.Text("Done."))
	p.say("alfa")
	opened, story := p.until(terminal.RequestOpened)
	if want := "session turn.started busy user(alfa) thinking tool request.opened"; story != want {
		p.Errorf("the turn began with %q, want %q", story, want)
	}
	if pending := p.Pending(); len(pending) != 1 || pending[0].Summary != "touch allowed" || pending[0].Session != p.Session() {
		p.Errorf("what is pending is %+v", pending)
	}
	p.must(p.Approve(p.ctx, opened.Request.ID))
	p.until(terminal.RequestClosed)
	if err := p.Approve(p.ctx, opened.Request.ID); !errors.Is(err, terminal.ErrNoRequest) {
		p.Errorf("a second answer gave %v", err)
	}

	if opened, _ = p.until(terminal.RequestOpened); opened.Request.Subagent == "" || opened.Session != p.Session() {
		p.Errorf("the sub-agent's request is %+v", opened.Request)
	}
	p.must(p.Deny(p.ctx, opened.Request.ID, ""))
	if opened, _ = p.until(terminal.RequestOpened); !slices.Equal(opened.Request.Questions[0].Options, []string{"Red", "Blue"}) {
		p.Errorf("the question is %+v", opened.Request)
	}
	p.must(p.Answer(p.ctx, opened.Request.ID, "Blue"))
	if done := p.turn("request.closed", "text", "assistant(Done.)"); done.Text != "Done." || done.Error != nil || done.Aborted {
		p.Errorf("the turn ended with %+v", done)
	}
	if answer := script.Requests()[3].ToolResults()[2]; !strings.Contains(answer, "Blue") {
		p.Errorf("the model was told %q", answer)
	}
	if !exists(filepath.Join(dir, "allowed")) || exists(filepath.Join(dir, "denied")) {
		p.Error("want the approved command to have run, and the denied one not")
	}
	// The TUI may lag behind its server, and drops a paste while it shows the question.
	p.see("Done.")
}

func (p *person) failures(model *oc.Model) {
	model.On("bravo", oc.Fail(429, "slow down", "Retry-After", "1"), oc.Fail(401, "bad key"))
	p.say("bravo")
	if failed := p.turn("turn.started", "retry", "assistant()"); failed.Error == nil || failed.Error.Kind != ocrun.KindAuth {
		p.Errorf("the failed turn ended with %+v", failed)
	}
	p.see("bad key")

	model.On("charlie", oc.Stall("Halfway"))
	p.say("charlie")
	p.see("Halfway")
	p.press(escape)
	p.see("again")
	p.press(escape)
	if aborted := p.turn("user(charlie)", "assistant(Halfway)"); !aborted.Aborted || aborted.Text != "Halfway" || aborted.Error != nil {
		p.Errorf("the aborted turn ended with %+v", aborted)
	}
}

// escape is the key as the kitty protocol sends it, which needs no pause after it.
const escape = "\x1b[27u"

// reconnect has a whole turn happen while the package cannot see it.
func (p *person) reconnect(model *oc.Model, connection *line) {
	connection.drop()
	p.eventually("the loss shows", func() bool { return p.Liveness() == ocrun.LivenessUnknown })
	model.On("delta", oc.Text("Unwatched"))
	p.say("delta")
	p.see("Unwatched")
	connection.connect()
	if missed := p.turn("turn.started", "user(delta)", "assistant(Unwatched)"); missed.Text != "Unwatched" {
		p.Errorf("the missed turn ended with %+v", missed)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func processesIn(dir string) (commands []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if cwd, _ := os.Readlink(link); cwd == dir {
			command, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
			commands = append(commands, string(command))
		}
	}
	return commands
}

// program writes a stand-in for a release that cannot be installed.
func program(t *testing.T, version, body string) terminal.Options {
	path := filepath.Join(t.TempDir(), "opencode")
	// A fork that inherits the open file would make it busy to execute.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte("#!/bin/sh\n[ \"$1\" = --version ] && exec echo "+version+"\n"+body), 0o755); err != nil {
		t.Fatal(err)
	}
	return terminal.Options{Binary: path}
}

func TestUnsupportedVersion(t *testing.T) {
	opts := program(t, "3.0.0", `echo "started with $*" >/dev/tty; read -r line; echo "read $line"`)
	opts.Session = "ses_1"
	p := sit(t, opts)
	if diagnostic, _ := p.until(terminal.Diagnostic); !strings.Contains(diagnostic.Text, "3.0.0 is not supported") {
		t.Errorf("the diagnostic is %q", diagnostic.Text)
	}
	p.see("started with --session ses_1")
	if p.Liveness() != ocrun.LivenessUnknown || !errors.Is(p.Approve(p.ctx, "per_1"), terminal.ErrNoRequest) {
		t.Errorf("it claims to know a TUI that is %s", p.Liveness())
	}
	p.press("hello\n")
	p.see("read hello")
	p.must(p.Wait())
}

func TestFailedStart(t *testing.T) {
	file, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for want, opts := range map[string]terminal.Options{
		"was not found":   {Env: []string{}},
		"no such file":    {Dir: filepath.Join(t.TempDir(), "gone")},
		"disk is full":    program(t, "2.2.5", "echo the disk is full >&2; exit 1"),
		"pseudo-terminal": program(t, "3.0.0", ""),
	} {
		if _, err := terminal.Start(t.Context(), file, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error that says %q, got %v", want, err)
		}
	}
}
