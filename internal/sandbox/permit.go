package sandbox

import (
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
	// /proc/self is another process for the tool than for us, and has its secrets.
	if slices.ContainsFunc(append(links, path), func(step string) bool { return within(step, "/proc") }) {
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
