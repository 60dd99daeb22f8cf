package runtime

import (
	"context"
	"strings"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
)

// 1.x sets a directory up during its first turn. It remembers an abort in the middle
// as the result: every later turn there fails, and unloading the directory may hang.

const (
	setUpPatience = 10 * time.Second
	spoiltMessage = "All fibers interrupted without error"
)

// awaitSetUp lets a directory's first turn reach its model call, which the gate
// refuses. It reports whether anything is left to abort.
func (l *serverLink) awaitSetUp(ctx context.Context) (running bool) {
	for deadline := time.Now().Add(setUpPatience); !l.isSetUp(); time.Sleep(20 * time.Millisecond) {
		if busy, err := l.Busy(ctx); err == nil && !busy {
			return false
		} else if err != nil || time.Now().After(deadline) {
			l.pool.replaceServer(l.server, "is interrupted while it sets a directory up")
			break
		}
	}
	return true
}

func (l *serverLink) isSetUp() bool {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	return l.dir.started == l.dir.generation
}

// heedSpoilage covers what is set up later, on first use.
func (l *serverLink) heedSpoilage(event opencode.Event) {
	if event.Failure != nil && strings.Contains(event.Failure.Message, spoiltMessage) {
		l.pool.replaceServer(l.server, "has a directory that an abort has spoilt")
	}
}
