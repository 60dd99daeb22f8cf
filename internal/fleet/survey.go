package fleet

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/fleet/bus"
	"github.com/ocrun/ocrun/internal/store"
)

// What is asked of the fleet as a whole.

// survey asks every node how it is, and then reads the hub's records, which
// each has brought up to date before it answered.
func (m *member) survey(ctx context.Context) ([]ocrun.Node, error) {
	err := m.bus.Refresh(ctx)
	nodes := m.bus.Nodes()
	var asking sync.WaitGroup
	for i, known := range nodes {
		if nodes[i].Self = known.Name == m.bus.Name; known.Liveness == ocrun.LivenessOffline {
			continue
		}
		asking.Go(func() {
			if status, err := m.peer(known.Name).status(ctx); err == nil {
				status.Self = nodes[i].Self
				nodes[i] = status
			} else {
				nodes[i].Liveness, nodes[i].Busy = ocrun.LivenessUnknown, 0
			}
		})
	}
	if asking.Wait(); err == nil {
		err = m.bus.Refresh(ctx)
	}
	return nodes, err
}

// Nodes lists the fleet's machines.
func (f *Fleet) Nodes(ctx context.Context) ([]ocrun.Node, error) {
	m := f.member.Load()
	if m == nil {
		return nil, errAlone
	}
	return m.survey(ctx)
}

// elsewhere returns the open sessions that this machine does not hold. Without
// the hub they are as last seen, and an error only if they never were.
func (m *member) elsewhere(ctx context.Context) (sessions []ocrun.Session, err error) {
	nodes, err := m.survey(ctx)
	if err != nil && len(nodes) == 0 {
		return nil, err
	}
	online := map[string]bool{"": err == nil}
	for _, node := range nodes {
		online[node.Name] = node.Liveness == ocrun.LivenessOnline
	}
	for _, listing := range m.bus.Listings() {
		if !online[listing.Node] {
			listing.Liveness = ocrun.LivenessUnknown
		}
		if !m.node.Holds(listing.ID) {
			sessions = append(sessions, listing.Session)
		}
	}
	return sessions, nil
}

// Elsewhere returns the fleet's open sessions that other machines hold, or none does yet, in any order.
func (f *Fleet) Elsewhere(ctx context.Context) ([]ocrun.Session, error) {
	if m := f.member.Load(); m != nil {
		return m.elsewhere(ctx)
	}
	return nil, nil
}

// requests returns what waits for a person, here and on the nodes that answer.
func (m *member) requests(ctx context.Context) ([]ocrun.Request, error) {
	requests, err := m.local().Requests(ctx, "")
	if err != nil {
		return nil, err
	}
	// A hub that is away must not keep a person from this machine's own.
	sessions, _ := m.elsewhere(ctx)
	theirs := make([][]ocrun.Request, len(sessions))
	var asking sync.WaitGroup
	for i, session := range sessions {
		if session.Needs != "" && session.Liveness != ocrun.LivenessUnknown {
			asking.Go(func() {
				found, _ := m.peer(session.Node).client().Requests(ctx, session.ID)
				theirs[i] = slices.DeleteFunc(found, func(r ocrun.Request) bool { return r.Session != session.ID })
			})
		}
	}
	asking.Wait()
	requests = append(append([]ocrun.Request{}, requests...), slices.Concat(theirs...)...)
	slices.SortStableFunc(requests, func(a, b ocrun.Request) int { return a.Created.Compare(b.Created) })
	return requests, nil
}

// Ledger yields what other nodes have spent on this machine's jobs since a time, as
// far as that is known, and an [ocrun.ErrUnavailable] for each part that is not.
func (f *Fleet) Ledger(ctx context.Context, since time.Time) iter.Seq2[store.Spend, error] {
	return func(yield func(store.Spend, error) bool) {
		m := f.member.Load()
		if m == nil || !m.submitted.any() {
			return
		}
		for _, gap := range m.refreshSpends(ctx) {
			if !yield(store.Spend{}, gap) {
				return
			}
		}
		for _, spend := range m.bus.Spends() {
			if !spend.Time.Before(since) && !yield(spend, nil) {
				return
			}
		}
	}
}

// refreshSpends has the nodes report, and says whose spending may be missing all the same.
func (m *member) refreshSpends(ctx context.Context) (gaps []error) {
	nodes, err := m.survey(ctx)
	if ctx.Err() != nil {
		return []error{context.Cause(ctx)}
	} else if err != nil {
		return []error{ocrun.ErrUnavailable.Errorf("what other nodes have spent on this machine's jobs is missing or out of date: %v", err)}
	}
	working := map[string]bool{}
	for _, listing := range m.bus.Listings() {
		if listing.Submitter == m.bus.Name {
			working[listing.Node] = true
		}
	}
	for _, node := range nodes {
		if working[node.Name] && !node.Self && node.Liveness == ocrun.LivenessUnknown {
			gaps = append(gaps, ocrun.ErrUnavailable.Errorf("what the node %s has lately spent on this machine's jobs may be missing: it does not answer", node.Name))
		}
	}
	return gaps
}

// Changes adds the changes of the fleet's sessions to this machine's.
func (f *Fleet) Changes(ctx context.Context) iter.Seq2[ocrun.Change, error] {
	m := f.member.Load()
	if m == nil {
		return f.Host.Changes(ctx)
	}
	return func(yield func(ocrun.Change, error) bool) {
		var following sync.WaitGroup
		defer following.Wait()
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		var mu sync.Mutex
		changed, bell := map[string]bool{}, make(chan struct{}, 1)
		note := func(id string) {
			mu.Lock()
			defer mu.Unlock()
			changed[id] = true
			select {
			case bell <- struct{}{}:
			default:
			}
		}
		following.Go(func() {
			for change, err := range m.host.Changes(ctx) {
				if err != nil {
					cancel(err)
					return
				}
				note(change.Session)
			}
		})
		following.Go(func() { m.hearChanges(ctx, note) })
		for {
			select {
			case <-bell:
			case <-ctx.Done():
				yield(ocrun.Change{}, context.Cause(ctx))
				return
			}
			mu.Lock()
			ids := slices.Sorted(maps.Keys(changed))
			clear(changed)
			mu.Unlock()
			for _, id := range ids {
				if !yield(ocrun.Change{Session: id}, nil) {
					return
				}
			}
		}
	}
}

func (m *member) hearChanges(ctx context.Context, note func(session string)) {
	m.bus.WhileLinked(ctx, "hear the fleet's changes", func(ctx context.Context) error {
		stop, err := m.bus.Hear("*", "*", func(kind, key string) {
			if kind == bus.KindNode {
				note("")
			} else if bus.IsSessionID(key) {
				note(key)
			}
		})
		if err != nil {
			return err
		}
		defer stop()
		note("")
		<-ctx.Done()
		note("")
		return nil
	})
}
