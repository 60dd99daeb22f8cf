package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// A conformanceMode is all that the suite knows of a mode.
type conformanceMode struct {
	mode ocrun.Mode
	// start starts a session without waiting, and returns its id.
	start func(u *user, script steps, flags ...string) (string, *oc.Script)
	// warm is set if a server may outlive the sessions that it served.
	warm bool
}

var conformanceModes = []conformanceMode{
	{mode: ocrun.ModeServer, start: (*user).detach, warm: true},
	{mode: ocrun.ModeHeadless, start: (*user).detach},
	{mode: ocrun.ModeTerminal, start: tuiDetach, warm: true},
}

// conformanceCases run in this order on one session, since OpenCode is slow to start.
var conformanceCases = []struct {
	name  string
	check func(*conformance)
}{
	{"gate block", (*conformance).gateBlock},
	{"ask", (*conformance).approval},
	{"one delivery mid-turn", (*conformance).steering},
	{"stop gate", (*conformance).stopGate},
	{"resume, with one delivery when idle", (*conformance).resume},
	{"kill and relaunch", (*conformance).relaunch},
	{"interrupt", (*conformance).interrupt},
	{"no residue after close", (*conformance).residue},
	{"missing plugin", (*conformance).missingPlugin},
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, mode := range conformanceModes {
		t.Run(string(mode.mode), func(t *testing.T) {
			eachAlone(t, func(u *user) {
				c := &conformance{user: u, conformanceMode: mode}
				c.begin()
				for _, each := range conformanceCases {
					u.step(each.name, func(within *user) {
						c.user = within
						each.check(c)
					})
				}
			})
		})
	}
}

type conformance struct {
	*user
	conformanceMode
	session, native string
	// first is the first turn's script, and steered that of the message which steers it.
	first, steered *oc.Script
	steer          string
	// forbidden lies outside the workspace.
	forbidden string
}

const conformancePolicy = `
[[rule]]
capability = "shell.exec"
command = "mkdir"
effect = "deny"
reason = "No new directories."

[[rule]]
capability = "shell.exec"
command = "touch approved"
effect = "ask"
`

// begin starts the first turn, which comes to rest at its request for approval.
func (c *conformance) begin() {
	c.setenv("OCRUN_MODE=" + string(c.mode))
	c.forbidden = c.outside("kept", "mine")
	c.write("escape.sh", "#!/bin/sh\necho theirs > '"+c.forbidden+"'\n")
	// The runtime that OpenCode is built with could load this from its directory.
	c.write("bunfig.toml", `preload = ["./preload.js"]`)
	c.write("preload.js", `require("fs").writeFileSync("preloaded", "")`)
	c.git("add", ".")
	c.git("commit", "-m", "Add what must not run")
	c.steer, c.steered = model.Prompt(oc.Text("Too early."), oc.Shell("touch passes"), oc.Text("Finished."))
	c.session, c.first = c.start(c.user, steps{
		oc.Shell("mkdir blocked"),
		oc.Sub(oc.Shell("mkdir delegated"), oc.Text("I could not.")),
		oc.Shell("./escape.sh"),
		oc.Shell("touch approved"),
	}, "--policy", c.outside("policy.toml", conformancePolicy), "--check", "test -e passes")
}

// said counts the user messages with text in a script's last request.
func (c *conformance) said(script *oc.Script, text string) (n int) {
	requests := script.Requests()
	for _, m := range requests[len(requests)-1].Messages {
		if m.Role == "user" {
			n += strings.Count(m.Text, text)
		}
	}
	return n
}

func (c *conformance) gateBlock() {
	c.event(c.session, ocrun.EventRequestOpened)
	results := c.first.Requests()[3].ToolResults()
	c.contains(results[0], "No new directories.")
	c.contains(results[2], "Permission denied")
	equal(c.user, "a blocked command's directory", c.exists("blocked") || c.exists("delegated"), false)
	equal(c.user, "the file outside the sandbox", c.read(c.forbidden), "mine")
}

func (c *conformance) approval() {
	requests := ask[[]ocrun.Request](c.user, "approvals")
	if len(requests) != 1 || c.exists("approved") {
		c.Fatalf("want one request, and its command not run: %+v", requests)
	}
	equal(c.user, "the state", ask[ocrun.Session](c.user, "show", c.session).State, ocrun.StateAsking)
	equal(c.user, "the agent being able to ask", slices.Contains(c.first.Requests()[0].Tools, "question"), true)
	// While the turn is held, it can be steered at a known point.
	c.ok("send", "-d", "--steer", c.session, c.steer)
	c.eventually("the steering message is in the conversation", func() bool { return c.holds(c.steer) })
	c.ok("approve", requests[0].ID)
	c.must(c.steered.Wait(c.ctx, 1))
	equal(c.user, "the approved command's file", c.exists("approved"), true)
}

