package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// dieWithTheDaemon is a power cut: neither gets to notice the other's end.
func (c *command) dieWithTheDaemon() {
	daemon := c.u.daemonPID()
	c.u.must(c.Process.Signal(syscall.SIGSTOP))
	c.u.must(syscall.Kill(daemon, syscall.SIGKILL))
	c.u.must(c.Process.Kill())
	c.wait()
}

func TestAMessageDoesNotOutliveItsCallerThroughACrash(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	u.keyInProfile()
	id, first := u.detach(steps{oc.Stall("Hm")})
	u.must(first.Wait(u.ctx, 1))
	prompt, second := model.Prompt(oc.Text("Nobody is waiting for this."))
	send := u.command("send", id, prompt).start()
	u.eventually("the message is stored", func() bool { return len(u.detail(id).Messages) == 2 })
	send.dieWithTheDaemon()

	u.wait(id).ended("interrupted")
	equal(u, "the model calls", len(second.Requests()), 0)
	equal(u, "the message's status", u.detail(id).Messages[1].Status, ocrun.DeliveryWithdrawn)
}

func TestGCUndoesAWorktreeThatACrashCutShort(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	// OpenCode is asked for its version once the worktree is made.
	asked := u.outside("asked", "")
	u.setenv("OCRUN_OPENCODE=" + u.outside("opencode", "#!/bin/sh\necho yes > "+asked+"\nwhile [ -s "+asked+" ]; do sleep 0.05; done\n"))
	run := u.command("run", "-w", "Never sent.").start()
	u.eventually("the worktree is made", func() bool { return u.read(asked) != "" })
	run.dieWithTheDaemon()
	u.write(asked, "")
	u.contains(u.git("branch"), "ocrun/")

	equal(u, "what gc has kept", len(ask[ocrun.Collected](u, "gc").Kept), 0)
	equal(u, "the branches", u.git("branch", "--list", "ocrun/*"), "")
	for _, dir := range []string{u.layout.Worktree(""), u.layout.Private("")} {
		left, err := os.ReadDir(dir)
		u.must(err)
		equal(u, "what is left in "+dir, len(left), 0)
	}
}
