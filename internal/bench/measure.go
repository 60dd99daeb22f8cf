package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// race times each contender in turn, round after round, so that the machine's
// moods fall on all alike. It returns their medians.
func race(warmUps, rounds int, contenders ...func()) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for round := range warmUps + rounds {
		for i, contender := range contenders {
			// OpenCode stays busy after a turn, most of all with snapshots on, which the next must not pay for.
			time.Sleep(300 * time.Millisecond)
			if took := timed(contender); round >= warmUps {
				times[i] = append(times[i], took)
			}
		}
	}
	medians := make([]time.Duration, len(times))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	return medians
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
func mb(bytes int) string       { return fmt.Sprintf("%d MB", bytes>>20) }

func row(name, figure, format string, args ...any) {
	fmt.Println(strings.TrimRight(fmt.Sprintf("  %-46s %12s   ", name, figure)+fmt.Sprintf(format, args...), " "))
}

// versus prints a peer's time, and how many times faster ocrun is.
func versus(name string, peer, ours time.Duration) {
	row(name, ms(peer), "ocrun is %.2fx as fast", float64(peer)/float64(ours))
}

// processes returns the pids of those that work for the rig's home.
func (r *rig) processes() (pids []int) {
	for _, entry := range must(os.ReadDir("/proc")) {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			env, _ := os.ReadFile("/proc/" + entry.Name() + "/environ") // it may just have ended
			program, _ := os.Readlink("/proc/" + entry.Name() + "/exe")
			if bytes.Contains(env, []byte("HOME="+r.home.Dir+"\x00")) || strings.HasPrefix(program, r.home.Dir) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// memory returns a field of a process's smaps_rollup, such as "Pss:", in bytes.
func memory(pid int, field string) int { return kilobytes(pid, "smaps_rollup", field) << 10 }

// peakMemory returns the most that a process has held, in bytes.
func peakMemory(pid int) int { return kilobytes(pid, "status", "VmHWM:") << 10 }

func kilobytes(pid int, file, field string) (figure int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // it may just have ended
	if _, rest, ok := strings.Cut(string(text), "\n"+field); ok {
		_, _ = fmt.Sscan(rest, &figure)
	}
	return figure
}

// peak runs work, and returns its time and the most memory that the home's
// processes held at once.
func (r *rig) peak(work func()) (took time.Duration, pss int) {
	done, most := make(chan struct{}), make(chan int, 1)
	go func() {
		for highest := 0; ; {
			sum := 0
			for _, pid := range r.processes() {
				sum += memory(pid, "Pss:")
			}
			highest = max(highest, sum)
			select {
			case <-done:
				most <- highest
				return
			case <-time.After(500 * time.Millisecond): // a sample costs CPU that the work needs
			}
		}
	}()
	func() {
		defer close(done)
		took = timed(work)
	}()
	return took, <-most
}

// cpu returns what a process has used itself, and what its ended children have.
func cpu(pid int) (own, children time.Duration) {
	stat := must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	ticks := func(i int) time.Duration { return time.Duration(must(strconv.Atoi(fields[i]))) * 10 * time.Millisecond }
	return ticks(11) + ticks(12), ticks(13) + ticks(14)
}