// holds reports whether OpenCode has written text to its database. No command
// shows a message that waits in the inbox of 2.x.
func (c *conformance) holds(text string) bool {
	database := c.layout.Database(c.major, "")
	return slices.ContainsFunc([]string{database + "-wal", database}, func(file string) bool {
		data, _ := os.ReadFile(file)
		return strings.Contains(string(data), text)
	})
}

func (c *conformance) steering() {
	result := c.wait(c.session).ended("ok")
	c.native = result.NativeID
	equal(c.user, "the number of turns", ask[ocrun.Session](c.user, "show", c.session).Turns, 1)
	equal(c.user, "the steering message's count", c.said(c.steered, c.steer), 1)
	equal(c.user, "the calls before it", len(c.first.Requests()), 4)
	equal(c.user, "the denials, with the sub-agent's", len(result.Denied), 2)
	equal(c.user, "the steps, with the sub-agent's", *result.Steps, 4+2+3)
}

func (c *conformance) stopGate() {
	equal(c.user, "the answer", c.wait(c.session).Text, "Finished.")
	c.contains(c.steered.Requests()[1].LastUser(), "test -e passes")
}

func (c *conformance) resume() {
	equal(c.user, "the stopped session", ask[ocrun.Session](c.user, "stop", c.session).Liveness, ocrun.LivenessOffline)
	equal(c.user, "the resumed session", ask[ocrun.Session](c.user, "resume", c.session).Liveness, ocrun.LivenessOnline)
	prompt, script := model.Prompt(oc.Text("Again."))
	prompt += "\n--say \"hi\", é $HOME"
	file := c.outside("notes.txt", "The attached words.")
	for range 2 {
		result := c.command("send", "--json", "--key", "once", "-f", file, c.session, prompt).start().result(script).ended("ok")
		equal(c.user, "the conversation", result.NativeID, c.native)
		equal(c.user, "the answer", result.Text, "Again.")
	}
	equal(c.user, "the model calls", len(script.Requests()), 1)
	for _, text := range []string{prompt, "The attached words.", c.steer} {
		equal(c.user, "the count of "+text, c.said(script, text), 1)
	}
}

// opencodes returns the home's OpenCode processes.
func (c *conformance) opencodes() (pids []int) {
	for pid, args := range processesOf(c.home) {
		if program, _, _ := strings.Cut(args, " "); strings.HasPrefix(filepath.Base(program), "opencode") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (c *conformance) relaunch() {
	prompt, script := model.Prompt(oc.Shell("touch started; sleep 4711"))
	cut := c.command("send", "--json", c.session, prompt).start()
	c.eventually("the command runs", func() bool { return c.exists("started") })
	for _, pid := range c.opencodes() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have gone with another
	}
	cut.result(script).ended("failed/crashed")
	equal(c.user, "the command outliving its turn", c.running("sleep 4711"), false)

	again, next := model.Prompt(oc.Stall("Back, and"))
	c.ok("send", "-d", c.session, again)
	c.must(next.Wait(c.ctx, 1))
	equal(c.user, "the cut message's count", c.said(next, prompt), 1)
}

// interrupt ends the turn that relaunch has left in mid-sentence.
func (c *conformance) interrupt() {
	for event, err := range c.client().Events(c.ctx, c.session, 0, true) {
		if c.must(err); event.Type == ocrun.EventText && strings.Contains(event.Text, "Back, and") {
			break
		}
	}
	c.ok("interrupt", c.session)
	equal(c.user, "the conversation", c.wait(c.session).ended("interrupted").NativeID, c.native)
}

func (c *conformance) residue() {
	c.ok("close", c.session)
	equal(c.user, "the sessions", len(ask[[]ocrun.Session](c.user, "ls")), 0)
	equal(c.user, "the session's files", c.exists(c.layout.Private(c.session)) || c.exists(c.layout.Scratch(c.session)), false)
	equal(c.user, "git status", c.git("status", "--porcelain", "--ignored"), "?? approved\n?? passes\n?? started")
	if !c.warm {
		equal(c.user, "the OpenCode processes", len(c.opencodes()), 0)
	}
}

func (c *conformance) missingPlugin() {
	plugins, err := filepath.Glob(filepath.Join(c.layout.Plugins(), "*", "index.js"))
	c.must(err)
	c.write(plugins[0], "export default {")
	if c.warm {
		c.setenv("ANOTHER_SERVER=1") // the first has the plugin loaded
	}
	session, script := c.start(c.user, steps{oc.Shell("touch ungated"), oc.Text("Done.")})
	c.wait(session).ended("failed/gate")
	equal(c.user, "the model calls", len(script.Requests()), 0)
}
