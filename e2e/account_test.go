package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// logIn types a key into OpenCode's own login, as `ocrun account login` starts it.
func (u *user) logIn(account, provider, key string) {
	u.Helper()
	launch, err := u.client().Login(u.ctx, account)
	u.must(err)
	choice := [][]string{1: {"--provider", provider}, 2: {provider}}[u.major]
	cmd := exec.CommandContext(u.ctx, launch.Args[0], append(launch.Args[1:], choice...)...)
	cmd.Env, cmd.Dir = launch.Env, launch.Dir
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	u.must(err)
	defer terminal.Close()
	var screen []byte
	for chunk, typed := make([]byte, 4096), false; ; {
		n, err := terminal.Read(chunk)
		if err != nil {
			break
		}
		if screen = append(screen, chunk[:n]...); !typed && bytes.Contains(bytes.ToLower(screen), []byte("api key")) {
			_, err := terminal.WriteString(key + "\r")
			u.must(err)
			typed = true
		}
	}
	// 2.x gives its own start five seconds, which a loaded machine can miss.
	if err := cmd.Wait(); err != nil && bytes.Contains(screen, []byte("did not finish activating")) {
		u.logIn(account, provider, key)
	} else if err != nil {
		u.Fatalf("%v: %v\n%s", cmd.Args, err, screen)
	}
}

func (u *user) keyOf(t turn) string { return t.ended("ok").script.Requests()[0].APIKey }

func TestAccounts(t *testing.T) {
	eachAlone(t, func(u *user) {
		u.allow(2 * patience)
		u.setenv("MOCK_API_KEY=")
		hello := steps{oc.Text("Hello.")}
		// 1.x offers a login only for the providers that it knows.
		u.write(u.home.ConfigFile, strings.ReplaceAll(u.read(u.home.ConfigFile), `"mock`, `"deepseek`))
		u.ok("account", "add", "work", "--pool", "team")
		u.ocrun("run", "--account", "work", "hello").refused("ocrun account login work")

		u.logIn("work", "deepseek", "the-work-key")
		equal(u, "a background service was left", u.running("--service"), false)
		first := u.run(hello, "--account", "team")
		equal(u, "the key", u.keyOf(first), "the-work-key")

		u.send(first.Session, steps{oc.Forever(oc.Fail(429, `{"error":{"code":"insufficient_quota","message":"You exceeded your current quota."}}`, "Retry-After", "3600"))}).ended("failed/quota")
		u.ocrun("run", "--account", "team", "hello").refused("quota")
		u.ok("account", "add", "spare", "--pool", "team")
		u.setenv("OCRUN_OPENCODE=" + u.outside("opencode", "#!/bin/sh\necho $XDG_DATA_HOME >&2; [ $1 = --version ] && exec opencode --version\n"))
		u.contains(u.ocrun("run", "--account", "team", "hello").stderr.String(), "accounts/spare")

		u.ocrun("account", "rm", "work").refused(first.Session)
		u.ok("close", first.Session)
		u.ok("account", "rm", "work")
		equal(u, "the accounts", len(ask[[]ocrun.Account](u, "account", "ls")), 1)
		u.keptSecret("the-work-key")
	})
}

// Only 2.x has its logins in its database.
func TestLoginsAreCarried(t *testing.T) {
	t.Parallel()
	if newest().Major < 2 {
		t.Skip("OCRUNTEST_VERSIONS names no 2.x")
	}
	u := alone(t, newest())
	u.allow(2 * patience)
	u.setenv("MOCK_API_KEY=")
	hello := steps{oc.Text("Hello.")}
	opencode := func(stdin string, args ...string) string {
		cmd := u.home.Command(u.ctx, "", "opencode", append(args, "--standalone")...)
		cmd.Stdin = strings.NewReader(stdin)
		output, err := cmd.CombinedOutput()
		if err != nil {
			u.Fatalf("%v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	logIn := func(id, value string) {
		opencode(fmt.Sprintf(`[{"id":"cred_%s","integrationID":"mock","label":"%[1]s","active":true,"value":%s}]`, id, value), "auth", "import")
	}

	u.Log("a user who comes from 1.x, whose store must not be migrated")
	own := filepath.Join(u.home.Dir, ".local/share/opencode")
	u.write(own+"/auth.json", `{"mock":{"type":"api","key":"legacy"},"anthropic":{"type":"oauth","refresh":"legacy-refresh","access":"a","expires":1}}`)
	u.must(u.home.Command(u.ctx, "", oldest().Binary, "session", "list").Run())
	before := u.read(own + "/opencode.db")
	first := u.run(hello)
	equal(u, "the key", u.keyOf(first), "legacy")
	equal(u, "the user's database is unchanged", u.read(own+"/opencode.db") == before, true)
	u.keptSecret("legacy-refresh")
	u.must(os.Remove(own + "/auth.json"))

	u.Log("a changed key reaches a sleeping session")
	logIn("key", `{"type":"key","key":"changed"}`)
	equal(u, "the key", u.keyOf(u.send(first.Session, hello)), "changed")
	servers := fmt.Sprint(ask[ocrun.Status](u, "daemon", "status").Servers)
	u.send(first.Session, hello).ended("ok")
	equal(u, "the servers after a warm turn", fmt.Sprint(ask[ocrun.Status](u, "daemon", "status").Servers), servers)

	u.Log("a key that the user no longer has is gone, and an OAuth login is not copied")
	u.must(os.RemoveAll(own))
	logIn("oauth", `{"type":"oauth","methodID":"oauth","refresh":"single-use","access":"a","expires":1}`)
	u.contains(u.send(first.Session, nil).ended("failed/auth").Error.Message, "ocrun account login default")
	u.keptSecret("single-use")
	u.logIn("default", "mock", "ours")
	equal(u, "the key", u.keyOf(u.send(first.Session, hello)), "ours")
	equal(u, "the user's logins have ours", strings.Contains(opencode("", "auth", "export"), "ours"), false)

	u.Log("the user's background service leaves a running session alone")
	step, release := heldText("Untouched.")
	receipt, seen := u.post(first.Session, ocrun.Prompt{}, step)
	u.must(seen.Wait(u.ctx, 1))
	service := u.home.Command(u.ctx, "", "opencode", "serve", "--service", "--port", "0")
	u.must(service.Start())
	u.eventually("the service is up", func() bool { return u.exists(u.home.Dir + "/.local/state/opencode/service.json") })
	release()
	equal(u, "the answer and the calls", fmt.Sprint(u.resultOf(receipt).Text, len(seen.Requests())), "Untouched.1")
	u.must(service.Process.Kill())
	_ = service.Wait()

	u.Log("another data directory does not get these logins")
	u.setenv("XDG_DATA_HOME=" + filepath.Dir(u.outside("empty", "")))
	u.ocrun("run", "hello").refused("no credentials")
	equal(u, "the key", u.keyOf(u.send(first.Session, hello)), "ours")
}
