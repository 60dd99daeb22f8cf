package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/bench/storegen"
)

// ccusage installs that program, and returns its native binary.
func (r *rig) ccusage() string {
	dir := filepath.Join(must(os.UserCacheDir()), "ocruntest", "ccusage")
	pattern := filepath.Join(dir, "node_modules", "@ccusage", "*", "bin", "ccusage")
	if len(must(filepath.Glob(pattern))) == 0 {
		output(exec.CommandContext(r.ctx, "npm", "install", "--prefix", dir, "ccusage@20.0.24"))
	}
	found := must(filepath.Glob(pattern))
	if len(found) == 0 {
		check(fmt.Errorf("there is no %s", pattern))
	}
	check(os.Chmod(found[0], 0o755))
	return found[0]
}

func benchHistory(r *rig) {
	dir, ccusage := r.repo(1), r.ccusage()
	path := r.userStore()
	stored := must(storegen.Write(r.ctx, path, storegen.Spec{Major: r.major(), Sessions: 2000, Calls: 20, Directory: dir}))
	id := stored.IDs[len(stored.IDs)/2]
	export := []string{"export", id}
	if r.major() == 2 {
		export = []string{"session", "export", "--standalone", id}
	}

	var ours ocrun.CostReport
	var theirs struct{ Totals struct{ TotalCost float64 } }
	times := race(1, 5,
		func() { check(json.Unmarshal([]byte(r.ocrun(dir, "cost", "--all", "--json")), &ours)) },
		func() {
			check(json.Unmarshal([]byte(output(r.home.Command(r.ctx, dir, ccusage, "opencode", "session", "--json", "--offline"))), &theirs))
		},
		func() { r.ocrun(dir, "transcript", "--json", "opencode://session/"+id) },
		func() { output(r.home.Command(r.ctx, dir, r.home.OpenCode.Binary, export...)) },
		func() {
			if !strings.Contains(r.ocrun(dir, "search", "--all", storegen.Needle), stored.IDs[0]) {
				check(errors.New("the search has missed"))
			}
		})
	if math.Abs(*ours.TotalUSD-theirs.Totals.TotalCost) > 0.01 {
		check(fmt.Errorf("ocrun's total is %v, and ccusage's %v", *ours.TotalUSD, theirs.Totals.TotalCost))
	}
	row("the store: 2,000 sessions, 40,000 calls", mb(int(must(os.Stat(path)).Size())), "")
	row("cost --all", ms(times[0]), "")
	versus("ccusage, with the same total", times[1], times[0])
	row("transcript", ms(times[2]), "")
	versus("opencode export", times[3], times[2])
	row("a search of everything", ms(times[4]), "")
	if r.major() == 2 { // on 1.x it would take 5 GB
		r.scanTenfold(dir)
	}
}

// scanTenfold replaces the user's store with one of ten times the size, to show
// how the commands that read all of it grow.
func (r *rig) scanTenfold(dir string) {
	path := r.userStore()
	scans := [][]string{{"cost", "--all"}, {"search", "--all", storegen.Needle}}
	var usual []string
	for _, args := range scans {
		_, peak := r.withNewDaemon(dir, args...)
		usual = append(usual, mb(peak))
	}
	r.ocrun("/", "daemon", "stop")
	check(os.RemoveAll(filepath.Dir(path)))
	must(storegen.Write(r.ctx, path, storegen.Spec{Major: r.major(), Sessions: 20_000, Calls: 20, Directory: dir}))
	row("ten times as many", mb(int(must(os.Stat(path)).Size())), "")
	for i, args := range scans {
		took, peak := r.withNewDaemon(dir, args...)
		row(strings.Join(args[:2], " "), ms(took), "the daemon's peak is %s, and was %s", mb(peak), usual[i])
	}
}

// withNewDaemon runs a command, and returns its time and the most memory that its daemon held.
func (r *rig) withNewDaemon(dir string, args ...string) (took time.Duration, peak int) {
	r.ocrun("/", "daemon", "stop")
	client := r.client(dir)
	defer client.Close()
	pid := must(client.Status(r.ctx)).PID
	took = timed(func() { r.ocrun(dir, args...) })
	return took, peakMemory(pid)
}
