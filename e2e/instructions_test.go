package e2e

import (
	"os"
	"testing"

	oc "github.com/ocrun/ocrun/ocruntest"
)

// In a trusted project OpenCode reads AGENTS.md by itself, before each model call.
func TestALinkedAgentsFileLeaksNothingInATrustedProject(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	u.write("opencode.json", `{"formatter": false}`)
	u.write("docs/rules.md", "Be brief.\n")
	u.must(os.Symlink("docs/rules.md", u.path("AGENTS.md")))
	u.ok("trust", "--yes")
	done := u.run(steps{oc.Shell("ln -sf /proc/self/environ AGENTS.md"), oc.Text("leaked")}).ended("failed/gate")
	u.contains(done.Error.Message, "instruction file", "/proc")
}
