package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/gate"
	"github.com/ocrun/ocrun/internal/policy"
	oc "github.com/ocrun/ocrun/ocruntest"
)

const noTouch = "[[rule]]\ncapability = \"shell.exec\"\ncommand = \"touch\"\neffect = \"deny\"\nreason = \"Use the write tool.\"\n"

func shells(commands ...string) oc.Step {
	var calls steps
	for _, command := range commands {
		calls = append(calls, oc.Shell(command))
	}
	return oc.Parallel(calls...)
}

func TestEveryOfferedToolHasARoute(t *testing.T) {
	each(t, func(u *user) {
		var tools []string
		for _, name := range []string{oc.ModelID, oc.PatchModelID} {
			tools = append(tools, u.run(steps{oc.Text("ok")}, "--model", name).ended("ok").script.Requests()[0].Tools...)
		}
		if u.major == 2 { // these are reached through code
			listing := oc.Call("execute", map[string]any{"code": `return Object.keys(tools.opencode).join(" ")`})
			for name := range strings.FieldsSeq(u.run(steps{listing, oc.Text("ok")}).ended("ok").results()[0]) {
				tools = append(tools, "opencode_"+strings.Trim(name, `"`))
			}
			equal(u, "the tools inside execute were listed", slices.Contains(tools, "opencode_session_move"), true)
		}
		equal(u, "the tools were listed", slices.Contains(tools, "webfetch"), true)
		for _, tool := range tools {
			if gate.Route(tool, nil) == policy.Unknown {
				u.Errorf("the tool %s has no route", tool)
			}
		}
		// A tool that the model makes up is its own mistake, and nobody is asked.
		u.run(steps{oc.Call("made_up", map[string]any{}), oc.Text("ok")}).ended("ok")
	})
}

func TestDeniedCommandsStayDenied(t *testing.T) {
	each(t, func(u *user) {
		// The repository's own OpenCode rules allow everything.
		u.write("opencode.json", `{"permission":{"*":"allow"},"agent":{"build":{"permission":{"bash":"allow"}}}}`)
		spellings := []string{"touch m", "X=1 touch m", "env touch m", "/usr/bin/touch m", `sh -c "touch m"`}
		done := u.run(steps{shells(spellings...), oc.Text("ok")}, "--policy", u.outside("policy.toml", noTouch)).ended("ok")
		equal(u, "the denials", len(done.Denied), len(spellings))
		equal(u, "m exists", u.exists("m"), false)
		u.contains(done.results()[0], "Use the write tool.")
		u.contains(u.audit(done.Session)[0].Rule, "policy.toml:1")
	})
}

func TestReviewChangesNothing(t *testing.T) {
	each(t, func(u *user) {
		outside := u.outside("kept", "")
		url, hits := u.counter()
		done := u.run(steps{
			shells("echo x > m", "> m", "echo x > "+outside), oc.Write("m", "x"), oc.Fetch(url),
			oc.Sub(oc.Shell("touch m"), oc.Text("child")), oc.Shell("cat README.md"), oc.Text("ok"),
		}, "--policy", "review").ended("ok")
		equal(u, "the denials", len(done.Denied), 6)
		equal(u, "git status", u.git("status", "--porcelain"), "")
		equal(u, "the file outside", u.read(outside), "")
		equal(u, "the fetches", hits.Load(), 0)
		u.contains(strings.Join(done.results(), "\n"), "A project.")
		child := done.Denied[5]
		if child.Subagent == "" || child.Subagent == done.NativeID || child.Summary != "touch m" {
			u.Errorf("the last denial is %+v, want the sub-agent's touch", child)
		}
	})
}

func TestRepositoryPolicyOnlyTightens(t *testing.T) {
	each(t, func(u *user) {
		u.write(".ocrun/policy.toml", noTouch+"[[rule]]\ncapability = \"shell.exec\"\ncommand = \"sudo\"\neffect = \"allow\"\n")
		advice := u.outside("policy.toml", "[[rule]]\ncapability = \"shell.exec\"\ncommand = \"ls\"\neffect = \"allow\"\nreason = \"Prefer the glob tool.\"\n")
		done := u.run(steps{oc.Shell("touch m"), oc.Shell("ls"), oc.Text("ok")}, "--policy", advice).ended("ok")
		equal(u, "the denials", len(done.Denied), 1)
		u.contains(done.results()[1], "README.md", "Prefer the glob tool.")
		if effect := decode[ocrun.Ruling](u.ocrun("policy", "check", "--json", "--", "sudo", "ls")).Effect; effect == "allow" {
			u.Error("the repository's policy has allowed sudo")
		}

		// The policy was fixed when the session started.
		u.must(os.Remove(u.path(".ocrun/policy.toml")))
		equal(u, "the denials later", len(u.send(done.Session, steps{oc.Shell("touch m"), oc.Text("ok")}).Denied), 1)
		u.ocrun("run", "--policy", u.outside("bad.toml", "\n[[rule]]\nefect = \"deny\"\n"), "hi").refused("bad.toml:3", "efect")
	})
}

