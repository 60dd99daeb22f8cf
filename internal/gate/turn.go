package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/hooks"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// Turn is the gate of one turn and its sub-agents. It is safe for concurrent use.
type Turn struct {
	Config
	gate  *Gate
	owner Owner
	scope policy.Scope
	mask  masker
	box   *sandbox.Box
	// open ends with the Turn. Nothing is allowed, and nothing runs, after that.
	open   context.Context
	shut   context.CancelFunc
	active sync.WaitGroup // decisions and commands in progress

	mu       sync.Mutex
	calls    []*call // allowed, and not ended
	deciding int     // calls that wait for a hook or a person
	commands int
	guard    *sharedGuard
}

// call is one tool call.
type call struct {
	plugin.Call
	action
	turn *Turn
	// subagent is empty for the agent itself.
	subagent string
	audit    int64
	ticket   string

	// These are guarded by the turn's mu.
	notes []string
	exit  int
}

// Open returns the gate of a turn. It is shut when ctx ends; call Close in any case.
func (g *Gate) Open(ctx context.Context, config Config, owner Owner) (*Turn, error) {
	box, err := sandbox.Open(config.Bounds, config.Env)
	if err != nil {
		return nil, err
	}
	t := &Turn{Config: config, gate: g, owner: owner, scope: Scope(config.Bounds), mask: newMasker(config.Secrets), box: box}
	t.open, t.shut = context.WithCancel(ctx)
	return t, nil
}

// begin returns a context that also ends with the Turn, and makes Close wait for done.
func (t *Turn) begin(ctx context.Context) (_ context.Context, done func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open.Err() != nil {
		return nil, nil, errors.New("the turn is over")
	}
	t.active.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(t.open, cancel)
	return ctx, func() { stop(); cancel(); t.active.Done() }, nil
}

// Before decides a call. Subagent is empty for the agent's own.
func (t *Turn) Before(ctx context.Context, pc plugin.Call, subagent string) plugin.Reply {
	ctx, done, err := t.begin(ctx)
	if err != nil {
		return plugin.Reply{Reason: err.Error()}
	}
	defer done()
	t.count(+1)
	defer t.count(-1)

	c := &call{Call: pc, action: t.describe(pc), turn: t, subagent: subagent}
	v := t.decide(ctx, c)
	if v.Effect == policy.Allow && c.changesFiles() {
		if err := t.prepareChange(ctx, c); err != nil {
			v = refusal("sandbox", "sandbox", "ocrun cannot guard this call: %v", err)
		}
	}
	// 1.x runs a call whose hook returns after an abort.
	if ctx.Err() != nil {
		v = refusal("limit", v.Rule, "The turn ended before this call could run.")
	}
	if err := t.record(c, v); err != nil {
		t.owner.Halt(&ocrun.TurnError{Kind: ocrun.KindInfra, Message: "the audit cannot be stored, so nothing may run: " + err.Error()})
		return plugin.Reply{Reason: "The decision on this call cannot be stored, so it does not run."}
	}
	switch {
	case v.Effect != policy.Allow:
		return plugin.Reply{Reason: "Denied by ocrun: " + v.Reason}
	case c.capability == question:
		// The tool itself does not run: in every mode, this is how the answer gets back.
		t.recordEnd(c, "ok")
		return plugin.Reply{Reason: v.Reason}
	}
	t.admit(c)
	return plugin.Reply{Allow: true, Ticket: c.ticket, Only: t.onlyFile(pc)}
}

func (t *Turn) count(deciding int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deciding += deciding
}

func (c *call) changesFiles() bool {
	return !slices.Contains([]policy.Capability{policy.FileRead, policy.NetFetch, policy.AgentSpawn, inert, question}, c.capability)
}

func (t *Turn) prepareChange(ctx context.Context, c *call) error {
	if c.capability == policy.ShellExec {
		if err := t.startGuard(); err != nil {
			return err
		}
	}
	return t.owner.BeforeChange(ctx)
}

func (t *Turn) decide(ctx context.Context, c *call) verdict {
	v := t.judge(c)
	if v.Effect == policy.Deny {
		v.Reason = cmp.Or(v.Reason, "The policy does not allow this ("+v.Rule+").")
		if c.capability == policy.FileWrite { // a file tool would make a directory of that name
			v.Reason = strings.ReplaceAll(v.Reason, "$TMPDIR", t.Bounds.Temp)
		}
		return v
	}
	if v.Effect == policy.Allow {
		c.notes = append(c.notes, v.Reason)
	}
	hook := t.heed(t.Hooks.PreToolUse(ctx, t.HookSession, c.forHooks()))
	c.notes = append(c.notes, hook.Context)
	switch {
	case hook.Block:
		return refusal("hook", "PreToolUse", "%s", hook.Reason)
	case c.capability == question:
		return t.askQuestion(ctx, c)
	case hook.Ask:
		return t.askApproval(ctx, c, verdict{Decision: policy.Decision{Rule: "PreToolUse", Reason: hook.Reason}})
	case v.Effect == policy.Ask:
		return t.askApproval(ctx, c, v)
	}
	return v
}

func (c *call) forHooks() hooks.Call {
	return hooks.Call{Tool: c.Tool, Input: c.Input, ID: c.ID, AgentID: c.subagent, Connector: c.capability == policy.ConnectorCall, Servers: c.Servers}
}

