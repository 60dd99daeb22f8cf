package session

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/gate"
	"github.com/ocrun/ocrun/internal/hooks"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// prepare does all that comes before OpenCode.
func (t *turn) prepare() (err error) {
	if t.reader, err = t.s.reader(t.sess); err != nil {
		return err
	}
	if t.messages[0].Turn != 0 {
		if err := t.recall(); err != nil {
			return err
		}
		// An answer that was finished before the crash needs no OpenCode, and so no login shell.
		if t.look(t.first) == nil && t.answered() && !t.conditional() {
			t.env, t.files = t.s.Env, t.s.watchFiles(t.sess, t.s.Env)
			t.files.begin(t.ctx, t.progress.Before)
			return nil
		}
	}
	if t.env, err = t.s.envOf(t.ctx, t.first); err != nil {
		return err
	}
	t.showInWindow()
	if t.plan, err = t.s.plan(t.ctx, t.sess, t.env); err != nil {
		return err
	}
	if t.hooks, err = hooks.New(t.sess.Hooks); err != nil {
		return err
	}
	t.files = t.s.watchFiles(t.sess, t.env)
	if err := t.openPurse(); err != nil {
		return err
	}
	// OpenCode makes a new conversation while the gate opens. Nothing happens in one
	// before its message, and whoever delivers that meets any error again.
	var connecting sync.WaitGroup
	if t.sess.NativeID == "" {
		connecting.Go(func() { _ = t.connect() })
	}
	err = t.openGate()
	if connecting.Wait(); err != nil {
		return err
	}
	if err := t.setUp(); err != nil {
		return err
	}
	t.files.begin(t.ctx, t.progress.Before)
	return t.compose()
}

// conditional reports whether the stop gate could send the agent back.
func (t *turn) conditional() bool {
	declared := t.now().declaration
	return t.sess.Check != "" || len(t.sess.Hooks) > 0 || len(t.prompt.Schema) > 0 ||
		declared == nil && t.sess.Declare || declared != nil && declared.Propose == ocrun.ProposeMerge
}

// recall restores what the turn knew before a crash of the daemon.
func (t *turn) recall() error {
	warning, err := gate.Recover(t.s.Layout.Private(t.sess.ID))
	if err != nil {
		return err
	}
	for after := t.messages[0].AfterSeq; ; {
		events, err := t.s.Store.Events(t.sess.ID, after, eventPage)
		if err != nil {
			return err
		}
		for _, event := range events {
			if after = event.Seq; event.Turn == t.number {
				t.know(func(f *facts) { f.learn(event) })
			}
		}
		if len(events) < eventPage {
			break
		}
	}
	t.warn(warning)
	for _, request := range slices.Clone(t.now().requests) {
		err = errors.Join(err, t.Record(ocrun.Event{Type: ocrun.EventRequestClosed, Request: &request, Text: "withdrawn"}, nil))
	}
	return err
}

func (t *turn) openGate() error {
	rules, err := policy.Compile(t.sess.Rules)
	// The agent may have been at work since the plan, if OpenCode has died.
	if err = cmp.Or(err, t.s.checkPlace(t.sess)); err != nil {
		return err
	}
	bounds := t.s.bounds(t.sess, t.env)
	bounds.ReadOnly, bounds.Offline = rules.ReadOnly(), bounds.Offline || rules.Offline()
	opened, err := t.s.Gate.Open(t.ctx, gate.Config{
		Session:   t.sess.ID,
		Directory: t.sess.Directory,
		Policy:    rules,
		Bounds:    bounds,
		Env:       t.s.commandEnv(t.sess, t.env),
		LeadEnv:   []string{ocrun.EnvAgentSocket + "=" + t.s.Layout.Socket(), ocrun.EnvAgentToken + "=" + t.token},
		Secrets:   append(sandbox.Secrets(slices.Concat(t.env, t.plan.Program.Env)), t.token),
		Private:   t.s.Layout.Private(t.sess.ID),
		Outputs:   t.outputs(),
		ParentOf: func(native string) (string, error) {
			conversation, err := t.reader.Conversation(t.ctx, native)
			return conversation.Parent, err
		},

		Agent:    t.sess.Agent,
		Delegate: t.delegator(),

		Hooks:       t.hooks,
		HookSession: t.hookSession(),

		ApprovalTimeout: time.Duration(t.sess.ApprovalTimeout),
		AutoApprove:     t.plan.Program.Auto,
		Approved:        t.sess.Approved,
	}, t)
	t.know(func(f *facts) { f.gate = opened })
	return err
}

func (t *turn) outputs() gate.Outputs {
	data := t.sess.DataHome
	if t.sess.Account != "" {
		data = t.s.Layout.Account(t.sess.Account)
	}
	return gate.Outputs{
		Folders: []string{filepath.Join(data, "opencode", "tool-output"), filepath.Join(data, "opencode", "shell")},
		Own: func(path string) bool {
			saved, err := t.reader.SavedOutput(t.ctx, t.now().native, path)
			note(err, "look for a saved output", t.sess.ID)
			return saved
		},
	}
}

// closeGate ends every process that the turn has started so far.
func (t *turn) closeGate() {
	if opened := t.now().gate; opened != nil {
		note(opened.Close(), "close a turn's gate", t.sess.ID)
	}
}

func (t *turn) hookSession() hooks.Session {
	return hooks.Session{ID: t.sess.ID, Dir: t.sess.Directory, Env: t.env}
}

// setUp runs a new worktree's set-up command.
func (t *turn) setUp() error {
	if t.sess.Setup == "" {
		return nil
	}
	output, exit, err := t.now().gate.RunOwn(t.ctx, "setup", t.sess.Setup)
	if err != nil {
		return err
	}
	if exit != 0 {
		return failure(ocrun.KindInfra, "the worktree's set-up command exited with %d:\n%s", exit, output)
	}
	return t.amend(func(sp *spec) { sp.Setup = "" })
}

func (t *turn) amend(change func(*spec)) error {
	return t.s.Store.Write(func(tx *store.Tx) error { return amend(tx, t.sess.ID, change) })
}

// compose settles what joins the system prompt.
func (t *turn) compose() error {
	if t.sess.Greeting != "" && t.hooks != nil {
		verdict := t.heed(t.hooks.SessionStart(t.ctx, t.hookSession(), t.sess.Greeting))
		t.sess.Context = cmp.Or(verdict.Context, t.sess.Context)
		if err := t.amend(func(sp *spec) { sp.Greeting, sp.Context = "", t.sess.Context }); err != nil {
			return err
		}
	}
	t.know(func(f *facts) { f.system = t.plan.system })
	t.instruct(t.sess.Context)
	return nil
}

// instruct adds to the system prompt for the rest of the turn.
func (t *turn) instruct(text string) {
	if text != "" {
		t.know(func(f *facts) { f.system = append(slices.Clip(f.system), text) })
	}
}

func (t *turn) heed(v hooks.Verdict) hooks.Verdict {
	for _, warning := range v.Warnings {
		t.warn(warning)
	}
	return v
}
