package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/gate"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/project"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// delegation is the part of a spec that lets a session's agent create sessions.
// The zero value does not.
type delegation struct {
	MaxDepth  int `json:"max_depth,omitempty"`
	MaxAgents int `json:"max_agents,omitempty"`
	// Ancestors are the sessions above this one, its parent last.
	Ancestors []string `json:"ancestors,omitempty"`
	// Reach leads from the directory to the workspace. Like the directory, it is
	// the parent's, since the paths in a policy start there.
	Reach string `json:"reach,omitempty"`
	Purse purse  `json:"purse,omitzero"`
}

func delegationOf(profile config.Profile) delegation {
	if !profile.Delegate {
		return delegation{}
	}
	return delegation{MaxDepth: profile.MaxDepth, MaxAgents: profile.MaxAgents}
}

func (sess *session) delegates() bool { return sess.Delegation.MaxAgents > 0 }

// offerDelegation shows the model the tools. Children see them too, even where
// they can go no deeper: with other tools they would need a server of their own.
func (s *Supervisor) offerDelegation(sess *session, p *plan) {
	if sess.delegates() {
		p.Profile.MCP[gate.DelegationServer] = plugin.MCPServer{Type: "local", Command: s.ownCommand("mcp", "--announce")}
	}
}

func (s *Supervisor) ownCommand(args ...string) []string {
	return append([]string{filepath.Join(s.Bin, "ocrun")}, args...)
}

// delegator returns what performs the agent's delegation calls, if it may make any.
func (t *turn) delegator() func(context.Context, string, map[string]any) (string, error) {
	if !t.sess.delegates() {
		return nil
	}
	return func(ctx context.Context, tool string, arguments map[string]any) (string, error) {
		return t.s.Delegate(ctx, t.s, Parent{t}, tool, arguments)
	}
}

// Parent is the running turn of an agent that delegates.
type Parent struct{ t *turn }

// ID is the id of the agent's session.
func (p Parent) ID() string { return p.t.sess.ID }

// Start makes a child. Of the job, only the text, the directory, the model, the
// agent, Restrict and Worktree count: all else is the parent's.
func (p Parent) Start(ctx context.Context, job ocrun.Job) (receipt ocrun.Receipt, err error) {
	t, s := p.t, p.t.s
	prompt := ocrun.Prompt{Text: job.Text, Env: t.env}
	if err := checkPrompt(prompt); err != nil {
		return receipt, refuse(err)
	}
	child, err := t.newChild(job)
	if err == nil {
		prompt.Text, err = t.directTo(job.Directory, job.Text)
	}
	if err != nil {
		return receipt, refuse(err)
	}
	defer s.locks.lock("family " + child.Delegation.Ancestors[0])()
	if err := s.checkFamily(child); err != nil {
		return receipt, refuse(err)
	}
	defer s.locks.lock(child.ID)()
	var warnings []string
	if job.Worktree {
		defer s.expectWorktree(child)()
		child.Setup = t.plan.profile.Setup
		warnings, err = t.branchOff(ctx, child)
	} else {
		err = t.BeforeChange(ctx) // its edits are the parent's to diff and rewind
	}
	if err == nil {
		var more []string
		more, err = s.furnish(ctx, child, ocrun.Job{}, t.env)
		warnings = append(warnings, more...)
	}
	if err = refuse(err); err == nil {
		receipt, err = s.once(prompt, child.ID, func(m store.Message) (ocrun.Receipt, error) {
			return s.accept(child.ID, m, prompt, func(tx *store.Tx) error { return tx.AddSession(child.Session, child.spec) })
		})
	}
	if err != nil {
		note(s.removeResidue(context.WithoutCancel(ctx), child, true), "clean up after a refused start", child.ID)
		return receipt, err
	}
	p.Vacate()
	receipt.Warnings = warnings
	return receipt, nil
}

// Send accepts a message for a descendant, unless a person has stopped it.
func (p Parent) Send(ctx context.Context, id string, prompt ocrun.Prompt) (ocrun.Receipt, error) {
	p.Vacate()
	if err := p.t.BeforeChange(ctx); err != nil {
		return ocrun.Receipt{}, err
	}
	return p.t.s.send(ctx, id, envelope{fromAgent: true}, ocrun.Prompt{Text: prompt.Text, Steer: prompt.Steer, Env: p.t.env})
}

// Vacate gives up the turn's place among the running sessions, so that it cannot
// keep out the children that it waits for.
func (p Parent) Vacate() { p.t.place.leave() }

