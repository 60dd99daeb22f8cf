package session

import (
	"context"
	"time"

	"github.com/ocrun/ocrun"
)

func (t *turn) connect() (err error) {
	if t.link != nil && t.link.Alive().Err() == nil {
		return nil
	}
	if t.link != nil {
		t.link.Close()
		t.link = nil
	}
	if t.sent {
		if err := t.checkReload(); err != nil {
			return err
		}
	}
	// It must not wake on another provider than it had.
	sess := *t.sess
	if err := checkCatalog(t.ctx, &sess, t.plan); err != nil {
		return err
	}
	t.plan.Session.ID = t.now().native
	if t.link, err = t.plan.mode.Open(t.ctx, t.plan.Spec, t); err != nil {
		return err
	}
	if err = t.Identify(t.link.NativeID()); err != nil {
		t.link.Close()
		t.link = nil
	}
	return err
}

// Identify implements [runtime.Turn].
func (t *turn) Identify(native string) error {
	t.know(func(f *facts) { f.native = native })
	_, err := t.s.update(t.sess.ID, func(sess *ocrun.Session) {
		sess.NativeID = native
		connected(sess)
	})
	return err
}

// disconnect lets go of OpenCode, with nothing of the turn left running there.
func (t *turn) disconnect(interrupt bool) {
	facts := t.now()
	background := facts.gate != nil && facts.gate.Commanding()
	if t.link == nil || t.link.Alive().Err() != nil || !interrupt && !background && len(facts.loops) < 2 {
		t.closeGate()
	} else {
		t.quiesce(interrupt, background)
	}
	if t.link != nil {
		t.link.Close()
		t.link = nil
	}
}

// quiesce stops the agent and all that it has left in the background.
func (t *turn) quiesce(interrupt, background bool) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), 20*time.Second)
	defer cancel()
	busy, _ := t.link.Busy(ctx)
	if busy || interrupt {
		note(t.link.Interrupt(ctx), "interrupt opencode", t.sess.ID)
	}
	t.closeGate()
	// On 2.x, work that ends in the background starts the agent again. That
	// is refused, but it must be over before the next turn begins.
	if !interrupt && (busy || background) {
		for deadline := time.Now().Add(settling); time.Now().Before(deadline) && t.look(t.first) == nil && t.answered(); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	// 1.x may not yet have started on a message that it has accepted.
	for deadline := time.Now().Add(settling); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		busy, err := t.link.Busy(ctx)
		if busy {
			note(t.link.Interrupt(ctx), "interrupt opencode", t.sess.ID)
		} else if err != nil || !t.sent || t.look(t.first) != nil || t.record.Stored || time.Now().After(deadline) {
			return
		}
	}
}
