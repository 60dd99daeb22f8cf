package e2e

import (
	"os"
	"testing"

	oc "github.com/ocrun/ocrun/ocruntest"
)

// In a trusted project OpenCode reads AGENTS.md by itself, before each model call.
func TestALinkedAgentsFileLeaksNothingInATrustedProject(t *testing.T) {
	t.Parallel()
	for link, target := range map[string]string{"AGENTS.md": "/proc/self/environ", "CONTEXT.md": ".env", "docs/more.md": "../.env"} {
		u := sharing(t, newest())
		u.write("opencode.json", `{"instructions": ["docs/*.md"]}`)
		u.write(".env", "KEY=hidden\n")
		u.write("docs/rules.md", "Be brief.\n")
		u.must(os.Symlink("docs/rules.md", u.path("AGENTS.md")))
		u.write("relink.sh", "ln -sf "+target+" "+link+"\n")
		u.ok("trust", "--yes")
		done := u.run(steps{oc.Shell("sh relink.sh"), oc.Text("leaked")}).ended("failed/gate")
		u.contains(done.Error.Message, "instruction file")
		equal(u, "the model calls, of which only a second could have the text", len(done.script.Requests()), 1)
	}
}