func (t *turn) newChild(job ocrun.Job) (*session, error) {
	parent := t.sess
	reach, err := filepath.Rel(parent.Directory, parent.root())
	if err != nil {
		return nil, err
	}
	// Whatever governs the parent governs the child. What defines its task does not.
	child := &session{Session: blank(summarise(job.Text)), spec: parent.spec}
	child.Worktree, child.Window, child.Approved, child.Inherited = nil, nil, nil, 0
	child.Check, child.Declare, child.Setup, child.Greeting, child.Context = "", false, "", "startup", ""
	child.Limits, child.Delegation.Reach, child.Delegation.Purse = t.limits, reach, purse{}
	child.Delegation.Ancestors = append(slices.Clone(parent.Delegation.Ancestors), parent.ID)
	child.Parent, child.Directory, child.Project = parent.ID, parent.Directory, parent.Project
	child.Profile, child.Account, child.Policy = parent.Profile, parent.Account, parent.Policy
	child.Model, child.Agent = cmp.Or(job.Model, parent.Model), cmp.Or(job.Agent, parent.Agent)
	if child.Mode = parent.Mode; child.Mode == ocrun.ModeTerminal {
		child.Mode = ocrun.ModeServer // nobody is there to look at it
	}
	if child.Model != parent.Model {
		child.Variant = ""
	}
	if parent.Worktree != nil && !job.Worktree {
		child.Sandbox.Read = append(slices.Clone(child.Sandbox.Read), parent.Worktree.Path, parent.Worktree.Repo)
	}
	if provider, _, _ := strings.Cut(parent.Model, "/"); !strings.HasPrefix(child.Model, provider+"/") {
		return nil, fmt.Errorf("the model %q is not of your own provider: name one that starts with %s/, or none", child.Model, provider)
	}
	return child, child.restrict(job.Restrict)
}

// restrict adds a preset to a session's policy. The strictest layer wins.
func (sess *session) restrict(preset string) error {
	layer := policy.Layer{Name: preset}
	switch {
	case preset == "" || slices.Contains(sess.Rules, layer):
		return nil
	case !policy.IsPreset(preset):
		return fmt.Errorf("only a preset can be added to a policy, and %q is none: %s", preset, choices(policy.Presets()))
	}
	sess.Rules, sess.Policy = append(slices.Clone(sess.Rules), layer), sess.Policy+" + "+preset
	return nil
}

// directTo names a directory in a child's prompt. The child is not started there:
// OpenCode would read, unconfined, whatever the parent had made of it by then.
func (t *turn) directTo(dir, prompt string) (string, error) {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(t.sess.Directory, dir)
	}
	dir = sandbox.Resolve(dir)
	if within, err := filepath.Rel(sandbox.Resolve(t.sess.root()), dir); err != nil || !filepath.IsLocal(within) {
		return "", fmt.Errorf("cwd must lie within your workspace, %s", t.sess.root())
	}
	relative, err := filepath.Rel(sandbox.Resolve(t.sess.Directory), dir)
	if relative != "." {
		prompt = fmt.Sprintf("Work in the directory %q.\n\n%s", relative, prompt)
	}
	return prompt, err
}

// checkFamily needs the family's lock.
func (s *Supervisor) checkFamily(child *session) error {
	d := child.Delegation
	if len(d.Ancestors) > d.MaxDepth {
		return fmt.Errorf("delegation goes no deeper than this (max_depth is %d): do the work yourself", d.MaxDepth)
	}
	family, err := s.Store.Descendants(d.Ancestors[0])
	if err == nil && len(family) >= d.MaxAgents {
		return fmt.Errorf("there are %d agents already, which is max_agents: close one, or send it the next task", len(family))
	}
	return err
}

// branchOff gives a child a worktree of the parent's files. Git runs within the
// parent's bounds, as the parent may have written its configuration.
func (t *turn) branchOff(ctx context.Context, child *session) (warnings []string, err error) {
	s, owner := t.s, t.sess
	for owner.Worktree == nil && owner.Parent != "" {
		if owner, err = s.load(owner.Parent); err != nil {
			return nil, err
		}
	}
	var worktree workspace.Worktree
	if owner.Worktree != nil {
		err = s.confined(owner, t.env, func(box *sandbox.Box) (err error) {
			worktree, err = owner.Worktree.Fork(ctx, box, s.Layout.Worktree(child.ID), child.ID)
			return err
		})
	} else {
		// The child has the parent's bounds still, and a scratch directory that the parent cannot reach.
		err = s.confined(child, t.env, func(box *sandbox.Box) (err error) {
			confinement := workspace.Confinement{
				Runner: box, Helper: s.ownCommand("daemon", "clone"),
				Repo: project.Root(child.Directory), Staging: filepath.Join(s.Layout.Scratch(child.ID), "worktree"),
			}
			worktree, warnings, err = confinement.Create(ctx, workspace.CreateOptions{Dir: child.Directory, Path: s.Layout.Worktree(child.ID), Name: child.ID})
			return err
		})
	}
	if worktree.Path != "" {
		child.moveInto(worktree)
	}
	return warnings, err
}

// interruptDescendants passes a person's interrupt on to the work that an agent has
// handed over.
func (t *turn) interruptDescendants(ctx context.Context, cause error) error {
	// A stop keeps the messages that are owed.
	if !t.sess.delegates() || !errors.Is(cause, errInterrupted) || errors.Is(cause, errStopped) {
		return nil
	}
	below, err := t.s.Store.Descendants(t.sess.ID)
	for _, id := range below {
		open, failure := t.s.Store.OpenMessages(id)
		for _, m := range slices.Backward(open) {
			failure = errors.Join(failure, t.s.InterruptMessage(ctx, id, m.ID))
		}
		err = errors.Join(err, failure)
	}
	return err
}