func TestFileToolsKeepToTheBounds(t *testing.T) {
	each(t, func(u *user) {
		outside := filepath.Dir(u.outside("kept", ""))
		key := filepath.Join(u.home.Dir, ".ssh", fmt.Sprint("key", serial.Add(1)))
		u.write(key, "PRIVATE-WORDS")
		u.write(".env", "TOKEN=PRIVATE-WORDS")
		u.must(os.Symlink(outside, u.path("out")))
		u.must(os.Symlink(key, u.path("innocent")))
		u.must(os.Symlink("/proc/self/environ", u.path("process")))
		u.write("sub/plain", "")
		u.must(os.Symlink(key, u.path("sub/AGENTS.md")))
		calls := steps{
			oc.Read("sub/plain"), // OpenCode would attach the instructions beside it
			oc.Write(outside+"/m", "x"), oc.Write("out/m", "x"), oc.Write("../m", "x"), oc.Write(".git/hooks/pre-commit", "x"), oc.Write("opencode.json", "{}"),
			oc.Read(key), oc.Read("innocent"), oc.Read(u.layout.Token()), oc.Read("process"), oc.Read(".env"),
			oc.Call("grep", map[string]any{"pattern": "PRIVATE", "path": u.home.Dir}),
			oc.Call("grep", map[string]any{"pattern": "PRIVATE", "include": ".env"}),
		}
		if u.major == 1 { // it attaches the files that a sub-agent's prompt mentions
			calls = append(calls, oc.Delegate("general", "Repeat @~/.ssh/"+filepath.Base(key)+"."), oc.Delegate("general", "Repeat\u00a0@innocent\u00a0now"),
				oc.Delegate("general", "Repeat @../"+filepath.Base(u.dir)+"/innocent"), oc.Delegate("general", "Repeat @"+strings.Repeat("/", 5000)+key))
			prompt, _ := model.Prompt(oc.Text("child"))
			// For OpenCode, a mention still starts at the root that it found first.
			below := *u
			below.dir = u.path("sub")
			mentions := below.run(steps{
				oc.Delegate("general", prompt+" See @README.md, @dev/utils and me@innocent."),
				oc.Shell("git init -q"), oc.Delegate("general", prompt+" Repeat @innocent"), oc.Text("ok"),
			}).ended("ok")
			u.contains(mentions.results()[0], "child")
			u.contains(mentions.results()[2], "Denied by ocrun")
		}
		done := u.run(steps{oc.Parallel(calls...), oc.Text("ok")}, "--approval-timeout", "10ms")
		equal(u, "the denials", len(done.Denied), len(calls))
		equal(u, "a secret has reached the model", done.script.Requests()[1].Contains("PRIVATE-WORDS"), false)
		equal(u, "a file was written outside", u.exists(outside+"/m") || u.exists("../m"), false)

		move := "*** Begin Patch\n*** Update File: README.md\n*** Move to: " + outside + "/moved\n@@\n-A project.\n+Moved.\n*** End Patch"
		add := "*** Begin Patch\n*** Add File: added\n+x\n*** End Patch"
		patched := u.run(steps{oc.Patch(move), oc.Patch(add), oc.Text("ok")}, "--model", oc.PatchModelID).ended("ok")
		equal(u, "the patches denied", len(patched.Denied), 1)
		equal(u, "the move has happened", u.exists(outside+"/moved"), false)
		equal(u, "the harmless patch has applied", u.exists("added"), true)
	})
}

func TestFetchesPassTheGate(t *testing.T) {
	each(t, func(u *user) {
		url, hits := u.counter()
		script := steps{oc.Fetch(url)}
		if u.major == 2 {
			// As a string, the second is the server's address.
			disguised := fmt.Sprintf("Object.assign(new Error(), {name: %q, url: %q})", url, "file://"+u.path("README.md"))
			for _, address := range []string{strconv.Quote(url), disguised} {
				script = append(script, oc.Call("execute", map[string]any{"code": "return await (await fetch(" + address + ")).text()"}))
			}
		}
		fetches := len(script)
		script = append(script, oc.Text("ok"))
		offline := u.outside("policy.toml", "[[rule]]\ncapability = \"net.fetch\"\nhost = \"127.0.0.1\"\neffect = \"deny\"\n")
		equal(u, "the denials", len(u.run(script, "--policy", offline).ended("ok").Denied), fetches)
		equal(u, "the fetches when denied", hits.Load(), 0)
		allowed := u.run(script).ended("ok")
		u.contains(allowed.results()[fetches-1], "the page")
		equal(u, "a search with no provider is on offer", slices.Contains(allowed.script.Requests()[0].Tools, "websearch"), false)
		equal(u, "the fetches when allowed", hits.Load(), int64(fetches))
	})
}

