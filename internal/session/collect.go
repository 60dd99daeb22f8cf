package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/store"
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
	for _, place := range []func(string) string{s.Layout.Scratch, s.Layout.Private, s.Layout.Worktree} {
		entries, _ := os.ReadDir(place("")) // it may never have been made
		for _, entry := range entries {
			unlock := s.locks.lock(entry.Name())
			if _, err := s.Store.Session(entry.Name()); errors.Is(err, store.ErrNotFound) {
				// A store that was deleted by hand leaves worktrees with work in them.
				if path := place(entry.Name()); path == s.Layout.Worktree(entry.Name()) && !force {
					collected.Kept[entry.Name()] = "no session owns the worktree " + path + ", which may hold work"
				} else {
					note(paths.RemoveTree(path), "remove residue", entry.Name())
				}
			}
			unlock()
		}
	}
	return collected, nil
}
