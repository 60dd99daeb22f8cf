package sandbox

import (
	"errors"
	"fmt"
	"slices"
)

// Permit says whether an unconfined tool may use the file at abs for a session
// or, with tree, read everything below it.
func (b Bounds) Permit(abs string, write, tree bool) error {
	b = b.batched()
	path, links := b.batch.links(abs)
	if path == unreachable {
		return fmt.Errorf("%s leads too deep to be checked", abs)
	}
	if throughProc(path, links) {
		return fmt.Errorf("%s leads into /proc", abs)
	}
	switch {
	case write && !b.CanWrite(path):
		return fmt.Errorf("%s may not be written", path)
	case !b.CanRead(path):
		return fmt.Errorf("%s may not be read", path)
	case tree && slices.ContainsFunc(below(path, b.hidden()), func(hidden string) bool { return !b.CanRead(hidden) && exists(hidden) }):
		return fmt.Errorf("%s has files below it that may not be read, so search a narrower directory", path)
	}
	return nil
}

// /proc/self is another process for OpenCode than for us, and has its secrets.
func throughProc(path string, links []string) bool {
	return slices.ContainsFunc(append(links, path), func(step string) bool { return within(step, "/proc") })
}

// Follower returns [Resolve] for one batch of paths. It fails for a path that
// could lead another process elsewhere.
func Follower() func(abs string) (string, error) {
	batch := resolver{}
	return func(abs string) (string, error) {
		path, links := batch.links(abs)
		if throughProc(path, links) {
			return "", errors.New("it leads into /proc, or too deep to be checked")
		}
		return path, nil
	}
}
