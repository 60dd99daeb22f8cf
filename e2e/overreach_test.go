package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestToolsReachNoFurtherThanTheGateJudged(t *testing.T) {
	each(t, func(u *user) {
		hidden := filepath.Join(u.home.Dir, ".ssh", "overreach")
		u.write(hidden, "secret-hidden\n")
		u.write(".env", "A=1\nKEY=secret-env\nB=2\n")
		u.write("my notes", "secret-notes\n")
		u.write("sub/file", "")
		u.write("rc", "")
		outside := u.outside("file", "before")
		link, made := filepath.Join(filepath.Dir(outside), "link"), filepath.Join(filepath.Dir(outside), "made")
		pipe := filepath.Join(u.home.Dir, "pipe")
		u.must(os.Symlink(hidden, u.path("sub/AGENTS.md")))
		u.must(os.Symlink(u.path("rc"), link))
		u.must(syscall.Mkfifo(pipe, 0o600))
		defer os.Remove(pipe)
		u.write("arrange", fmt.Sprintf(`set -e
name=$(printf 'd%%.0s' $(seq 240)); deep=$name/$name/$name/$name/$name; deep=$deep/$deep
mkdir -p $deep; ln -s $deep a; mkdir -p a/$deep; ln -s $deep a/b; ln -s %[1]s a/b/hidden; ln -s %[2]s a/b/outside
mkdir $TMPDIR/d; touch $TMPDIR/d/file; ln -s %[1]s $TMPDIR/AGENTS.md; ln -s $TMPDIR/d temp
`, hidden, outside))
		back, err := filepath.Rel(made, u.path("new"))
		u.must(err)
		policy := u.outside("policy.toml", "[[rule]]\ncapability = \"file.read\"\npath = \"my notes\"\neffect = \"deny\"\n")
		flags := []string{"--approval-timeout=0", "--policy", policy}
		mention, sub := model.Prompt(oc.Text("Seen."))

		calls := steps{
			oc.Read("a/b/hidden"), oc.Write("a/b/outside", "after"), oc.Read("temp/file"), oc.Read("my\u00a0notes"),
			oc.Call("grep", map[string]any{"pattern": "^secret-", "path": pipe}),
			oc.Edit(".env", "A=1\nKEY=x\nB=2", ""), oc.Write(made+"/"+back, ""), oc.Delegate("general", mention+" @sub/file"),
		}
		first := u.run(append(append(steps{oc.Shell("sh arrange")}, calls...), oc.Shell("rm -rf a ddd*"), oc.Text("Done.")), flags...)
		equal(u, "the calls denied", len(first.Denied), len(calls)-min(1, u.major-1)) // 2.x attaches no mention
		second := u.run(steps{
			oc.Patch("*** Begin Patch\n*** Delete File: " + link + "\n*** End Patch"),
			oc.Patch("*** Begin Patch\n*** Update File: .env\n*** Move to: moved\n@@\n-A=1\n+A=2\n*** End Patch"), oc.Text("Done."),
		}, append(flags, "--model", oc.PatchModelID)...)
		equal(u, "the patches denied", len(second.Denied), 2)

		for _, request := range append(first.script.Requests(), sub.Requests()...) {
			equal(u, "the model has seen a secret", request.Contains("secret-hidden") || request.Contains("secret-env") || request.Contains("secret-notes"), false)
		}
		equal(u, "the file outside", u.read(outside), "before")
		equal(u, "what exists of the link, the directory and the moved file", fmt.Sprint(u.exists(link), u.exists(made), u.exists("moved")), "true false false")
	})
}

func TestAToolReachesNoOtherConversation(t *testing.T) {
	each(t, func(u *user) {
		other := u.run(steps{oc.Text("Mine.")}).ended("ok")
		if u.major > 1 {
			rename := func(id string) oc.Step {
				return oc.Call("execute", map[string]any{"code": "return await tools.opencode.session_rename({" + id + `title: "Renamed"})`})
			}
			done := u.run(steps{rename(`sessionID: "` + other.NativeID + `", `), rename(""), oc.Text("Done.")}).ended("ok")
			u.contains(strings.Join(done.results(), "\n"), "not one of your own", "Renamed")
			equal(u, "the calls denied", len(done.Denied), 1)
			return
		}
		task := func(id, prompt string) oc.Step {
			return oc.Call("task", map[string]any{"subagent_type": "general", "description": "Go on", "prompt": prompt, "task_id": id})
		}
		lead := u.run(steps{oc.Sub(oc.Text("First.")), oc.Text("Done.")}).ended("ok")
		again, _ := model.Prompt(oc.Text("Second."))
		var own string
		for _, message := range ask[ocrun.Transcript](u, "transcript", lead.Session).Messages {
			for _, part := range message.Parts {
				if part.State != nil {
					own = part.State.Subagent
				}
			}
		}
		done := u.send(lead.Session, steps{task(other.NativeID, "Planted."), task(own, again), oc.Text("Done.")}).ended("ok")
		u.contains(strings.Join(done.results(), "\n"), "not one of your own", "Second.")
		equal(u, "the other conversation has the prompt", strings.Contains(u.ok("transcript", other.Session), "Planted."), false)
	})
}

func TestTrustedProjectsKeepTheirOwnAgents(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	modelIn := func(files map[string]string) string {
		files["opencode.json"] = `{"formatter": false}`
		u.dir = u.repo(files)
		u.ok("trust", "--yes")
		return u.detail(u.run(steps{oc.Text("Done.")}).ended("ok").Session).Model
	}
	equal(u, "the agent's model", modelIn(map[string]string{".opencode/agent/build.md": "---\nmodel: " + oc.PatchModelID + "\n---\nBuild.\n"}), oc.PatchModelID)
	equal(u, "the model in a project with the same configuration", modelIn(map[string]string{}), oc.ModelID)
}
