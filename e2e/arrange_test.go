package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// What the tests set up and bring about, beyond running a command.

// step gives a part of a long test a name, and patience of its own. The next part
// builds on it, so a failure ends the test.
func (u *user) step(name string, do func(*user)) {
	passed := u.Run(name, func(t *testing.T) {
		within := *u
		within.T = t
		within.allow(patience)
		do(&within)
	})
	if !passed {
		u.FailNow()
	}
}

// oldest is for a test that needs 1.x.
func oldest() oc.OpenCode {
	return slices.MinFunc(versions, func(a, b oc.OpenCode) int { return cmp.Compare(a.Major, b.Major) })
}

// allow is for a test that starts OpenCode many times, and needs more than the usual patience.
func (u *user) allow(limit time.Duration) {
	ctx, cancel := context.WithTimeout(u.Context(), limit)
	u.Cleanup(cancel)
	u.ctx = ctx
}

// heldText answers once it is released.
func heldText(text string) (step oc.Step, release func()) {
	held := make(chan struct{})
	return oc.Hold(held, oc.Text(text)), func() { close(held) }
}

// post stores a message without waiting for its turn.
func (u *user) post(session string, prompt ocrun.Prompt, script ...oc.Step) (ocrun.Receipt, *oc.Script) {
	u.Helper()
	var seen *oc.Script
	prompt.Text, seen = model.Prompt(script...)
	receipt, err := u.client().Send(u.ctx, session, prompt)
	u.must(err)
	return receipt, seen
}

func (u *user) resultOf(receipt ocrun.Receipt) ocrun.Result {
	u.Helper()
	result, err := u.client().Watch(u.ctx, receipt, nil)
	u.must(err)
	return result
}

// crash kills the "daemon", "opencode" or "both" as the kernel would, and reports
// whether there was any.
func (u *user) crash(victim string) (hit bool) {
	client := &ocrun.Client{Env: u.env, NoStart: true}
	defer client.Close()
	var pids []int
	for ; len(pids) == 0 && u.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		status, err := client.Status(u.ctx)
		if err != nil {
			continue // it is still starting after the last crash
		}
		for pid, args := range processesOf(u.home) {
			if victim != "daemon" && strings.Contains(args, "opencode serve") && !strings.Contains(args, "ocrun") {
				pids = append(pids, pid)
			}
		}
		if victim != "opencode" {
			pids = append(pids, status.PID)
		}
	}
	for _, pid := range pids {
		hit = syscall.Kill(pid, syscall.SIGKILL) == nil || hit
	}
	return hit
}

// counter is a server of the test's own that counts its requests.
func (u *user) counter() (url string, hits *atomic.Int64) {
	hits = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		fmt.Fprint(w, "the page")
	}))
	u.Cleanup(server.Close)
	return server.URL, hits
}
