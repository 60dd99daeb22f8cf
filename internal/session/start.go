package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// Start makes a session and accepts its first message. If it fails, nothing is left.
func (s *Supervisor) Start(ctx context.Context, job ocrun.Job) (receipt ocrun.Receipt, err error) {
	// Whether a prompt may be left out depends on the mode, which is not known yet.
	silent := job.Text == "" && job.Command == "" && len(job.Files) == 0
	if err := checkPrompt(job.Prompt); err != nil && !silent {
		return receipt, refuse(err)
	}
	if job.Directory, err = s.checkDirectory(job.Directory); err != nil {
		return receipt, refuse(err)
	}
	return s.once(job.Prompt, job.Directory, func(m store.Message) (ocrun.Receipt, error) {
		env, err := s.Environment(ctx, job.Env)
		if err != nil {
			return receipt, err
		}
		sess, err := s.newSession(job, env)
		if err != nil {
			return receipt, refuse(err)
		}
		attend, err := s.placeTUI(sess, job, env)
		if err != nil {
			return receipt, refuse(err)
		}
		defer s.locks.lock(sess.ID)()
		if job.Worktree {
			defer s.expectWorktree(sess)()
		}
		warnings, err := s.furnish(ctx, sess, job, env)
		add := func(tx *store.Tx) error { return tx.AddSession(sess.Session, sess.spec) }
		if err = refuse(err); err == nil && silent {
			receipt.Session, err = sess.ID, s.Store.WriteDurably(add)
		} else if err == nil {
			receipt, err = s.accept(sess.ID, m, job.Prompt, add)
		}
		if err != nil {
			note(s.removeResidue(context.WithoutCancel(ctx), sess, true), "clean up after a refused start", sess.ID)
		} else if err := s.openTUI(ctx, sess, env); err != nil {
			warnings = append(warnings, err.Error())
		}
		receipt.Warnings, receipt.Attend = warnings, attend
		return receipt, err
	})
}

// newSession settles all that needs neither git nor OpenCode.
func (s *Supervisor) newSession(job ocrun.Job, env []string) (*session, error) {
	if job.Base != "" && !job.Worktree {
		return nil, errors.New("--base says where a worktree starts: add -w")
	}
	file := s.settingsFile(env, job.Directory)
	settings, err := s.settingsAt(file)
	if err != nil {
		return nil, err
	}
	profile, name, err := settings.Resolve(job, env)
	if err != nil {
		return nil, err
	}
	sess := &session{
		Session: blank(""),
		spec: spec{
			SettingsFile: file, DataHome: paths.XDG(env, "XDG_DATA_HOME"), Variant: profile.Variant, Sandbox: settings.Sandbox,
			Limits: profile.Limits(), ApprovalTimeout: profile.ApprovalTimeout, Retry: profile.Retry, Check: profile.Check,
			Declare: profile.Declare, Greeting: "startup", Delegation: delegationOf(profile),
		},
	}
	sess.Mode, sess.Directory, sess.Project = profile.Mode, job.Directory, job.Directory
	sess.Model, sess.Agent, sess.Policy, sess.Profile = profile.Model, profile.Agent, profile.Policy, name
	if job.Worktree {
		sess.Setup = profile.Setup
	}
	if sess.Rules, _, err = s.rules(profile, job.Directory); err != nil {
		return nil, err
	}
	if err := sess.restrict(job.Restrict); err != nil {
		return nil, err
	}
	if sess.Hooks, err = settings.AllHooks(); err != nil {
		return nil, err
	}
	if sess.Account, err = s.pickAccount(profile.Account); err != nil {
		return nil, err
	}
	return sess, cmp.Or(checkSandbox(sess), s.checkBudget(settings.DailyBudgetUSD))
}

