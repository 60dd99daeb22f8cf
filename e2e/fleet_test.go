package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestFleetNeedsJoining(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	u.ocrun("run", "--fleet", "hello").refused("fleet join")
	u.ocrun("run", "--label", "gpu", "hello").refused("--fleet")
	u.ocrun("fleet", "join", "ocrun1-cut-short").refused("not a whole invitation")
	u.ocrun("fleet", "invite", "someone").refused("fleet serve")
}

// The steps share a hub and a node, since each costs seconds.
func TestFleet(t *testing.T) {
	t.Parallel()
	team, builder := newFleetTeam(t), fleetMachine(t, newest())
	floor := builder.outside("floor.toml", "[[rule]]\ncapability = 'shell.exec'\ncommand = 'touch forbidden'\neffect = 'deny'\nreason = 'Not on this node.'\n")
	builder.setenv("WHOSE=builder")
	builder.settings(fmt.Sprintf("policy = %q\n[sandbox]\nenabled = false\n[daemon]\nidle_exit = '1s'\n", floor))
	invitation := team.join(builder, "builder", "", "--capacity", "2", "--label", "linux")
	team.setenv("WHOSE=laptop", "ONLY_ON_LAPTOP=yes")

	for _, step := range []struct {
		name string
		run  func(team *fleetTeam, builder *user)
	}{
		{"a job's life", fleetJobLife},
		{"the node's walls", fleetWalls},
		{"approvals", fleetApprovals},
		{"MCP", fleetOverMCP},
		{"large prompts and answers", fleetLargeMessages},
		{"a queued job", fleetQueuedJob},
		{"refusals", fleetRefusals},
		{"OpenCode 1.x", fleetOldestMajor},
	} {
		t.Run(step.name, func(t *testing.T) {
			within, person, machine := *team, *team.user, *builder
			within.user, person.T, machine.T = &person, t, t
			step.run(&within, &machine)
		})
	}

	fleetMachine(t, newest()).ocrun("fleet", "join", invitation).refused("another machine")
	builder.ocrun("fleet", "leave").refused("--force")
	team.ok("fleet", "revoke", "builder")
	equal(team.user, "a revoked node", team.node("builder").Liveness, ocrun.LivenessOffline)
	builder.eventually("the node knows", func() bool {
		_, err := builder.client().Nodes(builder.ctx)
		return errors.Is(err, ocrun.ErrForbidden)
	})
	lost := team.sessions()[slices.IndexFunc(team.sessions(), func(s ocrun.Session) bool { return s.Node == "builder" })]
	equal(team.user, "its session", lost.Liveness, ocrun.LivenessUnknown)
	team.ocrun("wait", lost.ID).refused("left the fleet")
	team.ok("close", "--force", lost.ID)
	team.ocrun("show", lost.ID).refused("closed")
	builder.ok("fleet", "leave", "--force")
	builder.ocrun("fleet", "join", invitation).refused("refuses the credential")

	known := ask[ocrun.CostReport](team.user, "cost")
	equal(team.user, "the nodes that are missed: the stopped one, and not the revoked", len(known.Missing), 1)
	team.killHub()
	team.eventually("the hub is missed", func() bool { _, err := team.client().Nodes(team.ctx); return err != nil })
	partial := team.ocrun("cost", "--json")
	equal(team.user, "the cost as last seen", *decode[ocrun.CostReport](partial).TotalUSD, *known.TotalUSD)
	team.contains(partial.stderr.String(), "missing or out of date", "cannot reach the fleet's hub")
}

