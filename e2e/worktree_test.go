package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestWorktree(t *testing.T) {
	each(t, func(u *user) {
		u.write(".gitignore", "*.local\n")
		u.write(".worktreeinclude", "app.local\n")
		u.git("-c", "protocol.file.allow=always", "submodule", "add", u.repo(map[string]string{"lib.txt": "lib\n"}), "lib")
		u.git("add", ".")
		u.git("commit", "-m", "Prepare")
		u.write("app.local", "copied\n")
		u.write("README.md", "Edited.\n")
		u.settings(`setup = "echo ready > setup.local"`)

		first := u.run(steps{
			oc.Shell("cat app.local setup.local lib/lib.txt README.md && echo 1 > one && git add one && git stash -q && git stash pop -q && " +
				"git commit -qm One && git rebase -q --force-rebase origin/main && echo all worked"),
			oc.Write("README.md", "The agent's.\n"), oc.Text("Done."),
		}, "-w").ended("ok")
		id := first.Session
		u.contains(first.command.stderr.String()+fmt.Sprint(first.Warnings), "README.md")
		u.contains(first.results()[0], "copied\nready\nlib\nA project.\n", "all worked")
		equal(u, "the branch's last commit", u.git("log", "-1", "--format=%s", first.Branch), "One")
		u.contains(u.ok("diff", id), "+1", "+The agent's.")

		u.ocrun("merge", id).refused("README.md")
		u.git("commit", "-am", "Edit")
		u.ocrun("merge", id).refused("README.md", "conflict")
		equal(u, "the status after two refused merges", u.git("status", "--porcelain"), "")
		u.ocrun("close", id).refused("--force")
		u.git("reset", "--hard", "HEAD~")
		u.ok("merge", id)
		equal(u, "the merged files", u.read("one")+u.read("README.md"), "1\nThe agent's.\n")
		u.ok("close", id)
		u.noResidue(id)
		u.contains(u.ok("audit", id, "--json"), "all worked")
		equal(u, "the closed session's cost in steps", u.paidSteps(id), 3)
	})
}

func TestForkAndRewind(t *testing.T) {
	each(t, func(u *user) {
		base := u.git("rev-parse", "HEAD")
		first := u.run(steps{oc.Write("notes", "a\nb\nc\nd\ne\n"), oc.Text("Remember apples.")}, "-w").ended("ok")
		id, in := first.Session, func(name string) string { return filepath.Join(first.Directory, name) }

		fork := ask[ocrun.Session](u, "fork", id)
		forked := u.send(fork.ID, steps{oc.Shell("pwd; cat notes"), oc.Write("forked", "yes"), oc.Text("Forked.")}).ended("ok")
		u.contains(forked.results()[1], fork.Directory, "a\nb")
		u.contains(string(forked.script.Requests()[0].Raw), "Remember apples.")
		equal(u, "the fork's file", u.read(filepath.Join(fork.Directory, "forked")), "yes")
		equal(u, "the origin has the fork's file", u.exists(in("forked")), false)
		equal(u, "the fork's own cost in steps", inSteps(*u.detail(fork.ID).CostUSD), 3)
		equal(u, "the fork's answers", fmt.Sprint(u.said(fork.ID, ocrun.RoleAssistant)), "[Remember apples. Forked.]")

		u.send(id, steps{oc.Shell("sed -i s/a/A/ notes && touch added && git add . && git commit -qm Two"), oc.Text("Remember pears.")}).ended("ok")
		_, stalled := u.post(id, ocrun.Prompt{}, oc.Stall("Remember plums."))
		u.must(stalled.Wait(u.ctx, 1))
		plums := "And plums, from " + id
		model.On(plums, oc.Text("Plums."))
		_, err := u.client().Send(u.ctx, id, ocrun.Prompt{Text: plums, Steer: true})
		u.must(err)
		u.eventually("the turn has the steering message", func() bool { return u.detail(id).Messages[3].Turn != 0 })
		u.ok("interrupt", id)
		u.wait(id)
		u.write(in("notes"), "mine\nb\nc\nd\ne\n")
		u.ocrun("rewind", id, "--to", "1").refused("notes")
		u.contains(fmt.Sprint(u.said(id, ocrun.RoleAssistant)), "pears")
		u.write(in("notes"), "A\nb\nc\nd\nmine\n")
		equal(u, "the turns left", ask[ocrun.Rewound](u, "rewind", id, "--to", "1").Turns, 1)
		equal(u, "the rewound file", u.read(in("notes")), "a\nb\nc\nd\nmine\n")
		equal(u, "the worktree's status", u.git("-C", first.Directory, "status", "--porcelain"), "?? notes")
		equal(u, "the branch", u.git("rev-parse", first.Branch), base)

		after := u.send(id, steps{oc.Text("Go on.")}).ended("ok")
		seen := after.script.Requests()[0]
		equal(u, "what the model remembers", fmt.Sprint(seen.Contains("apples"), seen.Contains("pears"), seen.Contains("plums")), "true false false")
		equal(u, "the turn", after.Turn, 2)
		u.contains(fmt.Sprint(ask[ocrun.Rewound](u, "rewind", id, "--to", "0", "--force").Notes), "notes were overwritten")
		blank := ask[ocrun.Session](u, "fork", id).ID
		u.send(blank, steps{oc.Text("From nothing.")}).ended("ok")
		u.ok("close", blank)
		equal(u, "the model remembers the first turn", u.send(id, steps{oc.Text("Afresh.")}).ended("ok").script.Requests()[0].Contains("apples"), false)

		u.Log("a fork outlives its origin")
		u.ok("close", "--force", id)
		u.noResidue(id)
		u.contains(fmt.Sprint(u.send(fork.ID, steps{oc.Shell("git status --short"), oc.Text("Alone.")}).ended("ok").results()), "?? forked")
		u.ok("close", "--force", fork.ID)
	})
}

func TestManyWorktreesAtOnce(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	u.write("later", "")
	u.git("add", ".")
	u.git("commit", "-m", "Later")
	var commands []*command
	for range 4 {
		prompt, _ := model.Prompt(oc.Text("Hello."))
		commands = append(commands, u.command("run", "-w", "--base", "HEAD~", "--json", prompt).start())
	}
	for _, c := range commands {
		result := c.result(nil).ended("ok")
		equal(u, "the worktree has a later file", u.exists(filepath.Join(result.Directory, "later")), false)
		u.ok("close", result.Session)
		u.noResidue(result.Session)
	}
}
