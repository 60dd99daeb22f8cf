package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/store"
)

// What a turn does for the plugin, the live stream and the gate, each on
// goroutines of its own.

// OpenCode retries a model call whose error sounds passing, so this one is plain.
var over = plugin.Reply{Reason: "ocrun has ended this turn."}

// subagent returns a native id, unless that is the agent's own.
func (f *facts) subagent(native string) string {
	if native == f.native {
		return ""
	}
	return native
}

// Step implements [plugin.Handler]. Limits are checked here, before the model is called.
func (t *turn) Step(ctx context.Context, call plugin.Call) plugin.Reply {
	t.clock.touch()
	known := t.now()
	if t.ctx.Err() != nil || known.gate.Closed() {
		return over
	}
	// Its tools have all ended, whatever the live stream has missed.
	known.gate.Failed(call.Session, "")
	err := cmp.Or(t.checkInstructions(known), t.checkCost(ctx, known))
	t.know(func(f *facts) {
		if f.loop(call.Session); err == nil && f.steps >= t.limits.MaxSteps {
			err = failure(ocrun.KindSteps, "the turn reached its limit on model calls (%d): raise --max-steps, or `ocrun send` to go on", t.limits.MaxSteps)
		} else if err == nil {
			f.steps++
		}
	})
	if err == nil && !known.shown {
		err = t.s.Store.Write(func(tx *store.Tx) error { return tx.MarkDelivered(t.first) })
		t.know(func(f *facts) { f.shown = err == nil })
	}
	if err != nil {
		t.stop(err)
		return over
	}
	t.s.Store.Ring(t.sess.ID)
	if call.Session == known.native {
		known.system = append(slices.Clip(known.system), t.stopRules()...)
	}
	return plugin.Reply{Allow: true, System: known.system}
}

func (t *turn) checkInstructions(f facts) error {
	if t.plan.Trust == "" {
		return nil
	}
	if err := f.gate.CheckInstructions(t.plan.trusted.InstructionFiles()); err != nil {
		return failure(ocrun.KindGate, "an instruction file is a link that the agent may not follow: %v", err)
	}
	return nil
}

func (t *turn) checkCost(ctx context.Context, f facts) error {
	if t.limits.MaxCostUSD == 0 && t.plan.settings.DailyBudgetUSD == 0 && !t.sess.delegates() {
		return nil
	}
	// The live stream may be a step behind, or have gaps.
	record, err := t.reader.Turn(ctx, f.native, t.first)
	if err != nil {
		return err
	}
	// OpenCode prices a call once its tools have ended. One that waits for a
	// sub-agent is counted at the average meanwhile.
	spent := record.Cost + float64(f.gate.Delegating())*f.usage.Cost/float64(max(1, f.usage.Steps))
	t.know(func(f *facts) { f.stored = spent })
	if limit := t.limits.MaxCostUSD; limit > 0 && spent >= limit*(1-1e-9) {
		return failure(ocrun.KindCost, "the turn reached its limit of $%g: raise --max-cost, or `ocrun send` to go on", limit)
	}
	return cmp.Or(t.checkPurses(), t.s.checkBudget(t.plan.settings.DailyBudgetUSD))
}

func (t *turn) spentSoFar() float64 {
	f := t.now()
	return max(f.stored, f.usage.Cost)
}

func (f *facts) loop(native string) *loopDetector {
	if f.loops[native] == nil {
		f.loops[native] = new(loopDetector)
	}
	return f.loops[native]
}

// Before implements [plugin.Handler].
func (t *turn) Before(ctx context.Context, call plugin.Call) plugin.Reply {
	defer t.clock.touch()
	var looping loopVerdict
	t.know(func(f *facts) { looping = f.loop(call.Session).called(call, time.Now()) })
	if looping == loopRunaway {
		t.Halt(failure(ocrun.KindLoop, "the agent kept repeating the same %s call with the same result, even after advice to stop", call.Tool))
		return over
	}
	known := t.now()
	reply := known.gate.Before(ctx, call, known.subagent(call.Session))
	if !reply.Allow && looping == loopSuspected {
		reply.Reason += "\n\n" + loopAdvice
	}
	return reply
}

// After implements [plugin.Handler].
func (t *turn) After(ctx context.Context, call plugin.Call) plugin.Reply {
	defer t.clock.touch()
	note := t.now().gate.After(ctx, call)
	call.Output += note // it may be the whole result
	t.know(func(f *facts) {
		if f.loop(call.Session).returned(call, time.Now()) == loopSuspected {
			note = strings.TrimSpace(note + "\n\n" + loopAdvice)
		}
	})
	return plugin.Reply{Note: note}
}

// Observe implements [runtime.Turn].
func (t *turn) Observe(event opencode.Event) {
	known := t.now()
	subagent := known.subagent(event.Session)
	if event.Kind != opencode.Connected {
		t.clock.touch()
	}
	switch event.Kind {
	case opencode.Text:
		t.stream.write(subagent, event.Text)
	case opencode.ToolFailed:
		known.gate.Failed(event.Session, event.Call)
	case opencode.StepEnded:
		var usage ocrun.Usage
		t.know(func(f *facts) {
			f.usage.Count(opencode.Call{Cost: event.Cost, Tokens: event.Tokens})
			usage = t.usage(f.usage)
		})
		_ = t.Record(ocrun.Event{Type: ocrun.EventUsage, Usage: &usage}, nil) // the Result has the final figures
	case opencode.Retrying:
		if time.Until(event.Retry.At) > opencode.LongestRetryWait && event.Failure != nil {
			t.giveUp(event.Failure)
			return
		}
		t.clock.excuse(event.Retry.At)
		_ = t.Record(ocrun.Event{Type: ocrun.EventRetry, Subagent: subagent, Retry: &event.Retry}, nil) // it is only shown
	case opencode.Idle, opencode.Connected:
		if subagent == "" || event.Kind == opencode.Connected {
			t.know(func(f *facts) { f.failure = cmp.Or(event.Failure, f.failure) })
			ring(t.bell)
		}
	}
}

// giveUp ends the wait for an answer. Unlike Halt, it leaves room for a retry.
func (t *turn) giveUp(cause *ocrun.TurnError) {
	select {
	case t.hopeless <- cause:
	default:
	}
}

func (t *turn) busy() bool {
	opened := t.now().gate
	return opened != nil && opened.Busy()
}

// Halt implements [gate.Owner].
func (t *turn) Halt(cause *ocrun.TurnError) { t.stop(cause) }

// BeforeChange implements [gate.Owner].
func (t *turn) BeforeChange(ctx context.Context) error {
	return t.files.beforeChange(ctx, func(before string) error {
		// A crash must not lose the way back.
		return t.s.Store.Write(func(tx *store.Tx) error {
			stored, err := tx.Turns(t.sess.ID, t.number)
			if err != nil {
				return err
			}
			stored[0].Before = before
			return tx.SaveTurn(t.sess.ID, stored[0])
		})
	})
}

// Remember implements [gate.Owner].
func (t *turn) Remember(keys []string) {
	note(t.amend(func(sp *spec) { sp.Approved = append(sp.Approved, keys...) }), "remember an approval", t.sess.ID)
}
