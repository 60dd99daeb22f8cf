package session

import (
	"context"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// Fork copies a session's conversation and worktree into a new session.
func (s *Supervisor) Fork(ctx context.Context, ref string, env []string) (ocrun.Session, error) {
	origin, unlock, err := s.takeAtRest(ctx, ref)
	if err != nil {
		return ocrun.Session{}, err
	}
	defer unlock()
	p, err := s.planFor(ctx, origin, env)
	if err != nil {
		return ocrun.Session{}, err
	}
	fork, fresh := new(*origin), blank(origin.Title)
	fork.ID, fork.State, fork.Liveness, fork.Created, fork.Updated = fresh.ID, fresh.State, fresh.Liveness, fresh.Created, fresh.Updated
	fork.CostUSD, fork.Outcome, fork.Needs, fork.Declaration, fork.Inherited, fork.Worktree = nil, "", "", nil, origin.Turns, nil
	if fork.Priced {
		fork.CostUSD = new(0.0)
	}
	defer s.locks.lock(fork.ID)()
	if origin.Worktree != nil {
		defer s.expectWorktree(fork)()
		err = s.confined(origin, env, func(box *sandbox.Box) error {
			worktree, err := origin.Worktree.Fork(ctx, box, s.Layout.Worktree(fork.ID), fork.ID)
			if err != nil {
				return err
			}
			fork.moveInto(worktree)
			return refuse(s.checkPlace(fork))
		})
		fork.Setup = p.profile.Setup
	}
	if err == nil && origin.NativeID != "" {
		err = p.mode.Use(ctx, p.Spec, func(ctx context.Context, api opencode.API) (err error) {
			fork.NativeID, err = api.Fork(ctx, p.Session, fork.Directory)
			return err
		})
	}
	if err == nil {
		err = s.Store.WriteDurably(func(tx *store.Tx) error { return tx.AddSession(fork.Session, fork.spec) })
	}
	if err != nil {
		note(s.removeResidue(context.WithoutCancel(ctx), fork, true), "clean up after a failed fork", fork.ID)
	}
	return fork.Session, err
}
