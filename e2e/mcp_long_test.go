//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	oc "github.com/ocrun/ocrun/ocruntest"
)

// The user's own OpenCode supervises, set up as the manual says. It is 1.x, since
// 2.x would reach the tools only through code.
func TestMCPOpenCodeSupervisesThreeAgents(t *testing.T) {
	t.Parallel()
	u := alone(t, oldest())
	opencode := func(args ...string) {
		if output, err := u.home.Command(u.ctx, u.dir, u.home.OpenCode.Binary, args...).CombinedOutput(); err != nil {
			u.Fatalf("opencode %v: %v\n%s", args, err, output)
		}
	}
	opencode("mcp", "add", "ocrun", "--", binary, "mcp")
	s := mcpScript("ocrun_")
	one, child := s.create(mcpArgs{"worktree": false}, oc.Text("One."))
	two, _ := s.create(mcpArgs{"worktree": false}, oc.Text("Two."))
	three, _ := s.create(mcpArgs{"worktree": false}, oc.Text("Three."))
	prompt, seen := model.Prompt(oc.Parallel(one, two, three), s.wait(), oc.Text("All done."))
	opencode("run", prompt)
	results := mcpLastResults(seen)
	if answers := mcpAnswers(mcpReplies(results)[3]); answers != "ok:One. ok:Two. ok:Three." {
		u.Fatalf("the answers are %q: %q", answers, results)
	}
	// The children load the same configuration, and must not get the user's authority from it.
	tools := fmt.Sprint(child.Requests()[0].Tools)
	if u.contains(tools, "bash"); strings.Contains(tools, "orchestration") {
		u.Errorf("a child is offered %s", tools)
	}
}
