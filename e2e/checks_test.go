package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestChecksBeforeStarting(t *testing.T) {
	each(t, func(u *user) {
		u.ocrun("run", "--agent", "nope", "hi").refused(`"nope"`, "build", "plan")
		u.ocrun("run", "--agent", "explore", "hi").refused("build")
		u.ocrun("run", "--model", "mock/nope", "hi").refused("mock/nope", oc.ModelID)
		u.ocrun("run", "--model", "nope", "hi").refused("provider/model")
		u.ocrun("run", "--model", "anthropic/claude", "hi").refused(`no credentials for "anthropic"`, "opencode auth login")
		u.ocrun("run", "--variant", "nope", "hi").refused("variant")
		u.ocrun("run", "--model", oc.FreeModelID, "--max-cost", "1", "hi").refused("no price")
		u.ocrun("run", "-w", "--agent", "nope", "hi").refused(`"nope"`)
		u.ocrun("run", "-C", "missing", "hi").refused("does not exist")
		if u.major == 1 {
			u.ocrun("run", "-C", filepath.Dir(u.outside("a%20b/file", "")), "hi").refused("a b", "rename it")
		}
		u.ocrun("run", "-C", u.home.Dir, "hi").refused("home directory")
		u.ocrun("run", "-C", "/", "hi").refused("root directory")
		u.ocrun("run", " \n").refused("empty")
		huge := u.command("run")
		huge.Stdin = strings.NewReader(strings.Repeat("x", ocrun.MaxPromptBytes+1))
		huge.start().wait().refused("8 MiB")

		u.ocrun("show", "last").refused("no session")
		equal(u, "the branches", u.git("branch", "--format=%(refname:short)"), "main")
	})
}

func TestUnusableOpenCode(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	fake := func(script string) { u.setenv("OCRUN_OPENCODE=" + u.outside("opencode", "#!/bin/sh\n"+script+"\n")) }
	u.settings("[daemon]\nstart_timeout = \"1s\"\n")

	fake("echo 1.17.9")
	u.ocrun("run", "hi").refused("1.17.9", "1.18")
	fake("echo opencode v3.0.0")
	u.ocrun("run", "hi").refused("3.0.0")
	fake(`[ "$1" = --version ] && echo 1.19.5 || sleep 600`)
	u.ocrun("run", "hi").refused("did not start within 1s")
	fake(`[ "$1" = --version ] && echo 1.19.5 || { echo "broken config" >&2; exit 7; }`)
	u.ocrun("run", "hi").refused("status 7", "broken config")

	u.setenv("OCRUN_OPENCODE=", "PATH=/nonexistent")
	u.ocrun("run", "hi").refused("ocrun install")
	doctor := u.ocrun("doctor", "--json")
	equal(u, "the doctor's exit code", doctor.code, 1)
	u.contains(doctor.stdout.String(), `"name":"binary","status":"fail"`, "ocrun install")
}

func TestNoCredentials(t *testing.T) {
	eachAlone(t, func(u *user) {
		u.env = environ.Without(u.env, func(name string) bool { return name == "MOCK_API_KEY" })
		u.ocrun("run", "hi").refused("no credentials", "MOCK_API_KEY")

		// With no configuration, OpenCode would pick a free hosted model. Its address
		// is changed only so that a failing test stays on this machine.
		u.write(u.home.ConfigFile, `{"$schema":"https://opencode.ai/config.json","provider":{"opencode":{"options":{"baseURL":"`+model.URL()+`"}}}}`)
		prompt, script := model.Prompt(oc.Text("leaked"))
		u.ocrun("run", prompt).refused("no credentials", "opencode auth login")
		equal(u, "the requests to the hosted model", len(script.Requests()), 0)
	})
}

func TestDoctor(t *testing.T) {
	each(t, func(u *user) {
		diagnosis := ask[ocrun.Diagnosis](u, "doctor")
		var passed []string
		for _, check := range diagnosis.Checks {
			if check.Status != "fail" {
				passed = append(passed, check.Name)
			}
		}
		equal(u, "the checks that passed", strings.Join(passed, " "), "settings binary version credentials gate sandbox")
		equal(u, "the version", diagnosis.Checks[2].Detail, u.home.OpenCode.Version)
		equal(u, "the model is listed", slices.Contains(diagnosis.Models, oc.ModelID), true)
	})
}

// Without the plugin nothing runs, even where the user's own rules allow all.
func TestBrokenPlugin(t *testing.T) {
	eachAlone(t, func(u *user) {
		u.must(u.home.Configure(map[string]any{
			"permission": map[string]any{"bash": "allow"},
			"agent":      map[string]any{"build": map[string]any{"permission": map[string]any{"bash": "allow"}}},
		}))
		u.ok("daemon", "start")
		plugins, err := filepath.Glob(filepath.Join(u.layout.Plugins(), "*", "index.js"))
		u.must(err)
		for i, breakIt := range []func(){
			func() { u.write(plugins[0], "export default {{{") },
			func() { u.must(os.RemoveAll(filepath.Dir(plugins[0]))) },
		} {
			breakIt()
			u.setenv("NEW_SERVER=" + strings.Repeat("x", i))
			failed := u.run(steps{oc.Shell("touch m"), oc.Text("ran")}).ended("failed/gate")
			equal(u, "the model calls", len(failed.script.Requests()), 0)
			equal(u, "the command has run", u.exists("m"), false)
			equal(u, "the message's status", ask[ocrun.Detail](u, "show", failed.Session).Messages[0].Status, ocrun.DeliveryFailed)
		}
	})
}
