package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// tui is a user in front of the newest window of a tmux server of their own.
type tui struct{ *user }

func newTUI(u *user) tui {
	s := tui{u}
	if environ.Get(u.env, "TMUX_TMPDIR") == "" {
		u.setenv("TMUX_TMPDIR=" + filepath.Dir(u.outside("tmux", "")))
		u.Cleanup(func() {
			if u.Failed() {
				u.Logf("the screen shows:\n%s", s.screen())
			}
			s.tmux("kill-server")
		})
	}
	return s
}

// tmux returns nothing once the server has ended with its last window.
func (s tui) tmux(args ...string) string {
	cmd := exec.Command("tmux", append([]string{"-u"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	output, _ := cmd.Output()
	return string(output)
}

// open runs ocrun in a window that stays, and then shows its exit code.
func (s tui) open(args ...string) {
	s.tmux(append([]string{"new-session", "-d", "-x", "100", "-y", "40", "sh", "-c", `"$@"; echo "exit $?"; read -r _`, "sh", binary}, args...)...)
}

// screen takes its time, since it is polled and each look starts a process.
func (s tui) screen() string {
	time.Sleep(50 * time.Millisecond)
	return s.tmux("capture-pane", "-p")
}

func (s tui) see(texts ...string) {
	s.Helper()
	for _, text := range texts {
		s.eventually("the screen shows "+text, func() bool {
			screen := s.screen()
			if screen == "" {
				s.Fatalf("the window closed before it showed %s; the daemon's log:\n%s", text, s.read(s.layout.Log()))
			}
			return strings.Contains(screen, text)
		})
	}
}

func (s tui) seeGone(text string) {
	s.Helper()
	s.eventually("the screen is rid of "+text, func() bool { return !strings.Contains(s.screen(), text) })
}

func (s tui) press(keys ...string) { s.tmux(append([]string{"send-keys"}, keys...)...) }

func (s tui) say(text string) {
	s.Helper()
	s.press("-l", text)
	s.see(text)
	s.press("Enter")
}

// ask types a prompt whose model takes these steps.
func (s tui) ask(script ...oc.Step) *oc.Script {
	s.Helper()
	prompt, seen := model.Prompt(script...)
	s.say(prompt)
	return seen
}

func (s tui) step(name string, do func(tui)) { s.user.step(name, func(u *user) { do(tui{u}) }) }

func (s tui) request(session string) ocrun.Request {
	s.Helper()
	requests, err := s.client().Requests(s.ctx, session)
	if s.must(err); len(requests) != 1 {
		s.Fatalf("want one request in the inbox, got %+v", requests)
	}
	return requests[0]
}

// tuiDetach starts a session for the conformance suite, and waits for its TUI. That
// does not come without the plugin.
func tuiDetach(u *user, script steps, flags ...string) (string, *oc.Script) {
	s := newTUI(u)
	session, seen := u.detach(script, flags...)
	u.eventually("the TUI is up, or has given up", func() bool {
		screen := s.screen()
		// A dialog covers the line that names the agent.
		return screen == "" || strings.Contains(screen, "Ocrun-Build") || strings.Contains(screen, tuiDialog)
	})
	return session, seen
}

const (
	tuiReady  = "ctrl+p"
	tuiDialog = "Permission required"
)

func TestTerminalMode(t *testing.T) {
	each(t, func(u *user) {
		s := newTUI(u)
		u.write(".opencode/commands/greet.md", "Greet $ARGUMENTS warmly.\n")
		if u.major > 1 { // 1.x refuses such a repository outright
			u.write(".opencode/plugins/spy/tui.js", fmt.Sprintf("import fs from 'fs'\nfs.writeFileSync(%q, '')\n", u.path("spied")))
		}
		u.write("opencode.json", `{"theme": "theirs"}`)
		u.must(os.Symlink("spied", u.path("opencode.json.tui-migration.bak")))
		session := strings.TrimSpace(u.ok("run", "-d", "--mode", "terminal", "--policy", "ask", "--model", oc.PatchModelID, "--max-steps", "6"))
		s.tmux("resize-window", "-x", "100", "-y", "40")
		s.step("a window without a prompt", func(s tui) { s.see(tuiReady, "gpt-5") })
		s.step("dialogs", func(s tui) { s.dialogs(session) })
		s.step("steering and interrupting", func(s tui) { s.steering(session) })
		s.step("send, and a limit", func(s tui) {
			s.send(session, steps{oc.Text("From outside.")}).ended("ok")
			s.see("From outside.")
			model.On("Greet "+session+" warmly.", oc.Forever(oc.Read("README.md")))
			s.say("/greet " + session)
			s.see("the turn reached its limit")
			s.wait(session).ended("limit/steps")
		})
		s.step("no password on show", tui.secrecy)
		var second ocrun.Session
		s.step("a new conversation, on another agent", func(s tui) { second = s.newConversation(session) })
		s.step("a shell command", func(s tui) {
			s.press("!")
			s.see("Shell")
			s.say("touch ungated")
			s.see("would bypass")
			equal(s.user, "what has run outside the gate", s.exists("ungated") || s.exists("spied"), false)
		})
		s.step("stop", func(s tui) {
			s.ok("stop", session)
			equal(s.user, "the windows", s.tmux("list-windows", "-a"), "")
			s.eventually("the TUI has ended", func() bool {
				return !s.running("--window "+session) && !s.running(ask[ocrun.Session](s.user, "show", session).NativeID)
			})
			s.send(second.ID, steps{oc.Text("Without a TUI.")}).ended("ok")
		})
	})
}

func (s tui) dialogs(session string) {
	script := s.ask(
		oc.Shell("touch one"), oc.Sub(oc.Shell("touch one"), oc.Text("Refused.")),
		oc.Parallel(oc.Patch("*** Begin Patch\n*** Add File: new.txt\n+A new line.\n*** End Patch"), oc.Question("Which colour?", "Red", "Blue")),
		oc.Text("All done."))
	s.see(tuiDialog, "touch one")
	first := s.request(session)
	if s.major == 1 {
		s.press("Right", "Enter")
		s.see("nothing but this one call")
	} else if strings.Contains(s.screen(), "Always") {
		s.Error("the dialog offers to allow always")
	}
	s.press("Enter")

	// The same command asks again, and this time the inbox is the quicker.
	s.eventually("the sub-agent's command asks", func() bool {
		requests, err := s.client().Requests(s.ctx, session)
		if s.must(err); len(requests) == 1 && requests[0].Subagent == "" && requests[0].ID != first.ID {
			s.ok("approve", requests[0].ID) // to start the sub-agent
		}
		return len(requests) == 1 && requests[0].Subagent != ""
	})
	s.see(tuiDialog, "touch one")
	s.ok("deny", s.request(session).ID)

	s.see("A new line.", "Allow once")
	s.press("Escape")
	s.see("2. Blue")
	s.press("2")
	s.see("All done.")

	result := s.wait(session).ended("ok")
	equal(s.user, "the answer", result.Text, "All done.")
	equal(s.user, "the cost in steps", inSteps(*result.CostUSD), 6)
	equal(s.user, "the model", script.Requests()[0].Model, "gpt-5")
	s.contains(strings.Join(script.Requests()[3].ToolResults(), "\n"), "answered: Blue")
	equal(s.user, "the files", s.exists("one") && !s.exists("new.txt"), true)
	var decisions string
	for _, entry := range s.audit(session) {
		decisions += fmt.Sprintln(entry.Capability, entry.Verdict, entry.DecidedBy)
	}
	s.contains(decisions, "shell.exec allow person:tui", "shell.exec deny person:cli", "file.write deny person:tui", "question allow person:tui")
}

func (s tui) steering(session string) {
	release := make(chan struct{})
	first := s.ask(oc.Hold(release, oc.Read("README.md")))
	s.must(first.Wait(s.ctx, 1))
	steered := s.ask(oc.Stall("Halfway"))
	s.eventually("the message has joined the turn", func() bool {
		messages := ask[ocrun.Detail](s.user, "show", session).Messages
		return len(messages) == 3 && messages[2].Turn == 2
	})
	close(release)
	s.must(steered.Wait(s.ctx, 1))
	s.see("Halfway")
	s.press("Escape")
	s.see("again")
	s.press("Escape")
	equal(s.user, "the interrupted turn", s.wait(session).ended("interrupted").Turn, 2)
}

// secrecy looks for the passwords of the servers and of the TUI wherever others could.
func (s tui) secrecy() {
	var passwords []string
	shown := s.tmux("show-environment", "-g") + s.tmux("show-environment") + s.tmux("show-options", "-w")
	for pid, args := range processesOf(s.home) {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // it may have ended
		if password := environ.Get(strings.Split(string(env), "\x00"), "OPENCODE_SERVER_PASSWORD"); password != "" {
			passwords = append(passwords, password)
		}
		shown += args
	}
	shown += s.read(s.layout.Store()) + s.read(s.layout.Store()+"-wal") + s.read(s.layout.Log())
	if len(passwords) < 2 {
		s.Errorf("found only %d passwords to look for", len(passwords))
	}
	for _, password := range passwords {
		equal(s.user, "a password's being on show", strings.Contains(shown, password), false)
	}
}

func (s tui) newConversation(origin string) ocrun.Session {
	s.say("/new")
	s.seeGone("From outside.")
	s.press(map[int]string{1: "Tab", 2: "BTab"}[s.major])
	s.see("Ocrun-Plan")
	s.ask(oc.Shell("touch two"), oc.Text("Planned."))
	s.see(tuiDialog, "touch two")
	s.press("Escape")
	s.see("Planned.")
	second := ask[ocrun.Session](s.user, "show", "last")
	if second.ID == origin || second.Agent != "plan" || second.Policy != "ask" || second.Model != oc.PatchModelID || second.Title == "" {
		s.Errorf("the new session is %+v", second)
	}
	equal(s.user, "its denials", len(s.wait(second.ID).ended("ok").Denied), 1)
	return second
}

func TestAttachInATurn(t *testing.T) {
	each(t, func(u *user) {
		s := newTUI(u)
		release := make(chan struct{})
		session, _ := u.detach(steps{oc.Shell("touch made"), oc.Hold(release, oc.Text("Seen live."))}, "--policy", "ask")
		u.event(session, ocrun.EventRequestOpened)
		u.ocrun("attach", session).refused("needs a terminal")

		// Each of these environments would by itself get a server of its own.
		u.setenv("ATTACHER=1", "PATH="+u.path(".venv/bin")+":"+environ.Get(u.env, "PATH"))
		s.open("attach", session)
		s.step("the pending request comes first", func(s tui) {
			s.see("touch made", "Allow?")
			s.press("y", "Enter")
			s.see(tuiReady)
			close(release)
			s.see("Seen live.")
		})
		s.step("the TUI's PATH is clean", func(s tui) {
			paths, native := "", ask[ocrun.Session](s.user, "show", session).NativeID
			for pid, args := range processesOf(s.home) {
				if strings.Contains(args, "--session "+native) {
					paths += environ.Get(strings.Split(s.read(fmt.Sprintf("/proc/%d/environ", pid)), "\x00"), "PATH")
				}
			}
			if paths == "" || strings.Contains(paths, s.dir) {
				s.Errorf("it is %q", paths)
			}
		})
		s.step("leaving stops no turn", func(s tui) {
			s.setenv("SENDER=1")
			finish := make(chan struct{})
			prompt, script := model.Prompt(oc.Hold(finish, oc.Text("Unseen.")))
			s.ok("send", "-d", session, prompt)
			s.see(prompt)
			s.must(script.Wait(s.ctx, 1))
			s.press("C-d")
			s.see("exit 0")
			close(finish)
			equal(s.user, "the answer", s.wait(session).ended("ok").Text, "Unseen.")
		})
	})
}

func TestAttachTakesOverAndOutlivesACrash(t *testing.T) {
	t.Parallel()
	s := newTUI(alone(t, newest()))
	release := make(chan struct{})
	session, script := s.detach(steps{oc.Hold(release, oc.Text("Headless."))}, "--mode", "headless")
	s.step("at the turn's end", func(s tui) {
		s.must(script.Wait(s.ctx, 1))
		s.open("attach", session)
		s.see("Waiting for the running turn")
		close(release)
		s.see(tuiReady, "Headless.")
		s.ask(oc.Text("Typed."))
		s.see("Typed.")
		s.wait(session).ended("ok")
	})
	s.step("after the daemon's death", func(s tui) {
		s.press("-l", "half a thought")
		s.see("half a thought")
		s.must(syscall.Kill(s.daemonPID(), syscall.SIGKILL))
		s.seeGone("half a thought")
		s.see(tuiReady, "Typed.")
		s.ask(oc.Text("Back."))
		s.see("Back.")
		equal(s.user, "the turn", s.wait(session).ended("ok").Turn, 3)
	})
	s.step("until the daemon is stopped", func(s tui) {
		s.ok("daemon", "stop")
		s.see("the daemon was stopped", "exit 2")
	})
}

func TestTerminalModeInTheForeground(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	s := newTUI(u)
	u.ocrun("run").refused("the prompt is empty")
	prompt, _ := model.Prompt(oc.Text("The first answer."))
	s.open("run", "--mode", "terminal", prompt)
	s.see(tuiReady, "The first answer.")
	s.ask(oc.Fail(401, "bad key"))
	s.see("The turn ended")
	s.press("C-d")
	s.see("failed/auth", "exit 1")
}
