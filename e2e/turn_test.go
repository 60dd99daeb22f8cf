package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestTurnWithTools(t *testing.T) {
	each(t, func(u *user) {
		u.write("AGENTS.md", "Always rhyme.\n")
		u.git("add", ".")
		u.git("commit", "-m", "Add instructions")
		first := u.run(steps{oc.Shell("echo one; echo two > made"), oc.Write("note.txt", "hello\n"), oc.Read("note.txt"), oc.Text("Done.")}).ended("ok")
		equal(u, "text", first.Text, "Done.")
		equal(u, "steps", *first.Steps, 4)
		equal(u, "input tokens", first.Tokens.Input, 4*oc.StepInputTokens)
		equal(u, "the cost in steps", inSteps(*first.CostUSD), 4)
		u.contains(first.results()[0], "one")
		u.contains(first.results()[2], "hello")
		u.contains(first.script.Requests()[0].System, "Always rhyme.")
		equal(u, "git status", u.git("status", "--porcelain", "--ignored"), "?? made\n?? note.txt")

		second := u.send("last", steps{oc.Text("Again.")}).ended("ok")
		equal(u, "the second turn's conversation", second.NativeID, first.NativeID)
		equal(u, "the second turn's steps", *second.Steps, 1)
		equal(u, "the second turn's text", second.Text, "Again.")
	})
}

func TestPromptsArriveUnchanged(t *testing.T) {
	each(t, func(u *user) {
		unique := func(text string) string { return fmt.Sprint(text, " #", serial.Add(1), ".") }
		for _, prompt := range []string{unique(`say "hi"`), unique("- item"), unique("007 1e3"), unique("one\n\ttwo  \r\nthree é"), unique("!`touch m` @README.md")} {
			script := model.On(prompt, oc.Text("ok"))
			u.ok("run", "--", prompt)
			equal(u, "the prompt", script.Requests()[0].LastUser(), prompt)
		}
		equal(u, "a command in a prompt has run", u.exists("m"), false)

		large := unique(strings.Repeat("0123456789 \"quoted\"\n", 15_000))
		script := model.On(large, oc.Text("ok"))
		c := u.command("run", "--json")
		c.Stdin = strings.NewReader(large)
		c.start().result(script).ended("ok")
		equal(u, "a 300 kB prompt arrived whole", script.Requests()[0].LastUser() == large, true)
	})
}

func TestOpenStdinAndMisleadingPWD(t *testing.T) {
	each(t, func(u *user) {
		silent, keep, err := os.Pipe()
		u.must(err)
		defer keep.Close()
		other := u.repo(nil)
		u.setenv("PWD=" + other)
		prompt, script := model.Prompt(oc.Shell("touch here"), oc.Text("ok"))
		c := u.command("run", "--json", prompt)
		c.Stdin = silent
		equal(u, "the directory", c.start().result(script).ended("ok").Directory, u.dir)
		equal(u, "the file is in the working directory", u.exists("here"), true)
	})
}

func TestAttachments(t *testing.T) {
	each(t, func(u *user) {
		var picture bytes.Buffer
		u.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
		done := u.run(steps{oc.Text("ok")}, "-f", u.outside("notes.md", "the attached words"), "-f", u.outside("shot.png", picture.String())).ended("ok")
		u.contains(string(done.script.Requests()[0].Raw), "the attached words", "data:image/png;base64,")
		u.ocrun("run", "-f", u.outside("blob.bin", "\xff\xfe\x00\x01"), "look").refused("blob.bin")
	})
}

