package session

import (
	"context"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// spans returns the snapshots of those turns that changed files.
func spans(turns []store.Turn) (changed []workspace.Span) {
	for _, t := range turns {
		if t.Before != "" {
			changed = append(changed, workspace.Span{Before: t.Before, After: t.After})
		}
	}
	return changed
}

// Diff returns what a session's agent has changed: in a worktree, since its
// base, and otherwise from its first turn to its last.
func (s *Supervisor) Diff(ctx context.Context, ref string) (ocrun.Diff, error) {
	diff := ocrun.Diff{Files: []ocrun.FileChange{}}
	id, err := s.Resolve(ctx, ref)
	if err != nil {
		return diff, err
	}
	sess, err := s.load(id)
	if err != nil {
		return diff, err
	}
	var changes workspace.Diff
	if sess.Worktree != nil {
		err = s.confined(sess, nil, func(box *sandbox.Box) (err error) {
			changes, err = sess.Worktree.Diff(ctx, box)
			return err
		})
	} else {
		changes, err = s.diffTurns(ctx, sess)
	}
	diff.Patch, diff.Truncated = changes.Patch, changes.Truncated
	for _, file := range changes.Files {
		diff.Files = append(diff.Files, ocrun.FileChange(file))
	}
	return diff, err
}

func (s *Supervisor) diffTurns(ctx context.Context, sess *session) (workspace.Diff, error) {
	turns, err := s.Store.Turns(sess.ID, 0)
	changed := spans(turns)
	if err != nil || len(changed) == 0 {
		return workspace.Diff{}, err
	}
	snapshots, last := s.snapshots(sess, s.Env), changed[len(changed)-1].After
	if last == "" { // that turn is still running
		if last, err = snapshots.Take(ctx); err != nil {
			return workspace.Diff{}, err
		}
	}
	return snapshots.Diff(ctx, changed[0].Before, last)
}

// Merge merges a session's worktree into the user's current branch.
func (s *Supervisor) Merge(ctx context.Context, ref string, env []string) (ocrun.Merged, error) {
	sess, unlock, err := s.takeAtRest(ctx, ref)
	if err != nil {
		return ocrun.Merged{}, err
	}
	defer unlock()
	if sess.Worktree == nil {
		return ocrun.Merged{}, ocrun.ErrRefused.Errorf("session %s has no worktree: its changes are already in %s", sess.ID, sess.Directory)
	}
	defer s.locks.lock("repository " + sess.Worktree.Repo)()
	var merged workspace.Merged
	err = s.confined(sess, env, func(box *sandbox.Box) (err error) {
		merged, err = sess.Worktree.Merge(context.WithoutCancel(ctx), box, sess.Title)
		return err
	})
	if err != nil {
		return ocrun.Merged{}, ocrun.ErrConflict.Errorf("%v", err)
	}
	if sess.proposes(ocrun.ProposeMerge) {
		_, err = s.update(sess.ID, heard)
	}
	return ocrun.Merged{Branch: sess.Branch, Into: merged.Into, Commit: merged.Commit, UpToDate: merged.UpToDate}, err
}
