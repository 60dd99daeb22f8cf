package api

import (
	"context"
	"iter"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/session"
	"github.com/ocrun/ocrun/internal/store"
)

// Fleet is the daemon's place in a fleet. It also answers when it is in none.
type Fleet interface {
	Join(ctx context.Context, membership ocrun.Membership) (ocrun.Node, error)
	Leave(ctx context.Context, force bool) (ocrun.Node, error)
	Drain(ctx context.Context, draining bool) (ocrun.Node, error)
	Nodes(ctx context.Context) ([]ocrun.Node, error)
	Submit(ctx context.Context, job ocrun.Job) (ocrun.Receipt, error)
	// Elsewhere lists the sessions that are queued, or on other machines.
	Elsewhere(ctx context.Context) ([]ocrun.Session, error)
	// Changes adds the other machines' to this one's.
	Changes(ctx context.Context) iter.Seq2[ocrun.Change, error]
	// Ledger is what other machines have spent on this one's jobs. An [ocrun.ErrUnavailable]
	// in it says what it lacks.
	Ledger(ctx context.Context, since time.Time) iter.Seq2[store.Spend, error]
}

func (a *API) addFleet() {
	handle(a, operation("nodes", "GET /v1/fleet/nodes", "List the fleet's machines"),
		func(ctx context.Context, _ *struct{}) ([]ocrun.Node, error) { return a.Fleet.Nodes(ctx) })

	handle(a, operation("join", "PUT /v1/fleet/membership", "Make this machine a node of a fleet"),
		func(ctx context.Context, in *struct{ Body ocrun.Membership }) (ocrun.Node, error) {
			return a.Fleet.Join(ctx, in.Body)
		})

	handle(a, operation("leave", "DELETE /v1/fleet/membership", "Take this machine out of its fleet"),
		func(ctx context.Context, in *struct {
			Force bool `query:"force" doc:"Also if it holds fleet sessions, which become local ones."`
		}) (ocrun.Node, error) {
			return a.Fleet.Leave(ctx, in.Force)
		})

	handle(a, operation("drain", "PUT /v1/fleet/drain", "Take no more jobs"),
		func(ctx context.Context, _ *struct{}) (ocrun.Node, error) { return a.Fleet.Drain(ctx, true) })

	handle(a, operation("undrain", "DELETE /v1/fleet/drain", "Take jobs again"),
		func(ctx context.Context, _ *struct{}) (ocrun.Node, error) { return a.Fleet.Drain(ctx, false) })
}

// start starts a job here, or on the fleet.
func (a *API) start(ctx context.Context, job ocrun.Job) (ocrun.Receipt, error) {
	switch {
	case job.Fleet && agentOf(ctx) != "":
		return ocrun.Receipt{}, ocrun.ErrForbidden.Errorf("an agent may not put jobs on the fleet")
	case job.Fleet:
		return a.Fleet.Submit(ctx, job)
	case len(job.Labels) > 0:
		return ocrun.Receipt{}, ocrun.ErrRefused.Errorf("--label chooses a node of the fleet: add --fleet")
	}
	return a.supervisor.Start(ctx, job)
}

// withFleet is the supervisor, with a ledger that also has this machine's jobs on other nodes.
type withFleet struct {
	*session.Supervisor
	fleet Fleet
}

func (s withFleet) Ledger(ctx context.Context, since time.Time) iter.Seq2[store.Spend, error] {
	return func(yield func(store.Spend, error) bool) {
		for _, ledger := range []iter.Seq2[store.Spend, error]{s.Supervisor.Ledger(ctx, since), s.fleet.Ledger(ctx, since)} {
			for spend, err := range ledger {
				if !yield(spend, err) {
					return
				}
			}
		}
	}
}
