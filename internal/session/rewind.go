package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// Rewind takes a session back to the end of a turn. A negative one counts back
// from the last.
func (s *Supervisor) Rewind(ctx context.Context, ref string, turn int, force bool, env []string) (rewound ocrun.Rewound, err error) {
	sess, unlock, err := s.takeAtRest(ctx, ref)
	if err != nil {
		return rewound, err
	}
	defer unlock()
	if turn < 0 {
		turn += sess.Turns
	}
	if sess.Turns == sess.Inherited {
		return rewound, ocrun.ErrRefused.Errorf("session %s has no turn of its own to undo", sess.ID)
	}
	if turn < sess.Inherited || turn >= sess.Turns {
		return rewound, ocrun.ErrRefused.Errorf("session %s is at turn %d: name an earlier one, and none below %d", sess.ID, sess.Turns, sess.Inherited)
	}
	undone, err := s.Store.Turns(sess.ID, turn+1)
	if err != nil {
		return rewound, err
	}
	p, err := s.planFor(ctx, sess, env)
	if err != nil {
		return rewound, err
	}
	// With the server in hand first, the files are not rewound without the conversation.
	err = p.mode.Use(context.WithoutCancel(ctx), p.Spec, func(ctx context.Context, api opencode.API) (err error) {
		if rewound, err = s.rewindFiles(ctx, sess, p.Env, spans(undone), force); err != nil || sess.NativeID == "" {
			return err
		}
		for _, t := range undone {
			if err := api.Truncate(ctx, p.Session, t.Message); !errors.Is(err, opencode.ErrNoMessage) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return rewound, err
	}
	rewound.Turns = turn
	rewound.Notes = append(rewound.Notes, s.rewindCommits(context.WithoutCancel(ctx), sess, p.Env, undone[0].Head)...)
	return rewound, s.Store.WriteDurably(func(tx *store.Tx) error {
		_, err := tx.Update(sess.ID, func(sess *ocrun.Session) {
			sess.Turns, sess.Outcome, sess.Declaration = turn, "", nil
			rest(sess)
		})
		return cmp.Or(err, tx.ForgetTurns(sess.ID, turn))
	})
}

// rewindCommits takes a worktree's branch back with its files, or a merge would
// still bring the undone commits over.
func (s *Supervisor) rewindCommits(ctx context.Context, sess *session, env []string, head string) (notes []string) {
	if head == "" || sess.Worktree.Head() == head {
		return nil
	}
	was := sess.Worktree.Head()
	if err := s.confined(sess, env, func(box *sandbox.Box) error { return sess.Worktree.Reset(ctx, box, head) }); err != nil {
		return []string{fmt.Sprintf("The branch %s still has the undone commits: %v", sess.Branch, err)}
	}
	return []string{fmt.Sprintf("The branch %s went back from %.12s to %.12s.", sess.Branch, was, head)}
}

func (s *Supervisor) rewindFiles(ctx context.Context, sess *session, env []string, changed []workspace.Span, force bool) (ocrun.Rewound, error) {
	files, err := s.snapshots(sess, env).Rewind(ctx, changed, force)
	if clash, ok := errors.AsType[*workspace.RewindError](err); ok {
		return ocrun.Rewound{}, ocrun.ErrConflict.Errorf("%v", clash)
	}
	rewound := ocrun.Rewound{Restored: append([]string{}, files.Restored...)}
	if len(files.Overwritten) > 0 {
		rewound.Notes = append(rewound.Notes, "Later edits to "+strings.Join(files.Overwritten, ", ")+" were overwritten. Copies are in "+files.Backup+" until the session is closed.")
	}
	if len(files.Skipped) > 0 {
		rewound.Notes = append(rewound.Notes, "These could not be restored: "+strings.Join(slices.Sorted(slices.Values(files.Skipped)), ", "))
	}
	return rewound, err
}