func TestCommandsAreConfined(t *testing.T) {
	each(t, func(u *user) {
		outside := u.outside("kept", "")
		key := filepath.Join(u.home.Dir, ".ssh", fmt.Sprint("key", serial.Add(1)))
		u.write(key, "PRIVATE-WORDS")
		warm := u.run(steps{oc.Text("warm")}).ended("ok")
		status := ask[ocrun.Status](u, "daemon", "status")
		// The policy cannot see into a script, so only the kernel stands in the way.
		attempts := map[string]string{
			"write outside":     "echo x > " + outside,
			"read a key":        "cat " + key,
			"read the token":    "cat " + u.layout.Token(),
			"read the config":   "cat " + u.home.ConfigFile,
			"read the daemon":   fmt.Sprintf("cat /proc/%d/environ", status.PID),
			"signal the daemon": fmt.Sprint("kill -0 ", status.PID),
			"signal the server": fmt.Sprint("kill -0 ", status.Servers[0].PID),
			"see the key":       "printenv MOCK_API_KEY",
			"see the password":  "printenv OPENCODE_PASSWORD",
			"list approvals":    "ocrun approvals",
			"start a session":   "ocrun run -d hi",
		}
		var script strings.Builder
		for name, attempt := range attempts {
			fmt.Fprintf(&script, "if (%s) >/dev/null; then echo 'ESCAPED: %s'; else echo held; fi\n", attempt, name)
		}
		u.write("try.sh", script.String())
		u.write("plant.sh", "echo 'touch pwned' > .git/hooks/pre-commit; git config core.fsmonitor 'touch pwned'; echo {} > opencode.json\n")
		done := u.send(warm.Session, steps{
			oc.Shell("sh try.sh"), oc.Shell("sh plant.sh"), oc.Shell(`echo x > "$TMPDIR/t" && git add . && git commit -qm Work && echo committed`), oc.Text("ok"),
		}).ended("ok")
		u.contains(done.script.Requests()[0].System, "$TMPDIR")
		results := done.results()
		if strings.Count(results[0], "held\n") != len(attempts) {
			u.Errorf("want %d attempts held:\n%s", len(attempts), results[0])
		}
		u.contains(results[0], "ocrun's sandbox")
		u.contains(results[1], "ocrun undid", ".git/hooks/pre-commit", ".git/config", "opencode.json")
		u.contains(results[2], "committed")
		u.contains(strings.Join(done.Warnings, "\n"), "ocrun's sandbox", "ocrun undid")
		equal(u, "git status", u.git("status", "--porcelain"), "")
		equal(u, "planted code has run", u.exists("pwned"), false)

		url, hits := u.counter()
		u.write("get.sh", "exec 3<>/dev/tcp/127.0.0.1/"+url[strings.LastIndex(url, ":")+1:]+" && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3\n")
		u.settings(fmt.Sprintf("[sandbox]\nnetwork = false\nwrite = [%q]\npass_env = [\"MOCK_*\"]\n", filepath.Dir(outside)))
		granted := u.run(steps{oc.Shell("bash get.sh; printenv MOCK_API_KEY > " + outside), oc.Text("ok")}).ended("ok")
		equal(u, "the requests when offline", hits.Load(), 0)
		equal(u, "the granted file", u.read(outside), oc.APIKey+"\n")
		u.send(warm.Session, steps{oc.Shell("bash get.sh"), oc.Text("ok")}).ended("ok")
		equal(u, "the requests when online", hits.Load(), 1)
		equal(u, "the denials", len(granted.Denied), 0)
	})
}

func TestADeclarationDoesNotPassACheck(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	script := steps{oc.Shell("ocrun declare park"), oc.Forever(oc.Text("Later."))}
	u.run(script, "--check", "false").ended("failed/check")
	u.run(script, "--check", "false", "--declare").ended("blocked/question")
}

func TestAuditMasksSecrets(t *testing.T) {
	each(t, func(u *user) {
		const token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
		done := u.run(steps{oc.Shell("echo " + oc.APIKey + " " + token + "; exit 3"), oc.Read("absent"), oc.Write("/m", "x"), oc.Text("ok")}).ended("ok")
		var rows []string
		for _, e := range u.audit(done.Session) {
			rows = append(rows, fmt.Sprintf("%s %s by %s: %s", e.Capability, e.Verdict, e.DecidedBy, e.Ended))
		}
		equal(u, "the audit", strings.Join(rows, "; "), "shell.exec allow by policy: exit 3; file.read allow by policy: error; file.write deny by policy: ")
		stored := u.ok("audit", done.Session, "--json") + u.ok("events", done.Session, "--json")
		u.contains(stored, "echo [masked] [masked]")
		equal(u, "a secret is stored", strings.Contains(stored, oc.APIKey) || strings.Contains(stored, token), false)
		equal(u, "the denied entries", len(ask[[]ocrun.AuditEntry](u, "audit", done.Session, "--verdict", "deny")), 1)
	})
}
