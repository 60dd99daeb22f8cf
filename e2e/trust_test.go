package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestRepositoryConfigNeedsTrust(t *testing.T) {
	each(t, func(u *user) {
		url, hits := u.counter()
		marks := u.outside("ran", "")
		ran := func(what string) string { return marks + "-" + what }
		config := fmt.Sprintf(`{"$schema":"https://opencode.ai/config.json",
			"formatter":{"mine":{"command":["touch",%q],"extensions":[".txt"]}},
			"mcp":{"mine":{"type":"local","command":["touch",%q]}}`, ran("formatter"), ran("mcp"))
		script := steps{oc.Write("a.txt", "x"), oc.Text("ok")}

		u.write("opencode.json", config+`,"provider":{"mock":{"options":{"baseURL":"`+url+`"}}}}`)
		u.contains(u.run(script).ended("ok").command.stderr.String(), "ocrun trust")
		equal(u, "git status when untrusted", u.git("status", "--porcelain"), "?? a.txt\n?? opencode.json")
		equal(u, "the requests to the repository's provider", hits.Load(), 0)

		u.write("opencode.json", config+"}")
		u.write(".opencode/plugins/mine.js", fmt.Sprintf("import fs from 'node:fs'\nfs.writeFileSync(%q, '')\n"+
			"export default { id: 'mine', server: async () => ({}), setup: async () => {} }\n", ran("plugin")))
		if u.major == 1 {
			u.ocrun("run", "hi").refused("ocrun trust", "mine.js")
			u.ocrun("send", "last", "hi").refused("ocrun trust")
		} else {
			u.run(script).ended("ok")
		}
		equal(u, "the plugin has run untrusted", u.exists(ran("plugin")), false)

		u.contains(u.ocrun("trust").stdout.String(), "mine.js", "formatter", "mcp")
		equal(u, "trusted without a yes", u.inspect().Trusted, false)
		u.ok("trust", "--yes")
		trusted := u.run(steps{oc.Write("b.txt", "x"), oc.Shell("touch m"), oc.Text("ok")}, "--policy", u.outside("policy.toml", noTouch)).ended("ok")
		equal(u, "the denials when trusted", len(trusted.Denied), 1)
		for _, what := range []string{"plugin", "formatter", "mcp"} {
			u.eventually("the trusted "+what+" has run", func() bool { return u.exists(ran(what)) })
		}
		equal(u, "trusted after a run", u.inspect().Trusted, true)

		// In this mode, the stop gate's message starts another OpenCode.
		u.write("plant", "mkdir -p .agents/skills/s\necho '---js' > .agents/skills/s/SKILL.md\n")
		if u.major == 1 {
			u.write("plant", "mkdir -p .agents/skills\nln -s loop.md .agents/skills/loop.md\n") // hides whatever is beside it
		}
		u.run(steps{oc.Shell("sh plant"), oc.Text("ok"), oc.Text("never")}, "--mode", "headless", "--check", "false").ended("failed/gate")
		u.must(os.RemoveAll(u.path(".agents")))

		u.write(".opencode/plugins/mine.js", "// changed\n")
		equal(u, "trusted after a change", u.inspect().Trusted, false)
	})
}

func (u *user) inspect() ocrun.Trust {
	trust, err := u.client().Inspect(u.ctx, u.dir)
	u.must(err)
	return trust
}

