// Package history answers what agents said, did and cost, from OpenCode's stores
// and ocrun's ledger. It needs no OpenCode process, so it wakes no session.
//
// A store is opened for each request and closed after it. That takes a few
// milliseconds, and in return the daemon holds no lock on the user's own store,
// and never reads one that has since been replaced or migrated.
package history

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/transcript"
)

// Sessions is what History needs from the supervisor.
type Sessions interface {
	// Locate resolves an id, a prefix or "last", and names the OpenCode database
	// that holds the session.
	Locate(ctx context.Context, id string) (session ocrun.Session, database string, err error)
	// List returns the newest so many sessions, or all for 0.
	List(ctx context.Context, limit int) ([]ocrun.Session, error)
	// Doorbell rings whenever the session's store may have changed, and when
	// the session is closed.
	Doorbell(session string) (ring <-chan struct{}, stop func())
	// Ledger is what ocrun's own turns cost, sub-agents included. It goes on after an
	// [ocrun.ErrUnavailable], which says what it lacks.
	Ledger(ctx context.Context, since time.Time) iter.Seq2[store.Spend, error]
}

// History reads conversations. It is safe for concurrent use.
type History struct {
	layout   paths.Layout
	sessions Sessions
	// userStore is the database of the caller's own OpenCode.
	userStore string
}

// New returns the History of a caller whose own OpenCode store is at userStore,
// or in its usual place if that is empty. It holds nothing that needs closing.
func New(layout paths.Layout, sessions Sessions, userStore string) *History {
	usual := paths.UserStore([]string{"XDG_DATA_HOME=" + filepath.Dir(layout.Data)})
	return &History{layout, sessions, cmp.Or(userStore, usual)}
}

// ownStores lists ocrun's own OpenCode databases.
func (h *History) ownStores() ([]string, error) {
	entries, err := os.ReadDir(h.layout.Conversations())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var stores []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".db") {
			stores = append(stores, filepath.Join(h.layout.Conversations(), entry.Name()))
		}
	}
	return stores, err
}

// owners has ocrun's sessions by their native ids.
type owners map[string]*ocrun.Session

func ownersOf(sessions []ocrun.Session) owners {
	index := make(owners, len(sessions))
	for i, session := range sessions {
		index[session.NativeID] = &sessions[i]
	}
	return index
}

func (h *History) owners(ctx context.Context) (owners, error) {
	sessions, err := h.sessions.List(ctx, 0)
	return ownersOf(sessions), err
}

// withForeign calls use with the conversations that ocrun did not start.
func (h *History) withForeign(ctx context.Context, ours owners, use func(archive) error) error {
	// An agent's shell inherits an OPENCODE_DB that names one of ours.
	if filepath.Dir(h.userStore) == h.layout.Conversations() {
		return nil
	}
	return withArchive(ctx, h.userStore, func(a archive) error {
		// An export keeps its id when it is imported.
		a.sessions = slices.DeleteFunc(a.sessions, func(m member) bool { return ours[m.root.ID] != nil })
		return use(a)
	})
}

// List returns the newest so many, or all for 0, of ocrun's sessions and the
// conversations in the user's own store.
func (h *History) List(ctx context.Context, limit int) ([]ocrun.Session, error) {
	sessions, err := h.sessions.List(ctx, 0)
	if err != nil {
		return nil, err
	}
	err = h.withForeign(ctx, ownersOf(sessions), func(a archive) error {
		var roots []*transcript.Session
		for _, m := range a.sessions {
			if m.Session == m.root {
				roots = append(roots, m.root)
			}
		}
		slices.SortStableFunc(roots, func(a, b *transcript.Session) int { return b.Created.Compare(a.Created) })
		if limit > 0 && len(roots) > limit {
			oldest := roots[limit-1].Created
			roots = roots[:limit]
			a.sessions = slices.DeleteFunc(a.sessions, func(m member) bool { return m.root.Created.Before(oldest) })
		}
		spent := newTally(time.Local, ocrun.BySession)
		if err := spent.addArchive(ctx, a, time.Time{}); err != nil {
			return err
		}
		for _, root := range roots {
			id := ocrun.LocatorPrefix + root.ID
			// Only the process that runs it knows whether it is at work.
			sessions = append(sessions, ocrun.Session{
				ID: id, NativeID: root.ID, Title: root.Title, State: ocrun.StateIdle, Liveness: ocrun.LivenessUnknown,
				Directory: root.Directory, Project: root.Directory, CostUSD: spent.row(rowKey{ocrun.BySession, id}, "").cost(),
				Created: root.Created, Updated: root.Updated,
			})
		}
		return nil
	})
	slices.SortStableFunc(sessions, func(a, b ocrun.Session) int { return b.Created.Compare(a.Created) })
	if limit > 0 {
		sessions = sessions[:min(limit, len(sessions))]
	}
	return sessions, err
}
