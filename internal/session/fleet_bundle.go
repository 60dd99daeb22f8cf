package session

import (
	"context"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// Bundle returns a session's work for another machine. For a merge, the session
// must be at rest, and its uncommitted edits become the commit that is returned.
func (s *Supervisor) Bundle(ctx context.Context, id string, forMerge bool) (bundle []byte, commit string, err error) {
	sess, err := s.load(id)
	if err == nil && forMerge {
		var unlock func()
		if sess, unlock, err = s.takeAtRest(ctx, id); err == nil {
			defer unlock()
		}
	}
	if err != nil {
		return nil, "", err
	}
	if sess.Worktree == nil {
		return nil, "", errUnstarted(id)
	}
	err = s.confined(sess, nil, func(box *sandbox.Box) (err error) {
		if forMerge {
			commit, err = sess.Worktree.Commit(ctx, box, sess.Title)
		}
		if err == nil {
			bundle, err = sess.Worktree.Bundle(ctx, box)
		}
		return err
	})
	if err != nil {
		return nil, "", ocrun.ErrConflict.Errorf("%v", err)
	}
	return bundle, commit, nil
}

// MergedElsewhere records that a commit from [Supervisor.Bundle] has been merged.
func (s *Supervisor) MergedElsewhere(ctx context.Context, id, commit string) error {
	sess, unlock, err := s.take(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if sess.Worktree == nil {
		return errUnstarted(id)
	}
	if err = refuse(sess.Worktree.MergedElsewhere(ctx, commit)); err == nil && sess.proposes(ocrun.ProposeMerge) {
		_, err = s.update(id, heard)
	}
	return err
}