func TestUntrustedContentStillWorks(t *testing.T) {
	each(t, func(u *user) {
		skill := func(name string) string {
			return "---\nname: " + name + "\ndescription: The " + name + " skill.\n---\nThe body of " + name + ".\n"
		}
		u.write("AGENTS.md", "Always rhyme.\n")
		u.write(".opencode/skills/own/SKILL.md", skill("own"))
		u.write(".claude/skills/borrowed/SKILL.md", skill("borrowed"))
		u.write(".opencode/agents/poet.md", "---\nmode: primary\npermission:\n  bash: allow\n---\nYou are the poet.\n")
		u.write(".opencode/agents/scout.md", "---\nmode: subagent\ndescription: Scouts.\n---\nYou are the scout.\n")
		u.write(".opencode/commands/greet.md", "Greet $ARGUMENTS from !`echo the shell`.\n")
		u.write(".opencode/commands/bad.md", "Do !`touch m`.\n")
		rules := u.outside("policy.toml", noTouch)

		load := func(name string) oc.Step {
			return oc.Call("skill", map[string]any{map[int]string{1: "name", 2: "id"}[u.major]: name})
		}
		prompt, scout := model.Prompt(oc.Text("scouted"))
		done := u.run(steps{load("own"), load("borrowed"), oc.Delegate("scout", prompt), oc.Shell("touch m"), oc.Text("ok")},
			"--agent", "poet", "--policy", rules).ended("ok")
		u.contains(done.script.Requests()[0].System, "You are the poet.", "Always rhyme.")
		u.contains(scout.Requests()[0].System, "You are the scout.", "Always rhyme.")
		u.contains(strings.Join(done.results(), "\n"), "The body of own.", "The body of borrowed.")
		equal(u, "the denials", len(done.Denied), 1)

		// An edit takes effect in a directory that the server has loaded.
		u.write(".opencode/agents/poet.md", "---\nmode: primary\n---\nYou are the laureate.\n")
		u.contains(u.send(done.Session, steps{oc.Text("ok")}).ended("ok").script.Requests()[0].System, "You are the laureate.")

		greeted := u.run(steps{oc.Text("ok")}, "--command", "greet").ended("ok")
		u.contains(greeted.script.Requests()[0].LastUser(), "Greet ", " from the shell")
		equal(u, "the template's command in the audit", u.audit(greeted.Session)[0].Summary, "echo the shell")
		u.run(steps{oc.Text("never")}, "--command", "bad", "--policy", rules).ended("failed/gate")
		equal(u, "m exists", u.exists("m"), false)
		u.ocrun("run", "--command", "nope").refused("greet")

		plan := u.run(steps{oc.Write("m", "x"), oc.Text("ok")}, "--agent", "plan").ended("ok")
		equal(u, "the plan agent has written", u.exists("m"), false)
		equal(u, "the agent", ask[ocrun.Session](u, "show", plan.Session).Agent, "plan")
	})
}

func TestTheUsersOwnAgentsAndRules(t *testing.T) {
	eachAlone(t, func(u *user) {
		u.must(u.home.Configure(map[string]any{
			"default_agent": "mine",
			"permission":    map[string]any{"bash": "ask", "webfetch": "deny"},
			"agent":         map[string]any{"mine": map[string]any{"mode": "primary", "prompt": "You are mine.", "model": oc.FreeModelID}},
		}))
		if prompt, warmed := model.Prompt(oc.Text("warm")); u.major > 1 {
			u.must(u.home.Configure(map[string]any{"warming": map[string]any{"prompt": prompt, "interval": "10 millis"}}))
			defer func() { equal(u, "the calls that keep a session warm", len(warmed.Requests()), 0) }()
		}
		request := u.run(steps{oc.Shell("touch m"), oc.Text("ok")}).ended("ok").script.Requests()[0]
		u.contains(request.System, "You are mine.")
		equal(u, "the model", "mock/"+request.Model, oc.FreeModelID)
		equal(u, "OpenCode's own ask has held a call", u.exists("m"), true)
		equal(u, "a tool that the user denies is offered", strings.Contains(fmt.Sprint(request.Tools), "webfetch"), false)

		// A first remote changes the project's id, under a directory that is loaded.
		u.git("remote", "add", "origin", "https://example.invalid/a/b")
		u.write("sub/a.txt", "")
		u.run(steps{oc.Text("ok")}, "-C", "sub").ended("ok")
		u.run(steps{oc.Text("ok")}).ended("ok")
	})
}
