//go:build long

package sandbox_test

import (
	"strings"
	"testing"

	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/ocruntest"
)

// TestOpenCodeCallsTheShim pins how each major invokes its shell, and runs it under Supervise.
func TestOpenCodeCallsTheShim(t *testing.T) {
	for _, oc := range ocruntest.Versions(t) {
		t.Run(oc.Version, func(t *testing.T) {
			workspace, shim, env := sandbox.ServedShim(t)
			model := ocruntest.NewModel()
			defer model.Close()
			home, err := ocruntest.NewHome(t.TempDir(), oc, model)
			check(t, err)
			check(t, home.Configure(map[string]any{"shell": shim}))
			home.Env = append(home.Env, env...)

			tool := map[int]string{1: "bash", 2: "shell"}[oc.Major]
			steps := []struct {
				step ocruntest.Step
				want string
			}{
				{ocruntest.Shell(`echo "$((6*7)) 'é' $PWD" >/dev/stderr`), "42 'é' " + workspace},
				{ocruntest.Shell(`sh -c 'echo x >$HOME/outside'`), "Permission denied"},
				{ocruntest.Shell("nohup sleep 600 & echo $! >pid; echo started"), "started"},
				{ocruntest.Shell("kill $(cat pid) && echo killed"), "killed"},
				{ocruntest.Call(tool, map[string]any{"command": "flock lock sleep 600", "description": "wait", "timeout": 1000}), "time"},
				{ocruntest.Shell("flock lock echo released"), "released"},
			}
			var script []ocruntest.Step
			for _, s := range steps {
				script = append(script, s.step)
			}
			prompt, conversation := model.Prompt(append(script, ocruntest.Text("done"))...)

			args := []string{"run", "--auto"}
			if oc.Major == 2 {
				args = append(args, "--standalone")
			}
			cmd := home.Command(t.Context(), workspace, "opencode", args...)
			cmd.Stdin = strings.NewReader(prompt)
			release, err := sandbox.Supervise(cmd)
			check(t, err)
			defer release()
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			requests := conversation.Requests()
			results := requests[len(requests)-1].ToolResults()
			if len(results) != len(steps) {
				t.Fatalf("the model was told %q", results)
			}
			for i, s := range steps {
				if !strings.Contains(results[i], s.want) {
					t.Errorf("call %d: the model was told %q, want %q", i, results[i], s.want)
				}
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
