package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// Collect closes the sessions that have slept for longer than age, and removes
// what a crash left of sessions that were never stored.
func (s *Supervisor) Collect(ctx context.Context, age time.Duration, force bool) (ocrun.Collected, error) {
	collected := ocrun.Collected{Closed: []string{}, Kept: map[string]string{}}
	sessions, err := s.Store.Sessions(0)
	if err != nil {
		return collected, err
	}
	asleep := func(sess ocrun.Session) bool { return sess.Owed == 0 && time.Since(sess.Updated) >= age }
	// The list grows stale as sessions close, and a child may work on while its parent sleeps.
	spare := func(member ocrun.Session) error {
		switch {
		case !asleep(member):
			return fmt.Errorf("session %s is in use", member.ID)
		case member.State == ocrun.StateParked && !force:
			return fmt.Errorf("session %s is parked", member.ID)
		}
		return nil
	}
	for _, sess := range sessions {
		if sess.Parent != "" || !asleep(sess) {
			continue
		}
		if _, err := s.closeFamily(ctx, sess.ID, force, spare); err != nil {
			collected.Kept[sess.ID] = err.Error()
		} else {
			collected.Closed = append(collected.Closed, sess.ID)
		}
	}
	for _, place := range []func(string) string{s.Layout.Private, s.Layout.Scratch, s.Layout.Worktree} {
		entries, _ := os.ReadDir(place("")) // it may never have been made
		for _, entry := range entries {
			if err := s.sweep(ctx, entry.Name(), force); err != nil {
				collected.Kept[entry.Name()] = err.Error()
			}
		}
	}
	note(workspace.PruneMirrors(ctx, s.mirrors(), age), "prune the fleet's mirrors", "")
	return collected, nil
}

// sweep removes what is left under an id, unless a session has it.
func (s *Supervisor) sweep(ctx context.Context, id string, force bool) error {
	defer s.locks.lock(id)()
	if _, err := s.Store.Session(id); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	worktree := s.Layout.Worktree(id)
	project, err := os.ReadFile(s.unborn(id))
	cutShort := err == nil
	// A store that was deleted by hand leaves worktrees with work in them.
	if _, err := os.Stat(worktree); err == nil && !cutShort && !force {
		return fmt.Errorf("no session owns the worktree %s, which may hold work", worktree)
	}
	if err := paths.RemoveTree(worktree); err != nil {
		return err
	}
	if cutShort {
		note(workspace.DropAbandoned(ctx, string(project), id), "remove an abandoned branch", id)
	}
	return errors.Join(paths.RemoveTree(s.Layout.Scratch(id)), paths.RemoveTree(s.Layout.Private(id)))
}

// unborn names a session's project, from before its worktree is made until the
// session is stored or given up.
func (s *Supervisor) unborn(id string) string { return filepath.Join(s.Layout.Private(id), "unborn") }

// expectWorktree lets Collect undo a worktree and its branch, should a crash come
// before settled. It needs the session's lock until then, so no agent has been there.
func (s *Supervisor) expectWorktree(sess *session) (settled func()) {
	file := s.unborn(sess.ID)
	note(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(sess.Project), 0o600)), "note a new worktree", sess.ID)
	return func() { _ = os.Remove(file) } // a refused start has removed it
}
