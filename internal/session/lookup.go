package session

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/store"
)

type directoryKey struct{}

// WithDirectory records the caller's directory, to which the id "last" refers.
func WithDirectory(ctx context.Context, dir string) context.Context {
	return context.WithValue(ctx, directoryKey{}, dir)
}

// Resolve returns the whole id for a prefix, or for "last".
func (s *Supervisor) Resolve(ctx context.Context, ref string) (string, error) {
	if ref == "last" {
		dir, _ := ctx.Value(directoryKey{}).(string)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		id, err := s.Store.Newest(dir)
		if errors.Is(err, store.ErrNotFound) {
			return "", ocrun.ErrNotFound.Errorf("no session was started in %s, so there is no `last`: `ocrun ls` lists the others", dir)
		}
		return id, err
	}
	ids, err := s.Store.Matching(ref)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0 || ref == "":
		return "", missing(store.ErrNotFound, ref)
	case len(ids) > 1:
		return "", ocrun.ErrRefused.Errorf("%q matches several sessions (%s): give more of the id", ref, strings.Join(ids, ", "))
	}
	return ids[0], nil
}

// List returns the newest so many sessions, or all for 0.
func (s *Supervisor) List(_ context.Context, limit int) ([]ocrun.Session, error) {
	return s.Store.Sessions(limit)
}

// Show returns a session in detail.
func (s *Supervisor) Show(ctx context.Context, ref string) (detail ocrun.Detail, err error) {
	id, err := s.Resolve(ctx, ref)
	if err != nil {
		return detail, err
	}
	// Read first, so that whoever follows from it misses nothing.
	if detail.Seq, err = s.Store.LastSeq(id); err != nil {
		return detail, err
	}
	if detail.Session, err = s.Store.Session(id); err != nil {
		return detail, missing(err, id)
	}
	messages, err := s.Store.Messages(id)
	if err != nil {
		return detail, err
	}
	detail.Messages = make([]ocrun.Delivery, len(messages))
	for i, m := range messages {
		detail.Messages[i] = m.Delivery
	}
	if detail.Result, err = s.Store.LastResult(id); errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return detail, err
}

// Locate returns a session, and the OpenCode database that has its conversation.
func (s *Supervisor) Locate(ctx context.Context, ref string) (_ ocrun.Session, database string, err error) {
	id, err := s.Resolve(ctx, ref)
	if err != nil {
		return ocrun.Session{}, "", err
	}
	sess, err := s.load(id)
	return sess.Session, s.database(sess), err
}
