package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/store"
)

func benchSleeping(r *rig) {
	dir := r.repo(20)
	r.job(r.ocrunRun(), dir, 1, 0)
	r.fill(func(tx *store.Tx) {
		copies := copier(tx, must(tx.Newest(dir)))
		for i := range 10_000 {
			copies(fmt.Sprintf("z%09d", i), fmt.Sprintf("ses_%026d", i))
		}
	})
	client := r.client(dir)
	defer client.Close()
	pid := must(client.Status(r.ctx)).PID
	row("the daemon's memory, 10,000 sessions", mb(memory(pid, "Rss:")), "")
	// The output goes to a file, so that this process takes no core to read it.
	listing := filepath.Join(r.home.Dir, "listing")
	list := func(args ...string) func() {
		return func() {
			file, cmd := must(os.Create(listing)), r.home.Command(r.ctx, dir, r.binary, args...)
			defer file.Close()
			cmd.Stdout = file
			output(cmd)
		}
	}
	times := race(1, 15, list("ls"), list("ls", "--json"))
	var listed []ocrun.Session
	if check(json.Unmarshal(must(os.ReadFile(listing)), &listed)); len(listed) != 10_001 {
		check(fmt.Errorf("ls has listed %d sessions", len(listed)))
	}
	row("ls", ms(times[0]), "")
	row("ls --json", ms(times[1]), "")
	r.pause(time.Second)
	before, _ := cpu(pid)
	r.pause(10 * time.Second)
	after, _ := cpu(pid)
	row("its memory after those", mb(memory(pid, "Rss:")), "")
	row("its CPU in ten idle seconds", ms(after-before), "")
}