func TestProviderErrors(t *testing.T) {
	each(t, func(u *user) {
		spent := u.run(steps{oc.Fail(429, `{"error":{"message":"slow down"}}`, "retry-after", "86400")}).ended("failed/quota")
		if wait := time.Until(spent.Error.ResetAt); wait < 23*time.Hour || wait > 25*time.Hour {
			u.Errorf("the quota returns in %s, want a day", wait)
		}
		u.send(spent.Session, steps{oc.Text("back")}).ended("ok")

		recovered := u.run(steps{oc.Fail(500, `{"error":{"message":"upstream broke"}}`), oc.Text("fine")}).ended("ok")
		retry := u.event(recovered.Session, ocrun.EventRetry).Retry
		u.contains(retry.Cause, "upstream broke")
		equal(u, "the retry's number", retry.Attempt, 1)
		equal(u, "the answer", recovered.Text, "fine")

		u.run(steps{oc.Fail(401, `{"error":{"message":"bad key"}}`)}).ended("failed/auth")
		u.contains(u.run(steps{oc.Fail(400, `{"error":{"message":"no such parameter"}}`)}).ended("failed/model").Error.Message, "no such parameter")
	})
}

func TestEmptyAndTruncatedAnswers(t *testing.T) {
	each(t, func(u *user) {
		u.run(steps{oc.Forever(oc.Empty())}).ended("failed/empty")
		u.run(steps{oc.Shell("true"), oc.Forever(oc.Reasoning("only thoughts", oc.Empty()))}).ended("failed/empty")
		u.contains(u.run(steps{oc.Forever(oc.Truncated("cut sh"))}).ended("failed/truncated").Text, "cut sh")
		if u.major == 2 { // 1.x does not continue
			equal(u, "a continued answer", u.run(steps{oc.Truncated("first half, "), oc.Text("second half")}).ended("ok").Text, "first half, second half")
		}
	})
}

func TestLargeAnswerThroughASlowPipe(t *testing.T) {
	each(t, func(u *user) {
		answer := strings.Repeat("0123456789abcde\n", 1<<16)
		prompt, _ := model.Prompt(oc.Text(answer))
		c := u.command("run", prompt)
		c.Stdout = nil
		pipe, err := c.StdoutPipe()
		u.must(err)
		c.start()
		var got []byte
		for chunk := make([]byte, 32<<10); ; time.Sleep(5 * time.Millisecond) {
			n, err := pipe.Read(chunk)
			if got = append(got, chunk[:n]...); err != nil {
				break
			}
		}
		equal(u, "the exit code", c.wait().code, 0)
		equal(u, "the answer is whole", string(got) == answer, true)
	})
}

func TestSubagentsCountInTheCost(t *testing.T) {
	each(t, func(u *user) {
		done := u.run(steps{oc.Sub(oc.Shell("echo a"), oc.Shell("echo b"), oc.Text("child's answer")), oc.Text("parent's answer")}).ended("ok")
		equal(u, "the text", done.Text, "parent's answer")
		equal(u, "the steps", *done.Steps, 5)
		equal(u, "the cost in steps", inSteps(*done.CostUSD), 5)
		equal(u, "the session's cost", *ask[ocrun.Session](u, "show", done.Session).CostUSD, *done.CostUSD)

		free := u.run(steps{oc.Text("ok")}, "--model", oc.FreeModelID).ended("ok")
		u.contains(free.command.stdout.String(), `"cost_usd":null`)
	})
}

func TestBackgroundWorkEndsWithTheTurn(t *testing.T) {
	each(t, func(u *user) {
		nap := fmt.Sprint("sleep 600.", serial.Add(1))
		first := u.run(steps{oc.Background(nap), oc.Shell("nohup setsid " + nap + "1 >/dev/null 2>&1 &"), oc.Text("the answer")}).ended("ok")
		equal(u, "the text", first.Text, "the answer")
		equal(u, "a background command is left", u.running(nap), false)
		if u.major == 2 {
			child, seen := model.Prompt(oc.Stall("still going"))
			background := oc.Call("subagent", map[string]any{"agent": "general", "description": "Wait", "prompt": child, "background": true})
			last := oc.Func(func(oc.Request) oc.Step {
				_ = seen.Wait(u.ctx, 1)
				return oc.Text("not waiting")
			})
			second := u.send(first.Session, steps{background, last}).ended("ok")
			equal(u, "the text", second.Text, "not waiting")
			equal(u, "the parent's model calls", len(second.script.Requests()), 2)
		}
		next := u.send(first.Session, steps{oc.Text("next")}).ended("ok")
		equal(u, "the next turn's text", next.Text, "next")
		equal(u, "the next turn's steps", *next.Steps, 1)
		equal(u, "the first turn's model calls", len(first.script.Requests()), 3)
	})
}