func fleetJobLife(team *fleetTeam, builder *user) {
	u := team.user
	u.write("lib/AGENTS.md", "Always rhyme.\n")
	u.git("add", ".")
	u.git("commit", "-m", "Add a library")
	u.ocrun("run", "--fleet", "hello").refused("push it first")
	u.git("push", "origin", "HEAD")
	u.dir = u.path("lib")
	u.settings("[profile.poet]\npersona = 'You are a poet.'\nsetup = 'echo ready > set-up'\n")

	first := u.run(steps{oc.Shell(`echo "$WHOSE/$ONLY_ON_LAPTOP/"; cat set-up; rm set-up`), oc.Write("poem.txt", "one\n"), oc.Text("Done.")},
		"--fleet", "--label", "linux", "--profile", "poet", "--check", "test -f poem.txt").ended("ok")
	id := first.Session
	equal(u, "the answer", first.Text, "Done.")
	equal(u, "the branch", first.Branch, "ocrun/"+id)
	u.contains(first.results()[0], "builder//", "ready")
	u.contains(first.script.Requests()[0].System, "Always rhyme.", "You are a poet.")
	u.contains(first.Directory, builder.layout.Data)

	second := u.send("last", steps{oc.Shell(`echo "$WHOSE/$ONLY_ON_LAPTOP/"`), oc.Text("Again.")}).ended("ok")
	equal(u, "the second turn's conversation", second.NativeID, first.NativeID)
	u.contains(second.results()[len(second.results())-1], "builder//")

	equal(u, "sessions without --fleet", len(ask[[]ocrun.Session](u, "ls")), 0)
	listed := team.sessions()[0]
	equal(u, "the listing", fmt.Sprint(listed.ID, listed.Node, listed.State, listed.Liveness, listed.Turns), fmt.Sprint(id, "builder", ocrun.StateIdle, ocrun.LivenessOnline, 2))
	equal(u, "the detail", ask[ocrun.Detail](u, "show", id[:5]).Result.Text, "Again.")
	equal(u, "wait", u.wait(id).Text, "Again.")
	u.contains(u.ok("events", id, "--json"), `"turn.ended"`)
	u.contains(u.ok("transcript", id), "Done.", "Again.")
	u.contains(u.ok("audit", id), "poem.txt")
	cost := ask[ocrun.CostReport](u, "cost")
	equal(u, "the cost in steps, and what it lacks", fmt.Sprint(inSteps(*cost.TotalUSD), cost.Missing), "5 []")
	u.contains(fleetConsole(u, "sessions/"+id), "Again.", "@ builder")
	u.ocrun("fork", id).refused("own node")

	u.contains(u.ok("diff", id), "+one")
	equal(u, "the branch after diff", u.git("show", first.Branch+":lib/poem.txt"), "one")
	u.ocrun("close", id).refused("merge")
	u.ok("merge", id)
	equal(u, "the merged file", u.read("poem.txt"), "one\n")
	u.send(id, steps{oc.Shell("echo two > poem.txt"), oc.Text("Better.")}).ended("ok")
	u.ok("merge", id)
	equal(u, "the file after a second merge", u.read("poem.txt"), "two\n")
	u.git("push", "origin", "HEAD")

	u.ok("close", id)
	equal(u, "sessions after close", len(team.sessions()), 0)
	equal(u, "branches after close", u.git("branch", "--list", "ocrun/*"), "")
	equal(u, "the node's worktree exists", builder.exists(builder.layout.Worktree(id)), false)
	u.ocrun("show", "last").refused("no session")
}

func fleetWalls(team *fleetTeam, builder *user) {
	u, outside := team.user, builder.outside("precious", "kept")
	loose := u.outside("loose.toml", "default = 'allow'\n[[rule]]\ncapability = 'shell.exec'\ncommand = 'touch unwanted'\neffect = 'deny'\nreason = 'Not in this job.'\n")
	turn := u.run(steps{oc.Shell("touch forbidden"), oc.Shell("touch unwanted"), oc.Write("check.sh", fmt.Sprintf("echo lost > %q; touch checked\n", outside)), oc.Text("Done.")},
		"--fleet", "--policy", loose, "--check", "sh check.sh && touch unwanted").ended("ok")
	u.contains(turn.results()[0], "Not on this node.")
	u.contains(turn.results()[1], "Not in this job.")
	equal(u, "the check ran", builder.exists(filepath.Join(turn.Directory, "checked")), true)
	equal(u, "a file outside the worktree, on a node whose own sandbox is off", builder.read(outside), "kept")

	u.settings("[profile.sly]\nsetup = 'touch forbidden'\n")
	for name, option := range map[string]string{"check": "--check=true && touch forbidden", "setup": "--profile=sly"} {
		u.contains(u.run(nil, "--fleet", "--policy", loose, option).ended("failed/infra").Error.Message, "the job's "+name, "Not on this node.")
	}

	file := environ.Get(builder.env, "OCRUN_CONFIG")
	usual := builder.read(file)
	builder.write(file, "check = 'false'\n"+usual)
	u.run(steps{oc.Text("Unchecked.")}, "--fleet", "--check=").ended("ok")
	builder.write(file, usual)

	private := builder.run(steps{oc.Text("Private.")}).ended("ok")
	u.ocrun("show", private.Session).refused("no session")
	if slices.ContainsFunc(team.sessions(), func(s ocrun.Session) bool { return s.ID == private.Session }) {
		u.Error("the fleet lists a session of the node's own user")
	}
}

