package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/gate"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// Unpack makes the session of a job that this node has claimed, and is safe to
// repeat. A job that cannot start becomes a session whose Result says why.
func (s *Supervisor) Unpack(ctx context.Context, id, node string, job ocrun.FleetJob) error {
	job.Env, job.Attached, job.Steer = nil, false, false
	_, err := s.once(job.Prompt, id, func(m store.Message) (receipt ocrun.Receipt, err error) {
		defer s.locks.lock(id)()
		if _, err := s.Store.Session(id); !errors.Is(err, store.ErrNotFound) {
			return receipt, err // a rewind has taken its first message
		}
		sess, warnings, err := s.furnishPacked(ctx, id, job)
		if err == nil {
			sess.Node, sess.Project = node, job.Remote
			receipt, err = s.accept(id, m, job.Prompt, func(tx *store.Tx) error { return tx.AddSession(sess.Session, sess.spec) })
		}
		if err == nil {
			for _, warning := range warnings {
				s.Warn(id, warning)
			}
			return receipt, nil
		}
		note(s.removeResidue(context.WithoutCancel(ctx), sess, true), "clean up after a refused job", id)
		if ctx.Err() != nil || s.life.Err() != nil {
			return receipt, err
		}
		kind := ocrun.KindInfra
		if known, ok := errors.AsType[*ocrun.TurnError](err); ok && known.Kind != ocrun.KindCost {
			kind = known.Kind
		}
		return receipt, s.endUnstarted(id, node, job, m, failure(kind, "the node %s cannot start the job: %v", node, refuse(err)))
	})
	return err
}

// furnishPacked always returns a session, for its residue.
func (s *Supervisor) furnishPacked(ctx context.Context, id string, packed ocrun.FleetJob) (*session, []string, error) {
	none := &session{Session: ocrun.Session{ID: id}}
	env, err := s.Environment(ctx, nil)
	if err != nil {
		return none, nil, err
	}
	settings, err := s.settingsAt(s.settingsFile(env, s.Layout.Home))
	if err != nil {
		return none, nil, err
	}
	if sandbox.Probe().ABI == 0 {
		return none, nil, errors.New("it has no Landlock, and a fleet job never runs without the sandbox")
	}
	if err := cmp.Or(checkPrompt(packed.Prompt), settings.Fleet.CheckRemote(packed.Remote)); err != nil {
		return none, nil, err
	}
	// A remote that stalls would otherwise keep one of the node's places for good.
	patience := cmp.Or(time.Duration(settings.Fleet.FetchTimeout), 30*time.Minute)
	fetching, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it took over %s: the node's owner can raise `fetch_timeout` under [fleet]", patience))
	defer cancel()
	mirror, err := workspace.Mirror(fetching, s.mirrors(), packed.Remote, packed.Commit, env)
	if err != nil {
		return none, nil, err
	}
	job := ocrun.Job{
		Prompt: packed.Prompt, Directory: mirror, Worktree: true, Profile: settings.Fleet.Profile,
		Model: packed.Model, Variant: packed.Variant, Agent: packed.Agent,
		ApprovalTimeout: packed.ApprovalTimeout, Check: packed.Check, Declare: packed.Declare, Retry: packed.Retry, Without: packed.Without,
	}
	sess, err := s.newSession(job, env)
	if err != nil {
		return none, nil, err
	}
	sess.ID, sess.System, sess.Setup, sess.Sandbox.Enabled = id, packed.System, cmp.Or(packed.Setup, sess.Setup), true
	// Nobody is here to look at a TUI, and children would be out of the fleet's sight.
	if sess.Delegation = (delegation{}); sess.Mode == ocrun.ModeTerminal {
		sess.Mode = ocrun.ModeServer
	}
	warnings, err := s.checkOut(fetching, sess, packed, settings.Fleet, env)
	if err != nil {
		return sess, nil, err
	}
	if err := s.judgeJobCommands(sess, packed, env); err != nil {
		return sess, nil, err
	}
	if err := s.addJobRules(sess, packed); err != nil {
		return sess, nil, err
	}
	job.Worktree = false // it has one now
	more, err := s.furnish(ctx, sess, job, env)
	return sess, append(warnings, more...), err
}

func (s *Supervisor) mirrors() string { return filepath.Join(s.Layout.Data, "mirrors") }

