package session

import (
	"context"
	"errors"
	"slices"

	"github.com/ocrun/ocrun"
)

// takeFamily is take for a session and its descendants, which it returns parents
// first. With a choice, it leaves out the others and all below them. Each is
// admitted before any of its children is locked, as its turn may want their locks.
func (s *Supervisor) takeFamily(ctx context.Context, ref string, choice func(parent, child ocrun.Session) bool, admit func(*session) error) ([]*session, func(), error) {
	var family []*session
	var held []func()
	unlock := func() {
		for _, release := range slices.Backward(held) {
			release()
		}
	}
	for refs := []string{ref}; len(refs) > 0; refs = refs[1:] {
		member, release, err := s.take(ctx, refs[0])
		if errors.Is(err, ocrun.ErrNotFound) && len(family) > 0 {
			continue // it was closed meanwhile
		}
		if err == nil {
			family, held = append(family, member), append(held, release)
			err = admit(member)
		}
		var children []ocrun.Session
		if err == nil {
			children, err = s.Store.Children(member.ID)
		}
		if err != nil {
			unlock()
			return nil, nil, err
		}
		for _, child := range children {
			if choice == nil || choice(member.Session, child) {
				refs = append(refs, child.ID)
			}
		}
	}
	return family, unlock, nil
}

// takeAtRest is take for work that no turn may run beside: neither the session's
// own, nor that of a descendant in the same directory.
func (s *Supervisor) takeAtRest(ctx context.Context, ref string) (*session, func(), error) {
	beside := func(parent, child ocrun.Session) bool { return child.Directory == parent.Directory }
	family, unlock, err := s.takeFamily(ctx, ref, beside, func(member *session) error {
		if member.Owed > 0 {
			return ocrun.ErrConflict.Errorf("session %s is %s in %s: wait for it, or interrupt it", member.ID, member.State, member.Directory)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return family[0], unlock, nil
}
