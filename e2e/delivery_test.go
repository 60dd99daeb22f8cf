package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestDelivery(t *testing.T) {
	each(t, func(u *user) {
		step, release := heldText("First.")
		id, first := u.detach(steps{step})
		u.must(first.Wait(u.ctx, 1))

		u.Log("queued messages get a turn and an answer each, in order")
		second, _ := u.post(id, ocrun.Prompt{}, oc.Text("Second."))
		third, seen := u.post(id, ocrun.Prompt{}, oc.Text("Third."))
		equal(u, "the last message", u.detail(id).Messages[2].Status, ocrun.DeliveryOwed)
		release()
		equal(u, "the second answer", u.resultOf(second).Text, "Second.")
		equal(u, "the third answer", u.resultOf(third).Text, "Third.")
		equal(u, "the answers", strings.Join(u.said(id, ocrun.RoleAssistant), " "), "First. Second. Third.")
		equal(u, "the third turn's calls", len(seen.Requests()), 1)

		u.Log("a key makes a repeat return the first result")
		prompt, seen := model.Prompt(oc.Text("Once."))
		key := "--key=" + prompt
		for range 2 {
			equal(u, "the answer", strings.TrimSpace(u.ok("send", id, key, prompt)), "Once.")
		}
		equal(u, "the calls", len(seen.Requests()), 1)
		u.ocrun("send", id, key, "something else").refused("new key")
		prompt, _ = model.Prompt(oc.Text("Started once."))
		twins := []*command{u.command("run", "--json", "--key", prompt, prompt).start(), u.command("run", "--json", "--key", prompt, prompt).start()}
		equal(u, "the repeat's session", twins[0].result(nil).ended("ok").Session, twins[1].result(nil).ended("ok").Session)

		u.Log("the other major does not touch the conversation")
		for _, other := range versions {
			if other.Major != u.major {
				u.setenv("OCRUN_OPENCODE=" + other.Binary)
				u.contains(u.send(id, nil).ended("failed/resume").Error.Message, fmt.Sprintf("OpenCode %d.x", u.major), other.Version)
				u.setenv("OCRUN_OPENCODE=")
			}
		}

		u.Log("a session runs in its own directory, and says when that is gone")
		project := u.dir
		u.dir = u.repo(nil)
		u.contains(u.send(id, steps{oc.Shell("pwd"), oc.Text("Here.")}).ended("ok").results()[0], project)
		u.ocrun("send", "nosuchid", "hello").refused("nosuchid")
		u.must(os.Rename(project, project+"-moved"))
		u.contains(u.send(id, nil).ended("failed/resume").Error.Message, project)
		messages := u.detail(id).Messages
		equal(u, "the undelivered message", messages[len(messages)-1].Status, ocrun.DeliveryFailed)
		u.must(os.Rename(project+"-moved", project))
		equal(u, "the answer afterwards", u.send(id, steps{oc.Text("Back.")}).ended("ok").Text, "Back.")
	})
}

func TestSteering(t *testing.T) {
	each(t, func(u *user) {
		steer := ocrun.Prompt{Steer: true}
		stored := func(id string, n int) {
			u.eventually("the turn has the steering message", func() bool { return u.detail(id).Messages[n].Turn != 0 })
		}

		u.Log("during a tool call, and past a queued message")
		id, _ := u.detach(steps{oc.Shell("until [ -e go ]; do sleep 0.02; done"), oc.Text("Unsteered.")})
		u.event(id, ocrun.EventToolStarted)
		queued, _ := u.post(id, ocrun.Prompt{}, oc.Text("Queued."))
		steering, _ := u.post(id, steer, oc.Text("Steered."))
		stored(id, 2)
		u.write("go", "")
		result := u.resultOf(steering)
		equal(u, "the steered turn", fmt.Sprint(result.Turn, result.Text), "1Steered.")
		equal(u, "the queued message's answer", u.resultOf(queued).Text, "Queued.")

		u.Log("while the model writes its last answer")
		step, release := heldText("Too early.")
		_, seen := u.post(id, ocrun.Prompt{}, step)
		u.must(seen.Wait(u.ctx, 1))
		steering, _ = u.post(id, steer, oc.Text("Heard."))
		stored(id, 4)
		release()
		equal(u, "the answer", u.resultOf(steering).Text, "Heard.")

		u.Log("into a turn that fails before the model sees it")
		held := make(chan struct{})
		_, seen = u.post(id, ocrun.Prompt{}, oc.Hold(held, oc.Fail(400, "No.")))
		u.must(seen.Wait(u.ctx, 1))
		steering, _ = u.post(id, steer, oc.Text("Still heard."))
		stored(id, 6)
		close(held)
		equal(u, "the answer", u.resultOf(steering).Text, "Still heard.")

		u.Log("with no turn running, and racing with the ends of turns")
		var receipts []ocrun.Receipt
		for range 8 {
			receipt, _ := u.post(id, steer, oc.Forever(oc.Text("Raced.")))
			receipts = append(receipts, receipt)
		}
		for _, receipt := range receipts {
			equal(u, "the answer", u.resultOf(receipt).Text, "Raced.")
		}
		said := strings.Join(u.said(id, ocrun.RoleUser), "\n")
		for _, message := range u.detail(id).Messages {
			equal(u, "the copies of "+message.Summary, strings.Count(said, message.Summary), 1)
			equal(u, "the status of "+message.Summary, message.Status, ocrun.DeliveryDelivered)
		}
	})
}
