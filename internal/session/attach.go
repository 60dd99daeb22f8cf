package session

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/runtime"
	"github.com/ocrun/ocrun/internal/sandbox"
)

var errDetached = errors.New("the session was stopped")

// attachment is one TUI, and the sessions that the person works on in it.
type attachment struct {
	s *Supervisor
	// origin is the session on which it was opened, as that was then.
	origin *session
	env    []string
	plan   *plan
	end    context.CancelCauseFunc

	mu   sync.Mutex
	seat *runtime.Seat
	// sessions has the id of each, by its conversation.
	sessions map[string]string
	// current is the session that the person last wrote to.
	current string
}

// Attach readies a session for OpenCode's TUI, yields how to launch that, and
// serves it until ctx ends or the session is stopped. A turn that runs in a server
// goes on there. Any other is left to end first.
func (s *Supervisor) Attach(ctx context.Context, ref string, options ocrun.AttachRequest) iter.Seq2[ocrun.Handover, error] {
	return func(yield func(ocrun.Handover, error) bool) {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		// This comes before the servers end, which would make the client attach again.
		defer context.AfterFunc(s.life, func() { end(ErrStopping) })()
		a := &attachment{s: s, end: end, sessions: map[string]string{}}
		err := a.run(ctx, ref, options, func(h ocrun.Handover) {
			if ctx.Err() == nil && !yield(h, nil) {
				end(errDetached)
			}
		})
		if ctx.Err() == nil {
			note(err, "serve the TUI", ref) // a window closes with its message
		}
		if err = cmp.Or(context.Cause(ctx), err); !errors.Is(err, errDetached) {
			yield(ocrun.Handover{}, err)
		}
	}
}

func (a *attachment) run(ctx context.Context, ref string, options ocrun.AttachRequest, tell func(ocrun.Handover)) error {
	defer a.leave()
	if err := a.enter(ctx, ref, options.Env); err != nil {
		return err
	}
	var told *ocrun.Handover
	err := a.s.until(ctx, a.origin.ID, func() (ready bool, err error) {
		if ready, err = a.takeOver(ctx); err != nil {
			return true, refuse(err)
		}
		now := ocrun.Handover{Busy: !ready}
		if options.RequestsFirst {
			now.Requests = a.s.held(a.origin.ID)
		}
		if ready && len(now.Requests) == 0 {
			return true, nil
		}
		if told == nil || told.Busy != now.Busy || !slices.EqualFunc(told.Requests, now.Requests, func(a, b ocrun.Request) bool { return a.ID == b.ID }) {
			told = &now
			tell(now)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	// 2.x keeps its tabs by working directory, so each session has its own.
	screen, err := a.seat.Serve(ctx, a, filepath.Join(a.s.Layout.Private(a.origin.ID), "tui"), sandbox.HostEnv(a.env))
	if err != nil {
		return refuse(asFailure(err))
	}
	defer screen.Close()
	return a.watch(ctx, screen, func() { tell(ocrun.Handover{Launch: &screen.Launch}) })
}

// enter takes a seat, to which every turn that begins from now on goes.
func (a *attachment) enter(ctx context.Context, ref string, env []string) (err error) {
	s := a.s
	sess, unlock, err := s.take(ctx, ref)
	if err != nil {
		return err
	}
	defer unlock()
	if len(env) == 0 {
		env = s.windowEnv(sess.ID)
	}
	if a.env, err = s.Environment(ctx, env); err != nil {
		return err
	}
	if a.plan, err = s.planFor(ctx, sess, a.env); err != nil {
		return err
	}
	if a.seat, err = s.Pool.Seat(ctx, a.plan.Spec); err != nil {
		return refuse(err)
	}
	a.origin, a.current = sess, sess.ID
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attachments = append(s.attachments, a)
	return nil
}

// takeOver reports whether the TUI can start: the session is in no turn, or in
// one that the TUI will see.
func (a *attachment) takeOver(ctx context.Context) (ready bool, err error) {
	s, id := a.s, a.origin.ID
	defer s.locks.lock(id)()
	sess, err := s.load(id)
	switch {
	case err != nil:
		return false, err
	case s.Pool.Runs(sess.NativeID):
		// The turn may have been on its way to another server when the seat was taken.
		a.plan.Session = sess.conversation()
		seat, err := s.Pool.Seat(ctx, a.plan.Spec)
		if err != nil {
			return false, err
		}
		a.mu.Lock()
		a.seat, seat = seat, a.seat
		a.mu.Unlock()
		seat.Close()
	case s.turnOf(id) != nil:
		return false, nil
	case sess.NativeID == "":
		if sess.NativeID, err = a.seat.Create(ctx, sess.conversation()); err != nil {
			return false, err
		}
		if _, err := s.update(id, func(stored *ocrun.Session) { stored.NativeID = sess.NativeID }); err != nil {
			return false, err
		}
	}
	a.plan.Session = sess.conversation()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[sess.NativeID] = id
	return true, nil
}

// watch keeps the TUI's dialogs current, and tells the person of a turn that
// ends badly, since OpenCode knows nothing of ocrun's limits.
func (a *attachment) watch(ctx context.Context, screen *runtime.Screen, launch func()) error {
	bell := a.s.Store.Listen("")
	defer bell.Stop()
	reported := map[string]int{} // the last turn, by session
	if result, err := a.s.Store.LastResult(a.origin.ID); err == nil {
		reported[a.origin.ID] = result.Turn
	}
	for launch(); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-a.seat.Alive().Done():
			// The client attaches again.
			return ocrun.ErrUnavailable.Errorf("%v", context.Cause(a.seat.Alive()))
		case <-bell.C:
		}
		for _, id := range bell.Changed() {
			if !a.has(id) {
				continue
			}
			screen.Refresh()
			if result, err := a.s.Store.LastResult(id); err == nil && result.Turn != reported[id] {
				if reported[id] = result.Turn; result.Error != nil {
					screen.Toast("The turn ended: " + result.Error.Message)
				}
			}
		}
	}
}

func (a *attachment) leave() {
	a.s.mu.Lock()
	a.s.attachments = slices.DeleteFunc(slices.Clone(a.s.attachments), func(other *attachment) bool { return other == a })
	a.s.mu.Unlock()
	if a.seat != nil {
		a.seat.Close()
	}
}

func (a *attachment) has(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, other := range a.sessions {
		if other == id {
			return true
		}
	}
	return id == a.origin.ID
}

func (s *Supervisor) attachmentsOf(id string) []*attachment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.attachments), func(a *attachment) bool { return !a.has(id) })
}

// planSeat sends a session's work to the server on which a TUI watches it.
func (s *Supervisor) planSeat(sess *session, p *plan) (err error) {
	if attached := s.attachmentsOf(sess.ID); len(attached) > 0 {
		attached[0].mu.Lock()
		defer attached[0].mu.Unlock()
		p.mode, err = attached[0].seat.Claim(&p.Spec)
	}
	return err
}

// held returns the calls of a session that wait for a person, the oldest first.
func (s *Supervisor) held(id string) []ocrun.Request {
	requests := slices.DeleteFunc(s.Gate.Requests(), func(r ocrun.Request) bool { return r.Session != id })
	slices.SortFunc(requests, func(a, b ocrun.Request) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return requests
}
