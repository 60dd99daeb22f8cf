package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// finish leaves nothing of the turn running, and stores its Result.
func (t *turn) finish(cause error) {
	ctx := context.WithoutCancel(t.ctx)
	// Work that ends in the background may add to the conversation, but not to the answer.
	text := t.lastAnswer()
	t.disconnect(cause != nil)
	t.stop(errInterrupted)
	t.stream.close()
	note(t.interruptDescendants(ctx, cause), "interrupt what was delegated", t.sess.ID)
	t.keepWork(ctx)

	result := t.sess.result(t.number)
	result.Outcome, result.Text, result.Structured = ocrun.OutcomeOK, text, t.answer
	known := t.reader != nil && t.look(t.first) == nil
	if known && errors.Is(cause, errStopped) && !t.sent && !t.record.Stored && !t.messages[0].Attached {
		t.clock.stop()
		t.settle(t.postpone)
		return
	}
	if known {
		result.Usage = t.finalUsage(cause)
	}
	if errors.Is(cause, errInterrupted) {
		result.Outcome = ocrun.OutcomeInterrupted
	} else if cause != nil {
		result.Error = asFailure(cause)
		result.Outcome = result.Error.Kind.Outcome()
	}
	if cause != nil && known {
		result.Text = t.lastAnswer()
	}
	facts := t.now()
	result.NativeID, result.Declaration, result.Warnings = facts.native, facts.declaration, facts.warnings
	result.Denied = append(result.Denied, facts.denied...)
	result.EarlierAnswers = slices.DeleteFunc(slices.Clone(t.progress.Earlier), func(answer string) bool { return answer == result.Text })
	result.DelegatedUSD = t.delegatedCost()
	result.DurationMS = time.Since(t.progress.Started).Milliseconds()

	fates := t.fates(result.Outcome, facts.shown)
	engaged := max(0, t.clock.stop()-facts.waited)
	t.settle(func(tx *store.Tx) error { return t.commit(tx, result, fates, engaged) })
	for message := range fates {
		t.s.dismiss(message)
	}
}

// settle is a turn's last write.
func (t *turn) settle(write func(*store.Tx) error) {
	t.s.insist(t.sess.ID, func() error {
		return t.s.Store.Write(func(tx *store.Tx) error {
			// Whoever hears of the Result must find the session at rest.
			defer t.s.retire(t)
			return write(tx)
		})
	})
}

// postpone undoes a turn that a stop caught before OpenCode had its message,
// which stays owed.
func (t *turn) postpone(tx *store.Tx) error {
	_, err := tx.Update(t.sess.ID, postponed)
	for _, m := range t.messages {
		err = errors.Join(err, tx.Assign(m.ID, 0))
	}
	return errors.Join(err, tx.ForgetTurns(t.sess.ID, t.number-1))
}

// finalUsage is what the store shows of the whole turn.
func (t *turn) finalUsage(cause error) ocrun.Usage {
	record := t.record
	// 1.x also stores a model call that a limit refused.
	if recalled := t.messages[0].Turn != 0; !recalled {
		record.Steps = min(record.Steps, t.now().steps)
	}
	// A call that was cut before the provider's count has cost an unknown amount,
	// unless the provider had refused it.
	if cause != nil && record.Failure == nil && asFailure(cause).Kind != ocrun.KindQuota && record.Steps > 0 && record.Tokens == (ocrun.Tokens{}) {
		return ocrun.Usage{Steps: &record.Steps}
	}
	return t.usage(record)
}

func (t *turn) usage(record opencode.TurnRecord) ocrun.Usage {
	usage := ocrun.Usage{Tokens: &record.Tokens, Steps: &record.Steps}
	if t.sess.Priced || record.Cost > 0 {
		usage.CostUSD = &record.Cost
	}
	return usage
}

// keepWork records the files for a rewind, and brings a worktree's commits to
// the user's repository.
func (t *turn) keepWork(ctx context.Context) {
	if t.files == nil {
		return
	}
	var err error
	if t.progress.Before, t.progress.After, err = t.files.end(ctx); err != nil {
		t.warn("This turn's files cannot be rewound: " + err.Error())
	}
	if t.sess.Worktree != nil && t.files.touched() {
		err := t.s.confined(t.sess, t.env, func(box *sandbox.Box) error { return t.sess.Worktree.Sync(ctx, box) })
		if err != nil {
			t.warn("The branch " + t.sess.Branch + " was not updated: " + err.Error())
		}
	}
}

// fates says what became of each message that the turn settles. A steering
// message that the model never saw is left out: it gets a turn of its own.
func (t *turn) fates(outcome ocrun.Outcome, shown bool) map[string]ocrun.DeliveryStatus {
	interrupted := outcome == ocrun.OutcomeInterrupted
	fates := map[string]ocrun.DeliveryStatus{t.first: ocrun.DeliveryFailed}
	if shown || t.record.Stored {
		fates[t.first] = ocrun.DeliveryDelivered
	} else if interrupted {
		fates[t.first] = ocrun.DeliveryWithdrawn
	}
	for _, m := range t.messages[1:] {
		if t.reader != nil && t.look(m.ID) == nil && t.record.Stored && (t.record.Shown || interrupted) {
			fates[m.ID] = ocrun.DeliveryDelivered
		}
	}
	return fates
}

func (t *turn) commit(tx *store.Tx, result ocrun.Result, fates map[string]ocrun.DeliveryStatus, engaged time.Duration) error {
	sess, err := tx.Update(t.sess.ID, func(sess *ocrun.Session) {
		if result.CostUSD != nil {
			sess.CostUSD = new(*result.CostUSD + *cmp.Or(sess.CostUSD, new(0.0)))
		}
		ended(sess, result.Outcome, len(fates))
	})
	if err != nil {
		return err
	}
	seq, err := tx.Log(ocrun.Event{Session: sess.ID, Type: ocrun.EventTurnEnded, Turn: t.number, Message: t.first, Result: &result})
	if err != nil {
		return err
	}
	for _, m := range t.messages {
		if status, settled := fates[m.ID]; settled {
			err = tx.Settle(m.ID, status, result.Outcome, seq)
		} else {
			err = tx.Assign(m.ID, 0)
		}
		if err != nil {
			return err
		}
	}
	if err := t.pay(tx, result.CostUSD); err != nil {
		return err
	}
	if e := result.Error; e != nil && e.Kind == ocrun.KindQuota && sess.Account != "" {
		if err := tx.Exhaust(sess.Account, cmp.Or(e.ResetAt, time.Now().Add(time.Hour))); err != nil {
			return err
		}
	}
	if err := tx.SaveTurn(sess.ID, t.progress); err != nil || result.Steps != nil && *result.Steps == 0 {
		return err
	}
	return tx.AddSpend(store.Spend{
		Session: sess.ID, Title: sess.Title, Project: sess.Project, Model: sess.Model, Account: sess.Account,
		Time: time.Now(), Usage: result.Usage, Engaged: engaged,
	})
}