// checkOut gives a session its worktree, from the mirror that is its Project.
func (s *Supervisor) checkOut(ctx context.Context, sess *session, packed ocrun.FleetJob, fleet config.Fleet, env []string) (warnings []string, err error) {
	path := s.Layout.Worktree(sess.ID)
	options := workspace.CreateOptions{Dir: sess.Project, Path: path, Name: sess.ID, Base: packed.Commit, Env: env, CheckRemote: fleet.CheckRemote}
	worktree, warnings, err := workspace.Create(ctx, options)
	// A crash may have cut an earlier try short, before any agent had the directory.
	if err != nil && (workspace.Worktree{Repo: sess.Project, Path: path, Branch: "ocrun/" + sess.ID}).Remove(ctx, nil, true) == nil {
		worktree, warnings, err = workspace.Create(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	sess.moveInto(worktree)
	// Through a Root, neither the job nor a link in its repository leads to a file of this machine.
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	subdir := filepath.Clean(packed.Subdir)
	if err := root.MkdirAll(subdir, 0o777); err != nil {
		return nil, fmt.Errorf("%q is not a directory in the repository: %w", subdir, err)
	}
	for _, holder := range []string{".", subdir} {
		if _, err := root.Stat(filepath.Join(holder, ".ocrun", "policy.toml")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the repository's policy: %w", err)
		}
	}
	worktree.Subdir = subdir
	sess.moveInto(worktree)
	return warnings, nil
}

// judgeJobCommands holds a job's set-up and check to the node's policy, since the
// gate runs them unjudged. The job's own rules, which come later, are for its agent.
func (s *Supervisor) judgeJobCommands(sess *session, packed ocrun.FleetJob, env []string) error {
	rules, err := policy.Compile(sess.Rules)
	if err != nil {
		return err
	}
	scope := gate.Scope(s.bounds(sess, env))
	for _, own := range []struct{ name, script string }{{"setup", packed.Setup}, {"check", packed.Check}} {
		if own.script == "" {
			continue
		}
		d := rules.Decide(scope, policy.Request{Capability: policy.ShellExec, Tool: "shell", Command: own.script, Dir: sess.Directory})
		if d.Effect != policy.Allow {
			return fmt.Errorf("its policy does not allow %q in the job's %s (%s, by %s): %s", d.Subject, own.name, d.Effect, d.Rule,
				cmp.Or(d.Reason, "leave it out, or ask the node's owner to allow it"))
		}
	}
	return nil
}

// addJobRules lays the job's and the repository's policies over the node's. The
// strictest layer wins, so neither can loosen it.
func (s *Supervisor) addJobRules(sess *session, packed ocrun.FleetJob) error {
	for _, preset := range packed.Presets {
		if err := sess.restrict(preset); err != nil {
			return err
		}
	}
	if packed.PolicyText != "" {
		sess.Rules, sess.Policy = append(sess.Rules, policy.Layer{Name: "the job's policy", Text: packed.PolicyText}), sess.Policy+"+job"
	}
	layers, _, err := s.rules(config.Profile{Policy: policy.Presets()[0]}, sess.Directory)
	if err != nil {
		return err
	}
	sess.Rules = append(sess.Rules, layers[1:]...)
	_, err = policy.Compile(sess.Rules)
	return err
}

// Dismiss gives a job that will never start a session all the same, so that it
// can be waited for, shown and closed. Without a cause, it was withdrawn.
func (s *Supervisor) Dismiss(id, node string, job ocrun.FleetJob, cause *ocrun.TurnError) error {
	_, err := s.once(job.Prompt, id, func(m store.Message) (ocrun.Receipt, error) {
		defer s.locks.lock(id)()
		return ocrun.Receipt{}, s.endUnstarted(id, node, job, m, cause)
	})
	return err
}

func (s *Supervisor) endUnstarted(id, node string, job ocrun.FleetJob, m store.Message, cause *ocrun.TurnError) error {
	sess := &session{Session: blank(m.Summary), spec: spec{Unstarted: true}}
	sess.ID, sess.Node, sess.Project, sess.Mode = id, node, job.Remote, ocrun.ModeServer
	result, fate := sess.result(0), ocrun.DeliveryWithdrawn
	if result.Outcome, result.Error = ocrun.OutcomeInterrupted, cause; cause != nil {
		result.Outcome, fate = ocrun.OutcomeFailed, ocrun.DeliveryFailed
	}
	sess.Outcome, m.Session, m.Accepted = result.Outcome, id, sess.Created
	stopped(&sess.Session)
	return s.Store.WriteDurably(func(tx *store.Tx) error {
		if err := cmp.Or(tx.AddSession(sess.Session, sess.spec), tx.AddMessage(m, job.Prompt)); err != nil {
			return err
		}
		seq, err := tx.Log(ocrun.Event{Session: id, Type: ocrun.EventTurnEnded, Message: m.ID, Result: &result})
		return cmp.Or(err, tx.Settle(m.ID, fate, result.Outcome, seq))
	})
}

// errUnstarted refuses a message to a job that was withdrawn or could not start.
func errUnstarted(id string) error {
	return ocrun.ErrConflict.Errorf("the job of session %s never started (`ocrun wait %[1]s` says why): submit a new one", id)
}

// Warn adds a warning to a session's events.
func (s *Supervisor) Warn(id, text string) {
	note(s.Store.Write(func(tx *store.Tx) error {
		_, err := tx.Log(ocrun.Event{Session: id, Type: ocrun.EventWarning, Text: text})
		return err
	}), "log a warning", id)
}

// MessageByKey returns the id of the message that was accepted under a key.
func (s *Supervisor) MessageByKey(key string) (string, error) {
	m, err := s.Store.MessageByKey(key)
	return m.ID, missingMessage(err, key)
}
