package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

func TestFleetFaults(t *testing.T) {
	t.Parallel()
	team := newFleetTeam(t)
	fleetFaults(team, 8, 1, "tls", []string{team.address}, func() { team.killHub(); team.serve() })
}

// fleetFaults runs jobs on three nodes while one is killed, one is cut off from
// the hub's addresses, and the hub is struck.
func fleetFaults(team *fleetTeam, jobs, capacity int, scheme string, addresses []string, strikeHub func()) {
	u, client := team.user, team.client()
	var cables []*fleetCable
	var through []string
	for _, address := range addresses {
		cables = append(cables, newFleetCable(u, address))
		through = append(through, cables[len(cables)-1].url(scheme))
	}
	setCut := func(cut bool) {
		for _, cable := range cables {
			cable.set(cut)
		}
	}
	nodes := map[string]*user{}
	for name, address := range map[string]string{"killed": "", "cut": strings.Join(through, ","), "steady": ""} {
		nodes[name] = fleetMachine(u.T, newest())
		team.join(nodes[name], name, address, "--capacity", fmt.Sprint(capacity))
	}

	// The model holds its answers, so that each fault meets turns in progress and a queue that is not empty.
	type job struct {
		ocrun.Receipt
		prompt string
		script *oc.Script
		result ocrun.Result
		err    error
	}
	all, halves := make([]job, jobs), []chan struct{}{make(chan struct{}), make(chan struct{})}
	var watching sync.WaitGroup
	for i := range all {
		j := &all[i]
		j.prompt, j.script = model.Prompt(oc.Forever(oc.Hold(halves[i*2/jobs], oc.Text(fmt.Sprint("Done ", i)))))
		var err error
		j.Receipt, err = client.Start(u.ctx, ocrun.Job{Prompt: ocrun.Prompt{Text: j.prompt, Attached: true}, Fleet: true, Retry: 1})
		u.must(err)
		watching.Go(func() { j.result, j.err = client.Watch(u.ctx, j.Receipt, nil) })
	}
	begun := func(some []job) (count int) {
		for i := range some {
			count += min(len(some[i].script.Requests()), 1)
		}
		return count
	}
	on := func(node string) []ocrun.Session {
		return slices.DeleteFunc(team.sessions(), func(s ocrun.Session) bool { return s.Node != node })
	}
	u.eventually("every node is full", func() bool { return begun(all) >= 3*capacity })
	equal(u, "the jobs that have begun", begun(all), 3*capacity)
	crashed, stranded := on("killed"), on("cut")
	equal(u, "the jobs on the two nodes", len(crashed)+len(stranded), 2*capacity)

	u.must(syscall.Kill(nodes["killed"].daemonPID(), syscall.SIGKILL))
	setCut(true)
	team.slowly("their sessions read unknown", func() bool {
		return !slices.ContainsFunc(append(on("cut"), on("killed")...), func(s ocrun.Session) bool { return s.Liveness != ocrun.LivenessUnknown })
	})
	u.contains(fmt.Sprint(ask[ocrun.CostReport](u, "cost").Missing), "the node cut", "the node killed")
	prompt, letter := model.Prompt(oc.Text("Got it."))
	u.contains(u.ocrun("send", "-d", stranded[0].ID, prompt).stderr.String(), "waits")

	close(halves[0])
	for _, session := range stranded {
		nodes["cut"].wait(session.ID).ended("ok")
	}
	u.eventually("the steady node reaches the second half", func() bool { return begun(all[jobs/2:]) > 0 })
	strikeHub()
	equal(u, "model calls for a message to a node that is cut off", len(letter.Requests()), 0)
	nodes["killed"].ok("daemon", "start")
	setCut(false)
	close(halves[1])
	watching.Wait()

	holders := map[string][]string{}
	for name, node := range nodes {
		for _, session := range ask[[]ocrun.Session](node, "ls") {
			holders[session.ID] = append(holders[session.ID], name)
		}
	}
	equal(u, "the sessions on the nodes", len(holders), jobs)
	for i := range all {
		j := &all[i]
		if j.err != nil || j.result.Outcome != ocrun.OutcomeOK || j.result.Text != fmt.Sprint("Done ", i) {
			u.Errorf("job %d on %v ended with %+v, %v, %v", i, holders[j.Session], j.result, j.result.Error, j.err)
		}
		equal(u, "the nodes that have "+j.Session, len(holders[j.Session]), 1)
		equal(u, "the prompts in "+j.Session, strings.Count(u.ok("transcript", j.Session, "--json"), `"text":"`+j.prompt), 1)
		// A turn that the kill cut short goes on in its own conversation.
		if !slices.ContainsFunc(crashed, func(s ocrun.Session) bool { return s.ID == j.Session }) {
			equal(u, "the model calls of "+j.Session, len(j.script.Requests()), 1)
		}
	}
	equal(u, "the answer to the message that waited", u.wait(stranded[0].ID).Text, "Got it.")
	equal(u, "its model calls", len(letter.Requests()), 1)
	team.slowly("the hub has caught up", func() bool {
		sessions := team.sessions()
		return len(sessions) == jobs && !slices.ContainsFunc(sessions, func(s ocrun.Session) bool { return s.State != ocrun.StateIdle || s.Liveness != ocrun.LivenessOnline })
	})
}
