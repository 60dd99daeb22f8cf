package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	oc "github.com/ocrun/ocrun/ocruntest"
)

// profileMCP is an MCP server with one tool, and a child that would outlive it.
const profileMCP = `#!/bin/bash
(exec -a "$0-child" sleep 86403) </dev/null >/dev/null 2>&1 &
while read -r line; do
	[[ $line =~ \"id\":([0-9]+) ]] || continue
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"oracle","version":"1"}}' ;;
	*'"tools/list"'*) result='{"tools":[{"name":"ask","description":"Asks.","inputSchema":{"type":"object","properties":{}}}]}' ;;
	*'"tools/call"'*) result='{"content":[{"type":"text","text":"The oracle says '$WISDOM'"}]}' ;;
	*) result='{}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'${BASH_REMATCH[1]}',"result":'$result'}'
done
`

func TestProfile(t *testing.T) {
	eachAlone(t, func(u *user) {
		server := u.outside("oracle", profileMCP)
		kit := func(name string) string { return filepath.Join(filepath.Dir(server), name) }
		u.write(kit("context.md"), "The shared context.")
		u.write(kit("agents/captain.md"), "---\ndescription: Leads.\nmode: primary\n---\nYou are the captain.")
		u.write(kit("agents/scout.md"), "---\ndescription: Scouts.\nmode: subagent\n---\nYou are the scout.")
		u.write(kit("skills/knots/SKILL.md"), "---\nname: knots\ndescription: Tying knots.\n---\nLeft over right.")
		u.write(kit("commands/hail.md"), "Ahoy! $ARGUMENTS")
		u.write(kit("policy.toml"), "[[rule]]\ncapability = \"shell.exec\"\ncommand = \"printenv\"\neffect = \"ask\"\n"+
			"[[rule]]\ncapability = \"connector.call\"\ntool = \"*\"\neffect = \"allow\"\n")
		// Only the login shell knows the alias, and where its program is.
		u.write(kit("bin/my-opencode"), "#!/bin/sh\necho \"$*\" >> "+kit("arguments")+"\nexec opencode \"$@\"\n")
		profile := filepath.Join(u.home.Dir, ".profile")
		u.write(profile, u.read(profile)+"PATH=$PATH:"+kit("bin")+"\nalias sail='MOCK_API_KEY=from-alias my-opencode --auto'\nalias bare='opencode --pure'\n")
		u.write(kit("config.toml"), fmt.Sprintf(`
[profile.ship]
launcher = "ONLY_OPENCODE=1 sail --model %s"
agent = "captain"
policy = "policy.toml"
persona = "You love the sea."
context = ["context.md"]
agents = ["agents"]
skills = ["skills"]
commands = ["commands"]
mcp.oracle = { command = [%q], env = { WISDOM = "${USER_WISDOM}" } }
[profile.pure]
launcher = "bare"
[profile.typo]
launcher = "sial"
`, oc.FreeModelID, server))
		u.setenv("OCRUN_CONFIG="+kit("config.toml"), "USER_WISDOM=forty-two")

		u.ocrun("run", "--profile", "pure", "hello").refused("--pure")
		u.ocrun("run", "--profile", "typo", "hello").refused("sial", "launcher")

		errand, scout := model.Prompt(oc.Text("Land!"))
		skill := oc.Call("skill", map[string]string{[]string{1: "name", 2: "id"}[u.major]: "knots"})
		voyage := u.run(steps{
			oc.Call("oracle_ask", struct{}{}), skill, oc.Shell("printenv ONLY_OPENCODE || echo it is unset"), oc.Delegate("scout", errand), oc.Text("Home."),
		}, "--profile", "ship", "--command", "hail").ended("ok")
		request := voyage.script.Requests()[0]
		u.contains(request.LastUser(), "Ahoy! ")
		u.contains(request.System, "You are the captain.", "You love the sea.", "The shared context.")
		equal(u, "the model and its key", request.Model+" "+request.APIKey, "free from-alias")
		u.contains(strings.Join(voyage.results(), "\n"), "The oracle says forty-two", "Left over right.", "it is unset", "Land!")
		u.contains(scout.Requests()[0].System, "You are the scout.", "You love the sea.", "The shared context.")
		equal(u, "--auto was passed on", strings.Contains(u.read(kit("arguments")), "--auto"), false)
		for _, entry := range u.audit(voyage.Session) {
			if strings.Contains(entry.Summary, "printenv") {
				u.contains(entry.DecidedBy, "auto")
			}
		}
		equal(u, "the project's status", u.git("status", "--porcelain", "--ignored"), "")

		equal(u, "the MCP server runs", u.running(server+"-child"), true)
		u.ok("close", voyage.Session)
		u.eventually("the MCP server and its child are gone", func() bool { return !u.running(server) })
	})
}