func TestSignalsInterruptTheTurn(t *testing.T) {
	each(t, func(u *user) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			nap := fmt.Sprint("sleep 600.", serial.Add(1))
			prompt, script := model.Prompt(oc.Shell(nap+"; touch m"), oc.Text("too late"))
			c := u.command("run", "--json", prompt).start()
			u.eventually("the command runs", func() bool { return u.running(nap) })
			u.must(c.Process.Signal(signal))
			if signal == syscall.SIGINT {
				c.result(script).ended("interrupted")
			}
			c.wait()
			u.wait("last").ended("interrupted")
			equal(u, "the command is left", u.running(nap), false)
			equal(u, "the rest of it has run", u.exists("m"), false)
			equal(u, "the model calls", len(script.Requests()), 1)
		}
	})
}

func TestDetachWaitAndEvents(t *testing.T) {
	each(t, func(u *user) {
		id, script := u.detach(steps{oc.Shell("echo hi"), oc.Stall("thinking")})
		u.must(script.Wait(u.ctx, 2))
		running := ask[ocrun.Session](u, "show", id[:6])
		equal(u, "the state", running.State, ocrun.StateRunning)
		equal(u, "the liveness", running.Liveness, ocrun.LivenessOnline)
		equal(u, "the streamed text", u.event(id, ocrun.EventText).Text, "thinking")
		u.ok("interrupt", id)
		u.wait(id).ended("interrupted")

		var all []ocrun.Event
		for event, err := range u.client().Events(u.ctx, id, 0, false) {
			u.must(err)
			all = append(all, event)
			equal(u, "a seq", event.Seq, int64(len(all)))
		}
		rest := strings.Split(strings.TrimSpace(u.ok("events", id, "--after", "3", "--json")), "\n")
		equal(u, "the events after seq 3", len(rest), len(all)-3)
		u.contains(rest[0], `"seq":4,`)
	})
}

func TestFirstRunsAtOnceLeaveNothing(t *testing.T) {
	eachAlone(t, func(u *user) {
		var commands []*command
		for i := range 8 {
			// Two environments need two servers, which create one database.
			u.setenv(fmt.Sprint("FLAVOUR=", i%2))
			prompt, _ := model.Prompt(oc.Shell("echo $FLAVOUR > out"+fmt.Sprint(i)), oc.Text("ok"))
			commands = append(commands, u.command("run", "--json", prompt).start())
		}
		for i, c := range commands {
			c.result(nil).ended("ok")
			equal(u, "the caller's variable", u.read(fmt.Sprint("out", i)), fmt.Sprintln(i%2))
		}
		equal(u, "the servers", len(ask[ocrun.Status](u, "daemon", "status").Servers), 2)

		prompt, script := model.Prompt(oc.Shell("sleep 600"))
		waiting := u.command("run", "--json", prompt).start()
		u.eventually("the command runs", func() bool { return u.running("sleep 600") })
		u.ok("daemon", "stop")
		waiting.result(script).ended("interrupted")
		equal(u, "the processes left", fmt.Sprint(processesOf(u.home)), "map[]")
	})
}

func TestIdleServersAndDaemonExit(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	u.settings("[daemon]\nserver_idle_exit = \"1s\"\nidle_exit = \"2s\"\n")
	u.run(steps{oc.Text("ok")}).ended("ok")
	u.eventually("the server has gone", func() bool { return len(ask[ocrun.Status](u, "daemon", "start").Servers) == 0 })
	u.eventually("the daemon has gone", func() bool { return len(processesOf(u.home)) == 0 })
}
