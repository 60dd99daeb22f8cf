package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
)

func TestGCUndoesAWorktreeThatACrashCutShort(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	// OpenCode is asked for its version once the worktree is made.
	asked := u.outside("asked", "")
	u.setenv("OCRUN_OPENCODE=" + u.outside("opencode", "#!/bin/sh\necho yes > "+asked+"\nwhile [ -s "+asked+" ]; do sleep 0.05; done\n"))
	run := u.command("run", "-w", "Never sent.").start()
	u.eventually("the worktree is made", func() bool { return u.read(asked) != "" })
	daemon := ask[ocrun.Status](u, "daemon", "status").PID
	u.must(run.Process.Signal(syscall.SIGSTOP)) // or it would try again
	u.must(syscall.Kill(daemon, syscall.SIGKILL))
	u.must(run.Process.Kill())
	run.wait()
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
