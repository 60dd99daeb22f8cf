package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// headlessCounting puts a script in OpenCode's place, which notes each start and
// then runs the shell in the file before, if there is one.
func headlessCounting(u *user) (starts func() string, before string) {
	log := u.outside("starts", "")
	before = log + ".before"
	u.setenv("OCRUN_OPENCODE=" + u.outside("opencode", "#!/bin/sh\necho $1 >>'"+log+"'\n"+
		"[ -e '"+before+"' ] && . '"+before+"'\nexec '"+u.home.OpenCode.Binary+"' \"$@\"\n"))
	return func() string {
		defer u.write(log, "")
		return strings.Join(strings.Fields(u.read(log)), " ")
	}, before
}

func TestHeadlessMode(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	starts, before := headlessCounting(u)
	tmux := newTUI(u).tmux
	shown := func(text string) {
		u.eventually("the window shows "+text, func() bool {
			return strings.Contains(tmux("capture-pane", "-p", "-S", "-", "-t", "ocrun:.{top}"), text)
		})
	}
	shell := func() string { return tmux("display-message", "-p", "-t", "ocrun:", "#{pane_pid} #{pane_dead}") }

	u.ocrun("run", "--mode", "headless", "--model", "mock/missing", "Go.").refused("no model", oc.ModelID)
	u.ok("daemon", "stop")
	starts()
	first := u.run(steps{oc.Text("The first answer.")}, "--mode", "headless", "--tmux").ended("ok")
	equal(u, "what a new daemon starts for a turn", starts(), "--version run")
	equal(u, "the liveness", ask[ocrun.Session](u, "show", first.Session).Liveness, ocrun.LivenessOnline)
	equal(u, "an OpenCode between turns", u.running(u.home.OpenCode.Binary), false)
	shown("The first answer.")
	firstShell := shell()

	u.ok("rewind", first.Session)
	equal(u, "an OpenCode after a rewind", u.running(u.home.OpenCode.Binary), false)
	equal(u, "the rewound answer being there", strings.Contains(u.ok("transcript", first.Session), first.Text), false)

	u.write(before, "echo 'no room' >&2; exit 7")
	u.contains(u.send(first.Session, nil).ended("failed/crashed").Error.Message, "status 7", "no room")
	equal(u, "the state", ask[ocrun.Session](u, "show", first.Session).State, ocrun.StateError)
	shown("no room")
	equal(u, "the window's shell", shell(), firstShell)
	equal(u, "the panes", len(strings.Fields(tmux("list-panes", "-a", "-F", "#{pane_id}"))), 2)

	u.ok("close", first.Session)
	equal(u, "the windows after closing", tmux("list-windows", "-a"), "")
}

// headlessFatalPlugin ends the first OpenCode that is about to call the model.
const headlessFatalPlugin = `import fs from "fs"
const die = async () => {
  if (fs.existsSync(process.env.DIED)) return
  fs.writeFileSync(process.env.DIED, "")
  process.kill(process.pid, "SIGKILL")
}
export default {
  id: "fatal",
  server: async () => ({ "experimental.chat.messages.transform": die }),
  setup: async (ctx) => { await ctx.session.hook("context", die) },
}`

// On 2.x a run chooses its message's id, so there recovery has most to find out.
func TestHeadlessDeliversOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	plugin := u.outside("index.js", headlessFatalPlugin)
	u.setenv("DIED=" + plugin + ".died")
	u.must(u.home.Configure(map[string]any{"plugin": []string{"file://" + filepath.Dir(plugin)}}))
	prompt, script := model.Prompt(oc.Text("Only once."))
	// The check runs once the answer is in OpenCode's store, and before the turn has ended.
	u.ok("run", "-d", "--mode", "headless", "--check", "test -e checked || { touch checked; sleep 4712; }", prompt)
	u.eventually("the check runs", func() bool { return u.exists("checked") })
	equal(u, "OpenCode having died", u.exists(plugin+".died"), true)
	u.must(syscall.Kill(u.daemonPID(), syscall.SIGKILL))

	equal(u, "the answer", u.wait("last").ended("ok").Text, "Only once.")
	equal(u, "the model calls", len(script.Requests()), 1)
	equal(u, "the message's count", bytes.Count(script.Requests()[0].Raw, []byte(prompt)), 1)
	var said []string
	for _, m := range ask[ocrun.Transcript](u, "transcript", "last").Messages {
		if m.Info.Role == ocrun.RoleUser && !m.Parts[0].Synthetic {
			said = append(said, m.Text())
		}
	}
	equal(u, "what the user said, without the nudge", strings.Join(said, "|"), prompt)
}

func TestNoDaemon(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	u.ocrun("run", "--no-daemon", "-d", "Go.").refused("no-daemon", "detach")
	attended := *u
	attended.settings("mode = \"terminal\"\n")
	attended.ocrun("run", "--no-daemon", "Go.").refused("nobody is there")
	instances := func() int {
		entries, _ := os.ReadDir(u.layout.Instances()) // there may be none yet
		return len(entries)
	}

	// With the user's daemon running, and a turn that is killed.
	u.write("opencode.json", `{"agent": {"trusted": {"prompt": "Trusted words.", "mode": "primary"}}, "formatter": {"own": {"command": ["true"], "extensions": [".x"]}}}`)
	trust, err := u.client().Inspect(u.ctx, u.dir)
	u.must(err)
	_, err = u.client().Trust(u.ctx, u.dir, trust.Hash)
	u.must(err)
	prompt, script := model.Prompt(oc.Shell("touch started; sleep 4713"))
	killed := u.command("run", "--no-daemon", "--agent", "trusted", prompt).start()
	u.eventually("the command runs", func() bool { return u.exists("started") })
	u.contains(script.Requests()[0].System, "Trusted words.")
	equal(u, "the sessions that the user's daemon sees", len(ask[[]ocrun.Session](u, "ls")), 0)
	u.ok("gc")
	u.must(killed.Process.Kill())
	killed.wait()
	u.ok("daemon", "stop")
	u.eventually("all has ended with the killed run", func() bool { return len(processesOf(u.home)) == 0 })

	blocked := u.run(steps{oc.Shell("touch asked"), oc.Text("I could not.")}, "--no-daemon", "--policy", "ask").ended("blocked/approval")
	equal(u, "the denied command's file", u.exists("asked"), false)
	equal(u, "the processes left", len(processesOf(u.home)), 0)
	equal(u, "the instances left, with the killed run's", instances(), 0)
	equal(u, "the killed run's model calls", len(script.Requests()), 1)

	u.contains(u.ok("audit", "--json"), "touch asked", "touch started")
	u.contains(u.ok("transcript", "opencode://session/"+blocked.NativeID), "I could not.")
	equal(u, "the cost", *ask[ocrun.CostReport](u, "cost").TotalUSD, *blocked.CostUSD)
}