// heed acts on what any hook's verdict may carry.
func (t *Turn) heed(v hooks.Verdict) hooks.Verdict {
	for _, warning := range v.Warnings {
		t.warn(warning)
	}
	if v.Halt {
		t.owner.Halt(&ocrun.TurnError{Kind: ocrun.KindGate, Message: "a hook ended the turn: " + v.Reason})
	}
	return v
}

func (t *Turn) warn(text string) {
	_ = t.owner.Record(ocrun.Event{Type: ocrun.EventWarning, Text: t.mask.text(text)}, nil) // the next decision meets a failing store
}

// record stores a decision, and tells those who watch.
func (t *Turn) record(c *call, v verdict) error {
	entry := ocrun.AuditEntry{
		Time: time.Now(), Session: t.Session, Subagent: c.subagent, Call: c.ID, Tool: c.Tool, Capability: string(c.capability),
		Summary: t.mask.text(c.summary), Arguments: t.mask.arguments(c.Input),
		Rule: v.Rule, Verdict: string(v.Effect), Reason: t.mask.text(v.Reason), DecidedBy: v.by,
	}
	event := c.event(ocrun.EventToolStarted)
	if v.Effect != policy.Allow {
		event.Type, event.Text = ocrun.EventToolDenied, entry.Reason
	}
	return t.owner.Record(event, func(tx *store.Tx) (err error) {
		c.audit, err = tx.AddAudit(entry)
		return err
	})
}

func (c *call) event(kind ocrun.EventType) ocrun.Event {
	return ocrun.Event{Type: kind, Subagent: c.subagent, Tool: &ocrun.ToolCall{ID: c.ID, Name: c.Tool, Summary: c.turn.mask.line(c.summary)}}
}

func (t *Turn) admit(c *call) {
	if c.capability == policy.ShellExec {
		c.ticket = rand.Text()
		t.gate.mu.Lock()
		put(&t.gate.tickets, c.ticket, c)
		t.gate.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, c)
}

// Busy reports whether a tool is running or a call is waiting for its decision.
func (t *Turn) Busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A sub-agent can stall like any other.
	return t.deciding > 0 || slices.ContainsFunc(t.calls, func(c *call) bool { return c.capability != policy.AgentSpawn })
}

// Delegating counts the agents and sub-agents that wait for a sub-agent.
func (t *Turn) Delegating() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	waiting := map[string]bool{}
	for _, c := range t.calls {
		if c.capability == policy.AgentSpawn {
			waiting[c.Session] = true
		}
	}
	return len(waiting)
}

// After ends a call, and returns a note for the model.
func (t *Turn) After(ctx context.Context, result plugin.Call) (note string) {
	ctx, done, err := t.begin(ctx)
	if err != nil {
		return ""
	}
	defer done()
	t.count(+1)
	defer t.count(-1)
	ended := t.take(1, func(c *call) bool { return c.Session == result.Session && c.ID == result.ID })
	if len(ended) == 0 {
		return ""
	}
	c := ended[0]
	if t.delegated(c.Tool) != "" && !result.Failed {
		result = t.perform(ctx, c, result)
	}
	t.mu.Lock()
	notes, status, succeeded := slices.Clone(c.notes), c.status(result.Failed), !result.Failed && c.exit == 0
	t.mu.Unlock()
	t.recordEnd(c, status)
	if c.capability == policy.ShellExec {
		if t.Outputs.refusedIn(result.Output) {
			notes = append(notes, outputAdvice)
		} else if refused := sandbox.Explain(t.Bounds, result.Output); refused != "" {
			t.warn(refused)
			notes = append(notes, refused)
		}
	}
	if succeeded {
		hook := t.heed(t.Hooks.PostToolUse(ctx, t.HookSession, c.forHooks(), result.Output))
		notes = append(notes, hook.Reason, hook.Context)
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "\n\n")
}

// Failed ends the open calls of a native session that the plugin will not report
// on: one by its id, or all if that is empty.
func (t *Turn) Failed(session, id string) {
	for _, c := range t.take(-1, func(c *call) bool { return c.Session == session && (id == "" || c.ID == id) }) {
		t.gate.redeem(c.ticket)
		t.recordEnd(c, "error")
	}
}

// take removes at most limit open calls, the newest first: those inside
// `execute` share its id.
func (t *Turn) take(limit int, match func(*call) bool) (taken []*call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := len(t.calls) - 1; i >= 0 && len(taken) != limit; i-- {
		if match(t.calls[i]) {
			taken = append(taken, t.calls[i])
			t.calls = slices.Delete(t.calls, i, i+1)
		}
	}
	return taken
}

func (t *Turn) recordEnd(c *call, status string) {
	event := c.event(ocrun.EventToolEnded)
	event.Tool.Status = status
	_ = t.owner.Record(event, func(tx *store.Tx) error { return tx.EndAudit(c.audit, status) }) // the call has run, whatever we store
}

// Closed reports whether the Turn has been shut.
func (t *Turn) Closed() bool { return t.open.Err() != nil }

// Close refuses what is waiting, ends every process that the turn started, and
// undoes what they left to run unconfined.
func (t *Turn) Close() error {
	t.mu.Lock()
	t.shut()
	t.mu.Unlock()
	err := t.box.Close()
	t.active.Wait()
	for _, c := range t.take(-1, func(*call) bool { return true }) {
		t.recordEnd(c, "aborted")
	}
	t.gate.mu.Lock()
	maps.DeleteFunc(t.gate.tickets, func(_ string, c *call) bool { return c.turn == t })
	t.gate.mu.Unlock()
	return errors.Join(err, t.stopGuard())
}
