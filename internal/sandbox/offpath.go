package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
)

// OffPath returns env for a program that runs unconfined. Its PATH lacks the
// entries in which an agent that works in these directories could plant a
// program, such as an activated .venv/bin.
func OffPath(env []string, workspaces ...string) []string {
	env = HostEnv(env)
	home := Resolve(environ.Get(env, "HOME"))
	var writable []string
	for _, dir := range workspaces {
		// No workspace holds the home directory, though a repository may.
		if dir = Resolve(dir); !within(home, dir) {
			writable = append(writable, dir)
		}
	}
	entries := filepath.SplitList(environ.Get(env, "PATH"))
	safe := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		path, links := resolveLinks(entry)
		return !filepath.IsAbs(entry) || slices.ContainsFunc(append(links, path), func(step string) bool { return withinAny(step, writable) })
	})
	if len(safe) == len(entries) {
		return env
	}
	return environ.With(env, "PATH="+strings.Join(safe, string(filepath.ListSeparator)))
}
