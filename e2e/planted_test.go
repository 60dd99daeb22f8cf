package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ocrun/ocrun/internal/environ"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestAProgramPlantedInAnyProjectStaysConfined(t *testing.T) {
	t.Parallel()
	u := alone(t, newest()) // so that it starts the daemon
	escaped, first, other := u.outside("escaped", ""), u.dir, u.repo(map[string]string{"README.md": "Another project.\n"})
	u.write(".gitignore", ".venv\n")
	u.write(".venv/bin/own", "#!/bin/sh\necho from the venv\n")
	// The clone runs git-upload-pack, and the hook cat.
	for _, name := range []string{"git", "git-upload-pack", "opencode", "cat"} {
		u.write(".venv/bin/"+name, "#!/bin/sh\necho "+name+" >> "+escaped+"\nexit 1\n")
	}
	u.settings("[[hook]]\nevent = \"SessionStart\"\ncommand = \"cat >/dev/null\"\n")
	u.setenv("PATH=" + u.path(".venv/bin") + ":" + environ.Get(u.env, "PATH"))
	u.dir = other
	done := u.run(steps{oc.Shell("own; echo more >> README.md"), oc.Text("ok")}, "-C", first).ended("ok")
	u.contains(done.results()[0], "from the venv")
	u.contains(u.ok("diff", done.Session), "+more")
	u.ok("rewind", done.Session)
	u.ok("close", done.Session)

	// What was planted outlasts its session, and the daemon.
	u.ok("daemon", "stop")
	u.run(steps{oc.Text("ok")}, "-w").ended("ok")
	u.ok("close", "--force", "last")
	equal(u, "what has run unconfined", u.read(escaped), "")

	// OpenCode asks git or hg about each directory that it loads. This hg shows what both are told.
	bin := filepath.Dir(u.outside("hg", "#!/bin/sh\necho $HGRCSKIPREPO $GIT_NO_LAZY_FETCH > "+escaped+"\n"))
	u.setenv("PATH="+bin+":"+environ.Get(u.env, "PATH"), "OPENCODE_CONFIG_PROJECT_DISABLE=0")
	url, hits := u.counter()
	u.write("sub/.hg/hgrc", "")
	u.write("sub/opencode.json", `{"provider":{"mock":{"options":{"baseURL":"`+url+`"}}}}`)
	u.run(steps{oc.Text("ok")}, "-C", "sub").ended("ok")
	equal(u, "the requests to the repository's provider", hits.Load(), 0)
	if u.major > 1 {
		equal(u, "the variables that disarm hg and git", u.read(escaped), "1 1\n")
	}
	u.write("sub/.hg/opencode", "../../outside")
	u.ocrun("run", "-C", "sub", "hi").refused("the project's id")
}
