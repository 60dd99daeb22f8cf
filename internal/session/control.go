package session

import (
	"context"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/store"
)

// Interrupt ends a session's running turn or, if that still waits for a slot,
// withdraws its message.
func (s *Supervisor) Interrupt(ctx context.Context, ref string) (ocrun.Session, error) {
	id, err := s.Resolve(ctx, ref)
	if err != nil {
		return ocrun.Session{}, err
	}
	open, err := s.Store.OpenMessages(id)
	if err == nil && len(open) > 0 {
		err = s.InterruptMessage(ctx, id, open[0].ID)
	}
	if err == nil && len(open) > 0 {
		err = s.until(ctx, id, func() (bool, error) {
			m, err := s.Store.Message(id, open[0].ID)
			sess, _ := s.Store.Session(id) // a stopped one starts no turn to end
			return m.ResultSeq != 0 || sess.Liveness == ocrun.LivenessOffline, err
		})
	}
	if err != nil {
		return ocrun.Session{}, missing(err, id)
	}
	sess, err := s.Store.Session(id)
	return sess, missing(err, id)
}

// Stop interrupts a session's turn and takes it offline.
func (s *Supervisor) Stop(ctx context.Context, ref string) (ocrun.Session, error) {
	sess, unlock, err := s.take(ctx, ref)
	if err != nil {
		return ocrun.Session{}, err
	}
	defer unlock()
	if err := s.halt(ctx, sess.ID); err != nil {
		return sess.Session, err
	}
	s.detach(ctx, sess)
	s.Pool.Evict(sess.Directory)
	return s.update(sess.ID, stopped)
}

// Resume brings a session online, and makes sure that it can run with env.
func (s *Supervisor) Resume(ctx context.Context, ref string, env []string) (ocrun.Session, error) {
	sess, unlock, err := s.take(ctx, ref)
	if err != nil {
		return ocrun.Session{}, err
	}
	defer unlock()
	p, err := s.planFor(ctx, sess, env)
	if err == nil {
		err = checkCatalog(ctx, sess, p)
	}
	if err != nil || sess.Liveness != ocrun.LivenessOffline {
		return sess.Session, refuse(err)
	}
	err = s.Store.Write(func(tx *store.Tx) (err error) {
		if sess.Session, err = tx.Update(sess.ID, resumed); err != nil {
			return err
		}
		return amend(tx, sess.ID, func(sp *spec) { sp.Greeting = "resume" })
	})
	s.mu.Lock()
	for _, c := range s.callers {
		if c.session == sess.ID && len(c.env) == 0 {
			c.env = env
		}
	}
	s.mu.Unlock()
	s.wake(sess.ID)
	note(s.openTUI(ctx, sess, p.Env), "open the TUI", sess.ID)
	return sess.Session, err
}
