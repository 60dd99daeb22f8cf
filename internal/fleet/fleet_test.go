package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/fleet/bus"
	"github.com/ocrun/ocrun/internal/fleet/hub"
	"github.com/ocrun/ocrun/internal/fleet/natstest"
)

// runThrough submits jobs to three nodes, with a fault after each third of them.
func (s *simulation) runThrough(faults ...func()) {
	const batch = 20
	laptop := s.join("laptop", 0)
	for _, name := range []string{"a", "b", "c"} {
		s.join(name, 2)
	}
	jobs := batch * (len(faults) + 1)
	for i := range jobs {
		if i > 0 && i%batch == 0 {
			faults[i/batch-1]()
		}
		s.submit(laptop, fmt.Sprint(i))
	}
	s.eventually("every job is listed as done", func() bool {
		sessions, _ := laptop.Elsewhere(s.ctx)
		done := 0
		for _, session := range sessions {
			if session.State == ocrun.StateIdle && s.startedOn(session.ID) == "["+session.Node+"]" {
				done++
			}
		}
		return done == jobs
	})
	s.checkExactlyOnce(jobs)
}

func TestHubRestarts(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	s.runThrough(s.restartHub, s.restartHub)
}

func TestClusterLosesItsLeader(t *testing.T) {
	t.Parallel()
	cluster, s := natstest.NewCluster(t), withoutHub(t)
	s.reload = func() { cluster.Admit(s.dir.Accounts()) }
	must(s.dir.Adopt(s.ctx, hub.Cluster{URLs: cluster.URLs()}, func(error) { s.reload() }))(t)
	s.runThrough(cluster.LoseLeader)
}

func TestRedeliveryNeverStartsAJobAgain(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	laptop, first := s.join("laptop", 0), s.join("first", 1)
	id := s.submit(laptop, "job")
	s.eventually("it starts", func() bool { return s.started() == 1 })

	// The queue is in order, so once the marker has started, the repeat has been dealt with.
	offerAgain := func(marker string) {
		if err := laptop.member.Load().bus.Enqueue(s.ctx, "+", ocrun.FleetJob{Prompt: ocrun.Prompt{Text: "Do it.", Key: "job"}}); err != nil {
			t.Fatal(err)
		}
		behind := s.submit(laptop, marker)
		s.eventually(marker, func() bool { return s.startedOn(behind) != "[]" })
	}
	offerAgain("to the node that has it")
	first.Host.(*simulatedHost).closeSession(id)
	s.eventually("the node forgets it", func() bool { return !first.member.Load().node.Holds(id) })
	offerAgain("to the node that has closed it")
	first.Close()
	s.join("second", 1)
	offerAgain("to another node")
	s.checkExactlyOnce(4)
}

func TestClaimedJobWaitsForItsNode(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	laptop, dying := s.join("laptop", 0), s.machine(t.TempDir())
	stall := make(chan string, 1)
	dying.Host.(*simulatedHost).stall = stall
	must(dying.Join(s.ctx, ocrun.Membership{Invitation: s.invite("dying"), Capacity: 1}))(t)
	id := s.submit(laptop, "job")
	<-stall
	dying.Close()

	s.join("other", 1)
	behind := s.submit(laptop, "marker")
	s.eventually("the other node works", func() bool { return s.startedOn(behind) != "[]" })
	listed := must(laptop.Elsewhere(s.ctx))(t)
	if !slices.ContainsFunc(listed, func(s ocrun.Session) bool {
		return s.ID == id && s.Node == "dying" && s.Liveness == ocrun.LivenessUnknown
	}) {
		t.Errorf("the jobs are listed as %+v", listed)
	}
	if err := s.machine(dying.Dir).Resume(); err != nil {
		t.Fatal(err)
	}
	s.eventually("the journal starts it", func() bool { return s.startedOn(id) == "[dying]" })
	s.checkExactlyOnce(2)
}

func TestInterruptOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	laptop, fetching := s.join("laptop", 0), s.machine(t.TempDir())
	stall := make(chan string, 1)
	fetching.Host.(*simulatedHost).stall = stall
	must(fetching.Join(s.ctx, ocrun.Membership{Invitation: s.invite("fetching"), Capacity: 1}))(t)
	id, m := s.submit(laptop, "job"), laptop.member.Load()
	<-stall
	must(m.locate(s.ctx, id))(t) // from now on that takes no time

	impatient, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	if err := m.interrupt(impatient, message{id, bus.FirstAlias(id)}); err != nil {
		t.Fatal(err)
	}
	mail := must(m.bus.NextMail(s.ctx, id, 0))(t)
	if mail == nil || must(m.bus.Open(s.ctx, mail))(t).Interrupt != bus.FirstAlias(id) {
		t.Errorf("the mail for the node is %+v, want the interrupt", mail)
	}
}

func TestLabelsChooseTheNode(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	laptop := s.join("laptop", 0, "gpu", "linux")
	s.join("plain", 4, "linux")
	both, named := s.submit(laptop, "both", "linux", "gpu"), s.submit(laptop, "named", "plain")
	s.eventually("the plain node works", func() bool { return s.startedOn(named) == "[plain]" })
	s.join("big", 1, "gpu", "linux", "arm")
	s.eventually("the other job starts", func() bool { return s.started() == 2 })
	if on := s.startedOn(both); on != "[big]" {
		t.Errorf("the job for a GPU started on %s", on)
	}
}

func TestNodeServesOnlyFleetSessions(t *testing.T) {
	t.Parallel()
	s := simulate(t)
	builder := s.machine(t.TempDir())
	builder.API = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, "%q", r.URL.RequestURI()+string(body)+r.Header.Get("Ocrun-Directory"))
	})
	must(builder.Join(s.ctx, ocrun.Membership{Invitation: s.invite("builder")}))(t)
	client, id := s.join("laptop", 0).member.Load().peer("builder").client(), bus.SessionID("laptop", "key")
	client.Dir = "/project"

	for _, route := range []string{
		"GET /v1/sessions", "POST /v1/sessions", "GET /v1/sessions/abcdefghij", "GET /v1/sessions/a", "GET /v1/sessions/last",
		"POST /v1/sessions/abcdefghij/messages", "GET /v1/sessions/abcdefghij?session=" + id,
		"POST /v1/sessions/" + id + "/fork", "POST /v1/sessions/" + id + "/merge",
		"GET /v1/requests", "POST /v1/requests/abc/reply", "GET /v1/audit", "GET /v1/search?text=a", "GET /v1/cost", "GET /v1/changes",
		"GET /v1/transcript?session=opencode://session/ses_1", "GET /v1/accounts", "PUT /v1/trust", "POST /v1/profiles", "POST /v1/install",
		"POST /v1/gc", "DELETE /v1/daemon", "PUT /v1/fleet/drain", "DELETE /v1/fleet/membership",
	} {
		method, path, _ := strings.Cut(route, " ")
		if err := client.Do(s.ctx, method, path, nil, nil); !errors.Is(err, ocrun.ErrForbidden) {
			t.Errorf("%s gave %v, want a refusal", route, err)
		}
	}
	for route, want := range map[string]string{
		"GET /v1/search?all=true&store=/db&session=" + id + "&session=last": "/v1/search?session=" + id,
		"POST /v1/sessions/" + id + "/resume":                               "/v1/sessions/" + id + "/resume?session=" + id,
	} {
		var got string
		method, path, _ := strings.Cut(route, " ")
		if err := client.Do(s.ctx, method, path, ocrun.Caller{Env: []string{"PATH=/theirs"}}, &got); err != nil || got != want {
			t.Errorf("%s reached the API as %q, %v; want %q", route, got, err, want)
		}
	}
}

func TestCredentialIsPrivate(t *testing.T) {
	t.Parallel()
	f := simulate(t).join("laptop", 0)
	if mode := must(os.Stat(f.file()))(t).Mode().Perm(); mode != 0o600 {
		t.Errorf("the credential's mode is %v", mode)
	}
}