func fleetApprovals(team *fleetTeam, _ *user) {
	u := team.user
	id, script := u.detach(steps{oc.Shell("touch approved"), oc.Shell("touch forbidden"), oc.Shell("git add . && git commit -m Approved && ocrun declare done --propose merge"), oc.Text("Done.")},
		"--fleet", "--policy", u.outside("ask.toml", "[[rule]]\ncapability = 'shell.exec'\ncommand = 'touch'\neffect = 'ask'\n"))
	u.event(id, ocrun.EventRequestOpened)
	requests := ask[[]ocrun.Request](u, "approvals")
	if len(requests) != 1 || requests[0].Session != id {
		u.Fatalf("the requests are %+v", requests)
	}
	_, err := u.client().Reply(u.ctx, requests[0].ID[:6], ocrun.Reply{Action: ocrun.ActionApprove, ForSession: true, By: "cli"})
	u.must(err)
	turn := u.wait(id).ended("ok")
	turn.script = script
	u.contains(turn.results()[1], "Not on this node.")
	u.contains(u.ok("audit", id, "--json"), "person:cli@laptop")

	u.ok("approve", id)
	equal(u, "the proposed merge reached the submitter", u.exists("approved"), true)
	equal(u, "the requests left", len(ask[[]ocrun.Request](u, "approvals")), 0)
	u.git("push", "origin", "HEAD")
}

func fleetOverMCP(team *fleetTeam, _ *user) {
	c := mcpConnect(team.user, "--fleet")
	id := c.create(mcpArgs{"policy": "review"}, oc.Write("unwanted.txt", "hello\n"), oc.Text("Reviewed.")).SessionID
	team.contains(mcpAnswers(c.wait(mcpArgs{}, id)), "Reviewed.")
	equal(team.user, "the calls that the review policy denied", len(team.wait(id).Denied), 1)
}

func fleetLargeMessages(team *fleetTeam, _ *user) {
	u := team.user
	answer := strings.Repeat("A long answer.\n", 80_000) + "The end."
	prompt, script := model.Prompt(oc.Shell("seq 300000 > numbers"), oc.Text(answer))
	prompt += strings.Repeat("\nA long question.", 80_000)
	result, err := u.client().Run(u.ctx, ocrun.Job{Prompt: ocrun.Prompt{Text: prompt}, Fleet: true}, nil)
	u.must(err)
	equal(u, "the answer", result.Text, answer)
	if !slices.ContainsFunc(script.Requests()[0].Messages, func(m oc.Message) bool { return strings.Contains(m.Text, prompt) }) {
		u.Error("the model did not get the whole prompt")
	}
	u.contains(u.ok("diff", result.Session), "+1\n", "+300000\n")
}

