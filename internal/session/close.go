package session

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// CloseSession removes a session, its descendants, and all that is theirs but
// their audit and their cost.
func (s *Supervisor) CloseSession(ctx context.Context, ref string, force bool) (ocrun.Session, error) {
	return s.closeFamily(ctx, ref, force, func(ocrun.Session) error { return nil })
}

// closeFamily removes nothing unless the session and all its descendants can go.
// spare may object to any of them, which it sees under its lock.
func (s *Supervisor) closeFamily(ctx context.Context, ref string, force bool, spare func(ocrun.Session) error) (ocrun.Session, error) {
	// Half a close would be worse than a slow one.
	ctx = context.WithoutCancel(ctx)
	family, unlock, err := s.takeFamily(ctx, ref, nil, func(member *session) error {
		if !force && (member.Owed > 0 || member.State == ocrun.StateAsking) {
			return ocrun.ErrConflict.Errorf("session %s is %s: wait for it, or close it with --force", member.ID, member.State)
		}
		if err := spare(member.Session); err != nil {
			return err
		}
		return s.halt(ctx, member.ID)
	})
	if err != nil {
		return ocrun.Session{}, err
	}
	defer unlock()
	// The last goes first, and its removal is its check.
	for _, member := range family[:len(family)-1] {
		if w := member.Worktree; w != nil && !force {
			if err := s.inWorktree(member, func(r workspace.Runner) error { return w.CheckSaved(ctx, r) }); err != nil {
				return family[0].Session, explainUnsaved(err, member.ID)
			}
		}
	}
	for _, member := range slices.Backward(family) {
		if err := s.remove(ctx, member, force); err != nil {
			return family[0].Session, explainUnsaved(err, member.ID)
		}
	}
	return family[0].Session, nil
}

func explainUnsaved(err error, id string) error {
	if errors.Is(err, workspace.ErrUnsaved) {
		return ocrun.ErrConflict.Errorf("session %s: %v", id, err)
	}
	return err
}

// remove needs the lock of a session that is in no turn and has no children.
func (s *Supervisor) remove(ctx context.Context, sess *session, force bool) error {
	open, err := s.Store.OpenMessages(sess.ID)
	if err == nil {
		err = s.removeResidue(ctx, sess, force)
	}
	if err != nil {
		return err
	}
	s.Pool.Evict(sess.Directory) // which ends its MCP servers
	for _, m := range open {
		s.dismiss(m.ID)
	}
	sess.Liveness = ocrun.LivenessOffline
	return s.Store.Write(func(tx *store.Tx) error { return tx.RemoveSession(sess.ID) })
}

// inWorktree is confined for a session whose worktree may be gone, and then needs no sandbox.
func (s *Supervisor) inWorktree(sess *session, work func(workspace.Runner) error) error {
	if _, gone := os.Stat(sess.Worktree.Path); gone != nil {
		return work(nil)
	}
	return s.confined(sess, nil, func(box *sandbox.Box) error { return work(box) })
}

// removeResidue removes what a session has outside the stores.
func (s *Supervisor) removeResidue(ctx context.Context, sess *session, force bool) error {
	if w := sess.Worktree; w != nil {
		var err error
		if force {
			err = w.Remove(ctx, nil, true)
		} else {
			err = s.inWorktree(sess, func(r workspace.Runner) error { return w.Remove(ctx, r, false) })
		}
		if err != nil {
			return err
		}
	}
	s.detach(ctx, sess)
	return errors.Join(paths.RemoveTree(s.Layout.Scratch(sess.ID)), paths.RemoveTree(s.Layout.Private(sess.ID)))
}
