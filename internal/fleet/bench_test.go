package fleet

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/fleet/durable"
)

// BenchmarkSimulatedDispatch has 200 simulated nodes empty a queue of 10,000
// jobs. Run it with -benchtime 1x. The hub and all the nodes share this machine's
// CPUs and disk, so beside the rate it reports what a job costs of each.
func BenchmarkSimulatedDispatch(b *testing.B) {
	const nodes, jobs, submitters = 200, 10_000, 16
	var submitting, dispatching, listing, cpu time.Duration
	for b.Loop() {
		s := simulate(b)
		// A running hub would reload its roster for each of them.
		s.server.Close()
		invitations := make([]string, nodes)
		for i := range invitations {
			invitations[i] = s.invite(fmt.Sprint("node", i))
		}
		s.restartHub()
		laptop, fleet := s.join("laptop", 0), make([]*Fleet, nodes)
		for i := range fleet {
			fleet[i] = s.machine(b.TempDir())
			must(fleet[i].Join(s.ctx, ocrun.Membership{Invitation: invitations[i]}))(b)
		}

		began := time.Now()
		var working sync.WaitGroup
		for first := range submitters {
			working.Go(func() {
				for i := first; i < jobs; i += submitters {
					s.submit(laptop, fmt.Sprint(i))
				}
			})
		}
		working.Wait()
		submitting += time.Since(began)

		began, used := time.Now(), cpuTime(b)
		for i, f := range fleet {
			working.Go(func() { must(f.Join(s.ctx, ocrun.Membership{Invitation: invitations[i], Capacity: 4}))(b) })
		}
		s.eventually("every job has started", func() bool { return s.started() == jobs })
		dispatching, cpu = dispatching+time.Since(began), cpu+cpuTime(b)-used
		working.Wait()
		s.checkExactlyOnce(jobs)

		must(laptop.Elsewhere(s.ctx))(b) // it waits for the nodes' last reports
		watcher := s.join("watcher", 0)
		began = time.Now()
		if listed := len(must(watcher.Elsewhere(s.ctx))(b)); listed != jobs {
			b.Fatalf("%d sessions are listed", listed)
		}
		listing += time.Since(began)
	}
	total := float64(b.N * jobs)
	b.ReportMetric(total/submitting.Seconds(), "submitted/s")
	b.ReportMetric(total/dispatching.Seconds(), "dispatched/s")
	b.ReportMetric(cpu.Seconds()*1000/total, "cpu-ms/job")
	b.ReportMetric(cpu.Seconds()/dispatching.Seconds(), "cpus-busy")
	b.ReportMetric(listing.Seconds()*1000/float64(b.N), "cold-list-ms")
	b.ReportMetric(syncTime(b).Seconds()*1000, "synced-write-ms")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func syncTime(b *testing.B) time.Duration {
	const writes = 200
	path, began := b.TempDir()+"/file", time.Now()
	for i := range writes {
		if err := durable.Write(path, i); err != nil {
			b.Fatal(err)
		}
	}
	return time.Since(began) / writes
}
