package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// busywork never repeats itself, and never ends.
func busywork() oc.Step {
	return oc.Forever(oc.Func(func(oc.Request) oc.Step { return oc.Shell(fmt.Sprint("echo ", serial.Add(1))) }))
}

func TestStepAndCostLimitsCoverSubagents(t *testing.T) {
	each(t, func(u *user) {
		prompt, child := model.Prompt(busywork())
		stepped := u.run(steps{oc.Delegate("general", prompt), oc.Text("never")}, "--max-steps", "3").ended("limit/steps")
		equal(u, "the model calls", len(stepped.script.Requests())+len(child.Requests()), 3)
		equal(u, "the steps", *stepped.Steps, 3)

		spent := u.run(steps{oc.Sub(busywork()), oc.Text("never")}, "--max-cost", fmt.Sprint(2.5*oc.StepCost)).ended("limit/cost")
		equal(u, "the cost in steps", inSteps(*spent.CostUSD), 3)
		u.send(spent.Session, steps{oc.Text("limits are per turn")}).ended("ok")
	})
}

func TestACallThatFailsInSilenceLeavesTheAnswer(t *testing.T) {
	each(t, func(u *user) {
		announced := oc.Parallel(oc.Text("Let me run that."), oc.Shell("true"))
		refused := u.run(steps{announced}, "--max-steps", "1").ended("limit/steps")
		equal(u, "the text at a limit", refused.Text, "Let me run that.")
		equal(u, "the transcript's answer", u.ok("transcript", refused.Session, "--view", "answer"), "Let me run that.\n")
		failed := u.run(steps{announced, oc.Fail(400, "No.")}).ended("failed/model")
		equal(u, "the text before a failure", failed.Text, "Let me run that.")
		equal(u, "the text of a turn that said nothing", u.send(failed.Session, steps{oc.Fail(400, "No.")}).ended("failed/model").Text, "")
	})
}

func TestTimeLimitStopsTheTool(t *testing.T) {
	each(t, func(u *user) {
		warm := u.run(steps{oc.Text("warm")}).ended("ok")
		nap := fmt.Sprint("sleep 600.", serial.Add(1))
		u.send(warm.Session, steps{oc.Shell(nap), oc.Text("never")}, "--timeout", "2s").ended("limit/time")
		equal(u, "the tool is left", u.running(nap), false)
	})
}

func TestIdleLimit(t *testing.T) {
	each(t, func(u *user) {
		// This one ends while OpenCode still sets the directory up, which must not spoil that.
		early := u.run(steps{oc.Stall("")}, "--idle-timeout", "50ms").ended("limit/idle")
		u.send(early.Session, steps{oc.Text("Unspoilt.")}, "--idle-timeout", "1m").ended("ok")
		stalled := u.run(steps{oc.Sub(oc.Stall("one chunk"))}, "--idle-timeout", "1s").ended("limit/idle")

		// The approval and the tool each outlast the limit, which a loaded machine must not reach.
		prompt, script := model.Prompt(oc.Shell("sleep 7; git push"), oc.Text("patient"))
		c := u.command("send", stalled.Session, "--json", "--idle-timeout", "6s", prompt).start()
		request := u.event(stalled.Session, ocrun.EventRequestOpened).Request
		time.Sleep(7 * time.Second) // the person is slow
		u.ok("approve", request.ID)
		c.result(script).ended("ok")
	})
}

func TestLoopsEndByThemselves(t *testing.T) {
	each(t, func(u *user) {
		looped := u.run(steps{oc.Forever(oc.Shell("echo same"))}).ended("limit/loop")
		advised := slices.IndexFunc(looped.results(), func(result string) bool { return strings.Contains(result, "you are repeating") })
		if calls := len(looped.script.Requests()); advised < 1 || calls > 12 {
			u.Errorf("advice came with result %d, and the end after %d calls", advised, calls)
		}
	})
}

func TestDailyBudget(t *testing.T) {
	t.Parallel()
	u := alone(t, newest())
	u.settings(fmt.Sprintf("daily_budget = %g\n", 3.5*oc.StepCost))
	u.run(steps{oc.Shell("true"), oc.Text("ok")}).ended("ok")
	equal(u, "the steps left in the budget", *u.run(steps{busywork()}).ended("limit/cost").Steps, 2)
	u.ocrun("run", "more").refused("daily_budget")
}