// furnish gives a new session its worktree, its agent and its model.
func (s *Supervisor) furnish(ctx context.Context, sess *session, job ocrun.Job, env []string) (warnings []string, err error) {
	if job.Worktree {
		options := workspace.CreateOptions{Dir: sess.Project, Path: s.Layout.Worktree(sess.ID), Name: sess.ID, Base: job.Base, Env: env}
		var worktree workspace.Worktree
		if worktree, warnings, err = workspace.Create(ctx, options); err != nil {
			return nil, err
		}
		sess.moveInto(worktree)
	}
	p, err := s.plan(ctx, sess, env)
	if err != nil {
		return nil, err
	}
	if job.Command != "" {
		command, err := p.command(job.Command)
		if err != nil {
			return nil, err
		}
		sess.Agent, sess.Model = cmp.Or(job.Agent, command.Agent, sess.Agent), cmp.Or(job.Model, command.Model, sess.Model)
	}
	sess.adoptChoices(p.Program.Launcher)
	if err := checkCatalog(ctx, sess, p); err != nil {
		return nil, err
	}
	if sess.Priced {
		sess.CostUSD = new(0.0)
	}
	return append(warnings, p.warnings...), checkCostCap(sess, sess.Limits)
}

func (sess *session) moveInto(w workspace.Worktree) {
	sess.Worktree, sess.Directory, sess.Branch = &w, w.Dir(), w.Branch
}

func (sess *session) adoptChoices(l opencode.Launcher) {
	sess.Model, sess.Agent, sess.Variant = cmp.Or(sess.Model, l.Model), cmp.Or(sess.Agent, l.Agent), cmp.Or(sess.Variant, l.Variant)
}

// Send accepts another message for a session.
func (s *Supervisor) Send(ctx context.Context, ref string, prompt ocrun.Prompt) (ocrun.Receipt, error) {
	return s.send(ctx, ref, envelope{}, prompt)
}

// envelope is what a door knows of a message beyond its prompt.
type envelope struct {
	id        string // if one has been chosen already
	fromAgent bool
}

func (s *Supervisor) send(ctx context.Context, ref string, e envelope, prompt ocrun.Prompt) (receipt ocrun.Receipt, err error) {
	if err := checkPrompt(prompt); err != nil {
		return receipt, refuse(err)
	}
	id, err := s.Resolve(ctx, ref)
	if err != nil {
		return receipt, err
	}
	return s.once(prompt, id, func(m store.Message) (ocrun.Receipt, error) {
		sess, unlock, err := s.take(ctx, id)
		if err != nil {
			return receipt, err
		}
		defer unlock()
		if e.fromAgent && sess.Liveness == ocrun.LivenessOffline {
			return receipt, ocrun.ErrConflict.Errorf("a person has stopped session %s, and only they can resume it", id)
		}
		if err := s.checkMessage(ctx, sess, prompt); err != nil {
			return receipt, refuse(err)
		}
		m.ID = cmp.Or(e.id, m.ID)
		return s.accept(id, m, prompt, nil)
	})
}

// checkMessage refuses what the sender can put right. Any other trouble is the
// turn's to report, since the message must stay visible.
func (s *Supervisor) checkMessage(ctx context.Context, sess *session, prompt ocrun.Prompt) error {
	if sess.Unstarted {
		return errUnstarted(sess.ID)
	}
	if err := checkCostCap(sess, prompt.Limits); err != nil {
		return err
	}
	if err := s.checkPlugins(sess); err != nil || prompt.Command == "" {
		return err
	}
	env, err := s.Environment(ctx, prompt.Env)
	if err != nil {
		return err
	}
	p, err := s.plan(ctx, sess, env)
	if err == nil {
		_, err = p.command(prompt.Command)
	}
	return err
}

// profileFor resolves the settings for a request that starts no session.
func (s *Supervisor) profileFor(job ocrun.Job, env []string) (config.Settings, config.Profile, error) {
	settings, err := s.settingsAt(s.settingsFile(env, cmp.Or(job.Directory, s.Layout.Home)))
	if err != nil {
		return settings, config.Profile{}, refuse(fmt.Errorf("cannot read the settings: %w", err))
	}
	profile, _, err := settings.Resolve(job, env)
	return settings, profile, refuse(err)
}
