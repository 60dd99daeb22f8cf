package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// benchCommands times the other commands through each door, on small inputs and on large ones.
func benchCommands(r *rig) {
	few := size{files: 20, sessions: 10, messages: 30, outputBytes: 1 << 10, auditEntries: 100, foreign: 2}
	many := size{files: 50_000, sessions: 10_000, messages: 5000, outputBytes: 10 << 20, auditEntries: 1_000_000, foreign: 1000}
	fmt.Printf("  small: %+v\n  large: %+v\n", few, many)
	check(withRig(r.ctx, r.home.Dir+"-large", r.binary, r.home.OpenCode, func(other *rig) {
		small, large := newWorld(r, few), newWorld(other, many)
		defer small.closeDoors()
		defer large.closeDoors()
		fmt.Println("  Each cell has the ms for small and for large, and their ratio. Peak is the memory of a new daemon, for large.")
		printCells("", []string{"CLI", "Go client", "HTTP", "MCP", "console"}, "peak")
		small.restart()
		for _, c := range readings() {
			large.restart()
			printCells(c.name, c.compare(small, large), mb(peakMemory(large.pid)))
		}
		for range 5 { // a new server is slow
			small.turn("edited")
			large.turn("edited")
		}
		for _, c := range actions() {
			printCells(c.name, c.compare(small, large), "")
		}
	}))
}

func printCells(name string, cells []string, last string) {
	line := fmt.Sprintf("  %-26s", name)
	for _, cell := range cells {
		line += fmt.Sprintf("|%20s ", cell)
	}
	fmt.Println(strings.TrimRight(line+"| "+last, " "))
}

// command is one piece of work, as each door that has it is asked for it.
type command struct {
	name string
	// The forms of these are those of [world.viaCLI] and its like.
	cli, http, mcp, console string
	client                  func(*world) error
	// want is in every door's reply, unless the work has not been done.
	want string
	// before is not timed, and after is.
	before, after func(*world)
}

// compare returns a cell for each door.
func (c command) compare(small, large *world) (cells []string) {
	for _, door := range []func(*world){
		c.through((*world).viaCLI, c.cli), c.throughClient(), c.through((*world).viaHTTP, c.http),
		c.through((*world).viaMCP, c.mcp), c.through((*world).viaConsole, c.console),
	} {
		var cell string
		if door != nil {
			var a, b float64
			if err := attempt(func() { a, b = c.median(small, door), c.median(large, door) }); err != nil {
				check(fmt.Errorf("%s: %w", c.name, err))
			}
			cell = fmt.Sprintf("%6s %6s %5sx", rounded(a), rounded(b), rounded(b/a))
		}
		cells = append(cells, cell)
	}
	return cells
}

func rounded(figure float64) string {
	if figure < 9.95 {
		return fmt.Sprintf("%.1f", figure)
	}
	return fmt.Sprintf("%.0f", figure)
}

func (c command) through(via func(*world, string, io.Writer), line string) func(*world) {
	if line == "" {
		return nil
	}
	return func(w *world) {
		reply := &watcher{want: []byte(c.want)}
		if via(w, line, reply); !reply.seen && c.want != "" {
			check(fmt.Errorf("the reply to %q lacks %q", line, c.want))
		}
	}
}

func (c command) throughClient() func(*world) {
	if c.client == nil {
		return nil
	}
	return func(w *world) { check(c.client(w)) }
}

// median is in milliseconds. Slow work gets fewer rounds, and of two the
// quicker counts, since the first may have warmed something up.
func (c command) median(w *world, door func(*world)) float64 {
	const mostRounds, enough, slow = 7, 400 * time.Millisecond, 3 * time.Second
	var times []time.Duration
	for began := time.Now(); len(times) < mostRounds; {
		if c.before != nil {
			c.before(w)
		}
		times = append(times, timed(func() {
			if door(w); c.after != nil {
				c.after(w)
			}
		}))
		if spent := time.Since(began); spent > slow || spent > enough && len(times) > 1 {
			break
		}
	}
	slices.Sort(times)
	return times[(len(times)-1)/2].Seconds() * 1000
}