func fleetQueuedJob(team *fleetTeam, builder *user) {
	u := team.user
	builder.ok("fleet", "drain")
	equal(u, "draining", team.node("builder").Draining, true)
	prompt, first := model.Prompt(oc.Text("First."))
	id := strings.TrimSpace(u.ok("run", "--fleet", "-d", "--key", "nightly", prompt))
	equal(u, "a repeat", strings.TrimSpace(u.ok("run", "--fleet", "-d", "--key", "nightly", prompt)), id)
	u.ocrun("run", "--fleet", "-d", "--key", "nightly", "something else").refused("new key")
	equal(u, "its state", ask[ocrun.Detail](u, "show", id).State, ocrun.StateQueued)
	prompt, _ = model.Prompt(oc.Text("Second."))
	u.ok("send", "-d", id, prompt)

	var withdrawn []*oc.Script
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGKILL} {
		prompt, script := model.Prompt(oc.Text("Never."))
		withdrawn = append(withdrawn, script)
		before := len(team.sessions())
		run := u.command("run", "--fleet", "--json", prompt).start()
		team.slowly("the job is listed", func() bool { return len(team.sessions()) > before })
		job := team.sessions()[0].ID
		u.must(run.Process.Signal(signal))
		run.wait()
		u.wait(job).ended("interrupted")
		u.ocrun("send", job, "hello").refused("never started")
	}

	equal(u, "model calls while the node drains", len(first.Requests()), 0)
	builder.ok("fleet", "drain", "--undo")
	equal(u, "the last answer", u.wait(id).ended("ok").Text, "Second.")
	equal(u, "the first message's model calls", len(first.Requests()), 1)

	// This one is behind the withdrawn jobs in the queue.
	prompt, script := model.Prompt(oc.Stall("Thinking"))
	run := u.command("run", "--fleet", "--json", prompt).start()
	u.must(script.Wait(u.ctx, 1))
	u.must(run.Process.Signal(os.Interrupt))
	run.result(script).ended("interrupted")
	equal(u, "the withdrawn jobs' model calls", len(withdrawn[0].Requests())+len(withdrawn[1].Requests()), 0)
}

func fleetRefusals(team *fleetTeam, builder *user) {
	u := team.user
	u.ocrun("run", "--fleet", "--label", "no spaces", "hello").refused("cannot be a label")
	u.ocrun("run", "--fleet", "--account", "work", "hello").refused("--account")
	unlikely := u.ocrun("run", "--fleet", "-d", "--label", "gpu", "hello")
	u.contains(unlikely.stderr.String(), "no node has the labels gpu")
	u.ok("close", "--force", strings.TrimSpace(unlikely.stdout.String()))

	u.contains(u.run(nil, "--fleet", "--model", "nobody/nothing").ended("failed/auth").Error.Message, "the node builder")

	u.dir = u.repo(map[string]string{"README.md": "Another.\n"})
	u.git("remote", "add", "origin", u.dir)
	u.contains(u.run(nil, "--fleet").ended("failed/infra").Error.Message, "remotes")
	settings := environ.Get(builder.env, "OCRUN_CONFIG")
	before := builder.read(settings)
	defer builder.write(settings, before)
	allowing := before + fmt.Sprintf("[fleet]\nremotes = [%q]\n", filepath.Dir(u.dir)+"/*")
	builder.write(settings, allowing+"fetch_timeout = '1ms'\n")
	u.contains(u.run(nil, "--fleet").ended("failed/infra").Error.Message, "fetch_timeout")
	builder.write(settings, allowing)
	u.run(steps{oc.Text("Allowed.")}, "--fleet").ended("ok")

	u.must(os.Mkdir(u.path(".ocrun"), 0o755))
	u.must(os.Symlink(builder.outside("theirs.toml", "default = 'deny'\n"), u.path(".ocrun/policy.toml")))
	u.git("add", ".")
	u.git("commit", "-m", "Link to a policy elsewhere")
	u.contains(u.run(nil, "--fleet").ended("failed/infra").Error.Message, "the repository's policy")

	u.write(".gitmodules", fmt.Sprintf("[submodule \"lib\"]\npath = lib\nurl = %s\n", u.path("not/listed")))
	u.git("add", ".gitmodules")
	u.git("update-index", "--add", "--cacheinfo", "160000,"+u.git("rev-parse", "HEAD")+",lib")
	u.git("commit", "-m", "Add a submodule")
	u.contains(u.run(nil, "--fleet").ended("failed/infra").Error.Message, `the submodule "lib"`, "remotes")
}

func fleetOldestMajor(team *fleetTeam, _ *user) {
	old := fleetMachine(team.T, oldest())
	team.join(old, "old", "", "--capacity", "1")
	turn := team.run(steps{oc.Write("old.txt", "hello\n"), oc.Text("Done.")}, "--fleet", "--label", "old").ended("ok")
	team.contains(turn.Directory, old.layout.Data)
	team.contains(team.ok("diff", turn.Session), "+hello")
}
