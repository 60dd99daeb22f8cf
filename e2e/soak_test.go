//go:build long

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

var (
	soakTime  = flag.Duration("soak", 30*time.Minute, "how long TestSoak runs")
	soakPause = flag.Duration("soak-pause", 0, "TestSoak's rest between sessions")
)

// vitals are what must stay flat in the daemon, and bounded in OpenCode.
type vitals struct{ megabytes, goroutines, descriptors, serverMegabytes int }

func residentMegabytes(pid int) int {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident, shared int
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared)
	return (resident - shared) * os.Getpagesize() >> 20
}

func (u *user) takeVitals() (pid int, v vitals) {
	status := ask[ocrun.Status](u, "daemon", "status")
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", status.PID))
	u.must(err)
	v = vitals{megabytes: residentMegabytes(status.PID), goroutines: status.Goroutines, descriptors: len(descriptors)}
	for pid, args := range processesOf(u.home) {
		if strings.Contains(args, "opencode serve") {
			v.serverMegabytes = max(v.serverMegabytes, residentMegabytes(pid))
		}
	}
	return status.PID, v
}

func TestSoak(t *testing.T) {
	eachAlone(t, func(u *user) {
		ctx, cancel := context.WithTimeout(u.Context(), *soakTime+patience)
		defer cancel()
		u.ctx = ctx
		u.ok("daemon", "start")
		first, _ := u.takeVitals()
		var samples []vitals
		for end := time.Now().Add(*soakTime); time.Now().Before(end); time.Sleep(*soakPause) {
			soakSession(u, len(samples))
			pid, now := u.takeVitals()
			equal(u, "the daemon's pid", pid, first)
			samples = append(samples, now)
		}

		// The first quarter is the warm-up.
		quarter := len(samples) / 4
		median := func(part []vitals, field func(vitals) int) int {
			part = slices.SortedFunc(slices.Values(part), func(a, b vitals) int { return field(a) - field(b) })
			return field(part[len(part)/2])
		}
		for name, measure := range map[string]struct {
			field func(vitals) int
			slack int
		}{
			"megabytes":   {func(v vitals) int { return v.megabytes }, 10},
			"goroutines":  {func(v vitals) int { return v.goroutines }, 6},
			"descriptors": {func(v vitals) int { return v.descriptors }, 6},
		} {
			early, late := median(samples[quarter:2*quarter], measure.field), median(samples[3*quarter:], measure.field)
			if u.Logf("the daemon's %s: %d, and then %d", name, early, late); late > early+measure.slack {
				u.Errorf("the daemon's %s have grown", name)
			}
		}
		peak := slices.MaxFunc(samples, func(a, b vitals) int { return a.serverMegabytes - b.serverMegabytes }).serverMegabytes
		if u.Logf("%d sessions; OpenCode's peak was %d MB", len(samples), peak); peak == 0 || peak > 1536 {
			u.Error("OpenCode was not found, or has grown past the size at which it is replaced")
		}
	})
}

// soakSession is one session's life. Each round has another kind.
func soakSession(u *user, round int) {
	if round%5 == 0 {
		u.dir = u.repo(map[string]string{"README.md": "A project.\n"})
	}
	work := steps{oc.Write(fmt.Sprint("file", round), "x"), oc.Shell("seq 5000"), oc.Text("Done.")}
	switch round % 6 {
	case 0:
		u.run(work, "-w").ended("ok")
		u.ok("diff", "last")
	case 1:
		u.run(steps{oc.Sub(oc.Shell("true"), oc.Text("child")), oc.Text("Done.")}).ended("ok")
		u.ok("transcript", "last")
	case 2:
		id, _ := u.detach(steps{oc.Shell("git push"), oc.Text("Refused.")})
		u.ok("deny", u.pending(id, ocrun.Request{}).ID)
		u.wait(id).ended("ok")
	case 3:
		id, script := u.detach(steps{oc.Background("sleep 600"), oc.Stall("thinking")})
		u.must(script.Wait(u.ctx, 2))
		u.ok("interrupt", id)
	case 4:
		u.run(steps{oc.Fail(400, "{}")}).ended("failed/model")
		u.ok("cost")
	case 5:
		u.run(work, "--check", "true").ended("ok")
		u.ok("rewind", "last")
	}
	u.send("last", steps{oc.Text("Again.")}).ended("ok")
	if round%2 == 0 {
		u.ok("close", "--force", "last")
	}
}
