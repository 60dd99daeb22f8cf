package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestRecovery(t *testing.T) {
	eachAlone(t, func(u *user) {
		u.allow(2 * patience)
		const daemonised = "(setsid sleep 86404 >/dev/null 2>&1 &); sleep 86405"
		cutMidTool := func(victim string) {
			u.eventually("the command runs", func() bool { return u.running("sleep 86404") && u.running("sleep 86405") })
			u.crash(victim)
		}

		u.Log("--retry goes on after OpenCode's death")
		id, _ := u.detach(steps{oc.Shell(daemonised), oc.Text("Went on.")}, "--retry", "1")
		cutMidTool("opencode")
		equal(u, "the answer", u.wait(id).ended("ok").Text, "Went on.")
		equal(u, "a tool process survives", u.running("sleep 8640"), false)

		u.Log("a waiting CLI gets its Result, and an owed message takes its key from the login shell")
		profile := filepath.Join(u.home.Dir, ".profile")
		plain := u.read(profile)
		u.write(profile, plain+"export MOCK_API_KEY=only-in-the-profile\n")
		prompt, seen := model.Prompt(oc.Shell(daemonised))
		waiting := u.command("run", "--json", prompt).start()
		u.must(seen.Wait(u.ctx, 1))
		owed, seen := u.post("last", ocrun.Prompt{}, oc.Text("Owed."))
		cutMidTool("daemon")
		id = waiting.result(nil).ended("failed/crashed").Session
		equal(u, "the owed message's answer", u.resultOf(owed).Text, "Owed.")
		equal(u, "its key", seen.Requests()[0].APIKey, "only-in-the-profile")
		equal(u, "a tool process survives", u.running("sleep 8640"), false)
		u.keptSecret("only-in-the-profile")

		u.Log("an answer that was finished needs neither a server nor a login shell")
		step, release := heldText("Finished.")
		finished, seen := u.post(id, ocrun.Prompt{}, step)
		u.must(seen.Wait(u.ctx, 1))
		native, daemon := u.detail(id).NativeID, u.daemonPID()
		u.must(syscall.Kill(daemon, syscall.SIGSTOP))
		release()
		conversations, err := majors.Of(u.major).OpenStore(u.layout.Database(u.major, ""))
		u.must(err)
		defer conversations.Close()
		u.eventually("OpenCode has stored the answer", func() bool {
			record, err := conversations.Turn(u.ctx, native, finished.Message)
			return err == nil && record.Finished
		})
		u.write(profile, "exit 1\n")
		u.must(syscall.Kill(daemon, syscall.SIGKILL))
		equal(u, "the answer", u.wait(id).ended("ok").Text, "Finished.")
		equal(u, "the servers", len(ask[ocrun.Status](u, "daemon", "status").Servers), 0)
	})
}

func TestRetryAfterAnOutage(t *testing.T) {
	each(t, func(u *user) {
		outage := oc.Forever(oc.Func(func(r oc.Request) oc.Step {
			if strings.Contains(r.LastUser(), "cut short (infra)") {
				return oc.Text("Back up.")
			}
			return oc.Fail(503, "Down.", "Retry-After-Ms", "1")
		}))
		equal(u, "the answer", u.run(steps{outage}, "--retry", "1").ended("ok").Text, "Back up.")
	})
}

// What the daemon does by itself is the same on both majors.
func TestDaemonOutlastsTrouble(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	u.allow(2 * patience)
	u.keyInProfile()
	u.settings("[daemon]\nmax_running = 1")

	u.Log("sessions take turns, and one that waits for its quota holds no slot")
	spent := oc.Fail(429, `{"error":{"code":"insufficient_quota"}}`, "Retry-After", "3600")
	patient, _ := u.detach(steps{spent}, "--retry", "1")
	u.event(patient, ocrun.EventRetry)
	var order []string
	say := func(name string) oc.Step {
		return oc.Func(func(oc.Request) oc.Step { order = append(order, name); return oc.Text(name) })
	}
	step, release := heldText("a1")
	a, seen := u.detach(steps{step})
	u.must(seen.Wait(u.ctx, 1))
	u.post(a, ocrun.Prompt{}, say("a2"))
	u.post(a, ocrun.Prompt{}, say("a3"))
	b, _ := u.detach(steps{say("b1")})
	c, _ := u.detach(steps{say("c1")})
	u.post(b, ocrun.Prompt{}, say("b2"))
	equal(u, "the state behind the limit", u.stateOf(c), "queued/online")

	u.Log("a newer ocrun cuts no turn, then replaces the daemon; the older does not replace it in turn")
	old, newer := u.daemonPID(), u.outside("ocrun", u.read(binary))
	u.must(os.Chtimes(newer, time.Time{}, time.Now().Add(time.Hour)))
	pidFor := func(executable string) int {
		start := u.command("daemon", "start", "--json")
		start.Path = executable
		return decode[ocrun.Status](start.start().wait()).PID
	}
	equal(u, "the busy daemon", pidFor(newer), old)
	release()
	u.wait(a).ended("ok")
	equal(u, "the order", strings.Join(order, " "), "b1 c1 a2 b2 a3")
	u.ok("interrupt", patient)
	u.eventually("the daemon is replaced", func() bool { return pidFor(newer) != old })
	equal(u, "the daemon for the older ocrun", pidFor(binary), pidFor(newer))

	u.Log("--retry sits out a quota")
	soon := oc.Fail(429, `{"error":{"code":"insufficient_quota"}}`, "Retry-After", "1")
	equal(u, "the answer", u.send(patient, steps{soon, oc.Text("Refilled.")}).ended("ok").Text, "Refilled.")

	u.Log("a full disk is reported, and loses nothing")
	limitFiles := func(bytes string) {
		u.must(exec.Command("prlimit", "--pid", strconv.Itoa(u.daemonPID()), "--fsize="+bytes+":").Run())
	}
	step, release = heldText("Kept.")
	_, seen = u.post(a, ocrun.Prompt{}, step)
	u.must(seen.Wait(u.ctx, 1))
	limitFiles("1")
	release()
	for _, args := range [][]string{{"send", b, "Never stored."}, {"wait", a}} {
		full := u.ocrun(args...)
		u.contains(fmt.Sprint(full.code != 0, &full.stderr), "true", "disk is full")
	}
	limitFiles("unlimited")
	equal(u, "the answer", u.wait(a).ended("ok").Text, "Kept.")
	equal(u, "the messages of the refused sender", len(u.detail(b).Messages), 2)

	u.Log("a stopped daemon interrupts its turn, and the next one delivers what is owed")
	cut, seen := u.post(a, ocrun.Prompt{}, oc.Stall("Hm"))
	u.must(seen.Wait(u.ctx, 1))
	u.post(a, ocrun.Prompt{}, oc.Text("Next daemon."))
	u.ok("daemon", "stop")
	u.ok("daemon", "start")
	u.ok("daemon", "stop") // while OpenCode is starting for the message
	equal(u, "the cut turn", u.resultOf(cut).Outcome, ocrun.OutcomeInterrupted)
	equal(u, "the answer", u.wait(a).ended("ok").Text, "Next daemon.")

	u.Log("gc keeps unsaved work")
	dirty := u.run(steps{oc.Write("work", "unsaved"), oc.Text("Done.")}, "-w").ended("ok")
	collected := ask[ocrun.Collected](u, "gc", "--older-than", "0s")
	equal(u, "the sessions closed", len(collected.Closed), 4)
	u.contains(collected.Kept[dirty.Session], "--force")
	u.ok("gc", "--older-than", "0s", "--force")
	u.noResidue(dirty.Session)
}
