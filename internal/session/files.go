package session

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ocrun/ocrun/internal/workspace"
)

// fileHistory takes the snapshots before and after one turn. The first overlaps
// with the model's first call, and a turn that changes no file needs no second.
type fileHistory struct {
	snapshots *workspace.Snapshots
	// taken is closed once id and err are set. It is nil before begin.
	taken chan struct{}
	id    string
	err   error

	cancel  context.CancelFunc
	saved   sync.Once
	changed atomic.Bool
}

func (s *Supervisor) snapshots(sess *session, env []string) *workspace.Snapshots {
	return workspace.OpenSnapshots(filepath.Join(s.Layout.Private(sess.ID), "snapshots"), sess.root(), env)
}

func (s *Supervisor) watchFiles(sess *session, env []string) *fileHistory {
	return &fileHistory{snapshots: s.snapshots(sess, env)}
}

// begin starts on the first snapshot, unless a turn that a crash cut has one.
func (h *fileHistory) begin(ctx context.Context, earlier string) {
	h.taken, h.id = make(chan struct{}), earlier
	ctx, h.cancel = context.WithCancel(ctx)
	if earlier != "" {
		h.changed.Store(true)
		close(h.taken)
		return
	}
	go func() {
		defer close(h.taken)
		h.id, h.err = h.snapshots.Take(ctx)
	}()
}

// beforeChange waits for the first snapshot, and has it saved the first time.
// A failed snapshot costs the way back, not the turn.
func (h *fileHistory) beforeChange(ctx context.Context, save func(id string) error) (err error) {
	if h.taken == nil {
		return nil // a worktree's set-up is not the agent's work
	}
	select {
	case <-h.taken:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	h.changed.Store(true)
	h.saved.Do(func() { err = save(h.id) })
	return err
}

func (h *fileHistory) touched() bool { return h.changed.Load() }

// before returns the first snapshot, once something may have changed since.
func (h *fileHistory) before() string {
	if !h.touched() {
		return ""
	}
	return h.id
}

// end returns both snapshots, or neither if nothing can have changed.
func (h *fileHistory) end(ctx context.Context) (before, after string, err error) {
	if h.taken == nil {
		return "", "", nil
	}
	h.cancel()
	if <-h.taken; !h.touched() {
		return "", "", nil
	}
	if h.err != nil {
		return "", "", h.err
	}
	if after, err = h.snapshots.Take(ctx); err != nil {
		return "", "", err
	}
	return h.id, after, nil
}
