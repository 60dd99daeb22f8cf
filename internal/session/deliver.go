package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/runtime"
	"github.com/ocrun/ocrun/internal/store"
)

const (
	// maxRestarts bounds how often one message is tried on a new OpenCode.
	maxRestarts = 5
	// maxNudges bounds how often an idle OpenCode is told to answer.
	maxNudges = 3
	// settling is how long OpenCode may be idle before its store says why.
	settling = 3 * time.Second
	// storing is how long it may take over a message that it has accepted.
	storing = time.Minute
)

// resume brings the turn's first message to an answer, from wherever it is: it
// looks in OpenCode's store before it sends anything.
func (t *turn) resume() error {
	cut := failure(ocrun.KindCrashed, "the daemon died during the turn: `ocrun send` continues the conversation")
	for restarts := 0; ; restarts++ {
		if err := t.look(t.first); err != nil {
			return err
		}
		var err error
		switch {
		case t.answered():
			return nil
		case !t.record.Stored:
			err = t.exchange(t.opening)
		case !t.now().shown:
			err = t.exchange(func() (opencode.Prompt, error) { return nudge(), nil })
		default:
			return cut
		}
		if !errors.Is(err, runtime.ErrDied) || restarts == maxRestarts {
			return err
		}
		cut = asFailure(err)
		t.disconnect(true)
		if err := t.openGate(); err != nil {
			return err
		}
	}
}

// carryOn sends the agent back to work.
func (t *turn) carryOn(text string) error {
	prompt := opencode.Prompt{ID: newMessageID(), Text: text}
	t.record.Stored = false
	err := t.exchange(func() (opencode.Prompt, error) { return prompt, nil })
	if errors.Is(err, runtime.ErrDied) && t.look(prompt.ID) == nil && t.answered() {
		t.disconnect(true)
		return t.openGate()
	}
	return err
}

// nudge is a message that makes OpenCode answer the one before it. Sending that
// again would not do: 2.x would record a success without calling the model.
func nudge() opencode.Prompt {
	return opencode.Prompt{ID: newMessageID(), Text: "Respond to the user's last message.", Synthetic: true}
}

// look reads what OpenCode's store shows from a message on.
func (t *turn) look(message string) (err error) {
	if native := t.now().native; native != "" {
		t.record, err = t.reader.Turn(context.WithoutCancel(t.ctx), native, message)
		if errors.Is(err, opencode.ErrNoSession) {
			return failure(ocrun.KindResume, "the conversation %s is no longer in %s", native, t.s.database(t.sess))
		}
	}
	return err
}

// answered reports whether the record ends in an answer. After a crash, a stored
// failure may be no more than the crash's echo.
func (t *turn) answered() bool {
	r := t.record
	return r.Finished && !r.Pending && r.Failure == nil && !r.Aborted
}

// opening is the first message as the model gets it.
func (t *turn) opening() (opencode.Prompt, error) { return t.render(t.first, t.prompt) }

func (t *turn) render(id string, p ocrun.Prompt) (_ opencode.Prompt, err error) {
	rendered := opencode.Prompt{ID: id, Text: p.Text}
	if p.Command != "" {
		command, err := t.plan.command(p.Command)
		if err != nil {
			return rendered, err
		}
		rendered.Text, err = command.Expand(p.Text, func(script string) (string, error) { return t.now().gate.RunTemplate(t.ctx, script) })
		if err != nil {
			return rendered, cmp.Or(t.now().unanswered, failure(ocrun.KindGate, "cannot expand the command %q: %v", p.Command, err))
		}
	}
	verdict := t.heed(t.hooks.UserPromptSubmit(t.ctx, t.hookSession(), rendered.Text))
	if verdict.Block {
		return rendered, failure(ocrun.KindGate, "a UserPromptSubmit hook refused the prompt: %s", verdict.Reason)
	}
	t.instruct(verdict.Context)
	rendered.Files, err = attachments(p.Files)
	return rendered, err
}

