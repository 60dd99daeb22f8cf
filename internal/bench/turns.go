package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
)

func (r *rig) oneCall(run way, dir string) func() { return func() { r.job(run, dir, 1, 0) } }

func benchTurn(r *rig) {
	dir, plain, lean := r.repo(20), r.serve(false), r.serve(true)
	defer plain.stop()
	defer lean.stop()
	client := r.client(dir)
	defer client.Close()
	viaClient := func(_, prompt string) { must(client.Run(r.ctx, ocrun.Job{Prompt: ocrun.Prompt{Text: prompt}}, nil)) }
	ours := r.oneCall(r.ocrunRun(), dir)

	// A server speeds up with use, so each gets two turns a round.
	floor := r.oneCall(lean.overHTTP, dir)
	warm := race(8, 31, ours, floor, r.oneCall(viaClient, dir), floor, r.oneCall(plain.overHTTP, dir), r.oneCall(plain.attachedRun, dir))
	acpx := r.acpx()
	kept, stop := acpx.warm(dir)
	defer stop()
	// The slow ones get fewer rounds, and ocrun again beside them.
	peers := race(1, 7, ours, r.oneCall(r.bareRun(), dir), r.oneCall(acpx.oneShot(), dir), r.oneCall(kept, dir))
	row("ocrun run", ms(warm[0]), "")
	row("the Go client", ms(warm[2]), "its own share is %s", ms(warm[2]-warm[3]))
	row("raw HTTP", ms(warm[4]), "")
	row("raw HTTP, snapshots and watchers off", ms(warm[1]), "ocrun's own share is %s", ms(warm[0]-warm[1]))
	versus("opencode run, against a warm server", warm[5], warm[0])
	row("ocrun run, beside the slow ones", ms(peers[0]), "")
	versus("opencode run", peers[1], peers[0])
	versus("acpx exec", peers[2], peers[0])
	versus("acpx, warm: a further turn in its session", peers[3], peers[0])
}

func benchCold(r *rig) {
	dir := r.repo(20)
	stop := func() { r.ocrun(dir, "daemon", "stop") }
	times := race(1, 5, r.oneCall(r.ocrunRun(), dir), stop, r.oneCall(r.bareRun(), dir))
	row("ocrun run, with no daemon", ms(times[0]), "")
	versus("opencode run", times[2], times[0])
}

func benchHeadless(r *rig) {
	dir := r.repo(20)
	times := race(1, 5, r.oneCall(r.ocrunRun("--mode", "headless"), dir), r.oneCall(r.bareRun(), dir))
	row("opencode run", ms(times[1]), "")
	row("ocrun run --mode headless", ms(times[0]), "%.2fx the time", float64(times[0])/float64(times[1]))
}

func (r *rig) repositories(count int) (dirs []string) {
	for range count {
		dirs = append(dirs, r.repo(20))
	}
	return dirs
}

const think = 200 * time.Millisecond

func benchParallel(r *rig) {
	// Each way has had one turn, and meets 16 new repositories.
	measure := func(run way) (time.Duration, int) {
		r.job(run, r.repo(20), 1, 0)
		dirs := r.repositories(16)
		return r.peak(func() { r.jobs(run, dirs, 5, think) })
	}
	ours, ourMemory := measure(r.ocrunRun())
	r.ocrun("/", "daemon", "stop")
	row("16 x ocrun run", ms(ours), "%s", mb(ourMemory))
	lean := r.serve(true)
	floor, floorMemory := measure(lean.overHTTP)
	lean.stop()
	row("raw HTTP, snapshots and watchers off", ms(floor), "%s", mb(floorMemory))
	peer, peerMemory := measure(r.bareRun())
	row("16 x opencode run", ms(peer), "%s; ocrun is %.2fx as fast, in %.2f of the memory",
		mb(peerMemory), float64(peer)/float64(ours), float64(ourMemory)/float64(peerMemory))
}

func benchCrowd(r *rig) {
	dirs := r.repositories(64)
	client := r.client("/")
	defer client.Close()
	r.job(r.ocrunRun(), dirs[0], 1, 0)
	status := must(client.Status(r.ctx))
	// The server's pid is its keeper's.
	children := must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", status.Servers[0].PID)))
	var server int
	for _, list := range children {
		_, _ = fmt.Sscan(strings.TrimSpace(string(must(os.ReadFile(list)))), &server) // most threads have none
	}
	daemon, sandboxes := cpu(status.PID)
	opencode, _ := cpu(server)
	took := timed(func() { r.jobs(r.ocrunRun(), dirs, 5, think) })
	daemonAfter, sandboxesAfter := cpu(status.PID)
	opencodeAfter, _ := cpu(server)
	used := opencodeAfter - opencode
	row("64 sessions at once, all finished", ms(took), "")
	row("OpenCode's CPU", ms(used), "")
	row("the daemon's CPU", ms(daemonAfter-daemon), "%.1f%% of OpenCode's", 100*float64(daemonAfter-daemon)/float64(used))
	row("the sandboxes' CPU, with their commands", ms(sandboxesAfter-sandboxes), "%.1f%% of OpenCode's", 100*float64(sandboxesAfter-sandboxes)/float64(used))
}