// exchange sends a message and waits until the agent stops.
func (t *turn) exchange(compose func() (opencode.Prompt, error)) error {
	if err := t.s.awaitCaller(t.ctx, t.first); err != nil {
		return err
	}
	if err := t.connect(); err != nil {
		return err
	}
	prompt, err := compose()
	if err != nil {
		return err
	}
	if err := t.deliver(prompt); err != nil {
		return err
	}
	defer t.clock.watchIdle()()
	err = t.await(prompt.ID)
	// On 2.x the plugin can be unloaded mid-turn, which fails the next step.
	if err != nil && t.ctx.Err() == nil && !errors.Is(err, runtime.ErrDied) {
		if proof := t.link.Prove(t.ctx); errors.Is(proof, opencode.ErrNoGate) {
			return proof
		}
	}
	return err
}

func (t *turn) deliver(prompt opencode.Prompt) error {
	if err := cmp.Or(context.Cause(t.ctx), t.s.checkPlugins(t.sess)); err != nil {
		return err
	}
	if t.sent && t.sess.Mode == ocrun.ModeHeadless { // it may start another process
		if err := t.checkReload(); err != nil {
			return err
		}
	}
	t.know(func(f *facts) { f.failure = nil })
	err := t.link.Deliver(t.ctx, prompt)
	t.sent = t.sent || err == nil
	return err
}

// await returns once OpenCode's store shows that the agent has stopped after
// the message last. The live stream only says when to look.
func (t *turn) await(last string) error {
	const often, seldom = 50 * time.Millisecond, 10 * time.Second
	recheck := time.NewTimer(seldom)
	defer recheck.Stop()
	ring(t.mail)
	var quiet time.Time // since when OpenCode has been idle without an end in its store
	for nudges := 0; ; {
		select {
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case <-t.link.Alive().Done():
			return context.Cause(t.link.Alive())
		case cause := <-t.hopeless:
			return cause
		case <-t.mail:
			var err error
			if last, err = t.steer(last); err != nil {
				return err
			}
			continue
		case <-t.bell:
		case <-recheck.C:
		}

		if err := t.look(last); err != nil || t.answered() {
			return err
		}
		busy, err := t.link.Busy(t.ctx)
		if err != nil {
			return err
		}
		if busy {
			quiet = time.Time{}
			recheck.Reset(time.Second)
			continue
		}
		quiet = cmp.Or(quiet, time.Now())
		switch record, waited := t.record, time.Since(quiet); {
		case record.Finished && record.Aborted:
			return errInterrupted // by a person in the TUI
		case record.Finished && record.Failure != nil:
			return record.Failure
		case waited < settling:
		case t.now().failure != nil:
			return t.now().failure
		case !record.Stored && waited > storing:
			return errors.New("opencode accepted the message, but never stored it")
		case !record.Stored:
		case !record.Pending || nudges == maxNudges:
			return failure(ocrun.KindCrashed, "opencode stopped without finishing the turn")
		default:
			prompt := nudge()
			if err := t.deliver(prompt); err != nil {
				return err
			}
			last, quiet, nudges = prompt.ID, time.Time{}, nudges+1
		}
		recheck.Reset(often)
	}
}

// steer delivers the steering messages that have come, and returns the id of
// the last message that the turn has sent.
func (t *turn) steer(last string) (string, error) {
	open, err := t.s.Store.OpenMessages(t.sess.ID)
	if err != nil {
		return last, err
	}
	for _, m := range open {
		if !m.Steer || m.Turn != 0 || slices.Contains(t.passedOver, m.ID) {
			continue
		}
		if err := t.awaitStored(last); err != nil {
			return last, err
		}
		prompt, err := t.s.Store.Prompt(m.ID)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return last, err
		}
		rendered, err := t.render(m.ID, prompt)
		if err != nil {
			// It fails in a turn of its own, and not in this one.
			t.passedOver = append(t.passedOver, m.ID)
			continue
		}
		if err := t.s.Store.Write(func(tx *store.Tx) error { return tx.Assign(m.ID, t.number) }); errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return last, err
		}
		t.messages = append(t.messages, m)
		// A crash may have left it in the conversation.
		if err := t.look(m.ID); err != nil || t.record.Stored {
			continue
		}
		if err := t.deliver(rendered); err != nil {
			return last, err
		}
		last = m.ID
	}
	return last, nil
}

// awaitStored keeps messages in order: 1.x stores each some time after taking it.
func (t *turn) awaitStored(message string) error {
	for deadline := time.Now().Add(storing); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if err := cmp.Or(context.Cause(t.ctx), context.Cause(t.link.Alive()), t.look(message)); err != nil || t.record.Stored {
			return err
		}
	}
	return fmt.Errorf("opencode did not store the message %s", message)
}
