package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The kernel's limits on the symlinks in one path, and on the bytes in one name.
const maxLinks, maxName = 40, 255

// unreachable stands for a file whose path is too long to ask about, though the
// kernel would still follow links to it. No bounds permit it.
const unreachable = "/proc/too-deep-to-resolve"

// Resolve returns the file that opening or creating abs would reach. It follows
// symlinks, dangling ones too, and keeps the part that does not exist yet. Pass
// abs uncleaned: "link/.." is the parent of the link's target.
func Resolve(abs string) string {
	resolved, _ := resolveLinks(abs)
	return resolved
}

// resolveLinks also returns where each symlink on the way lies.
func resolveLinks(abs string) (resolved string, links []string) { return resolver(nil).links(abs) }

// A resolver asks once about each name, for a batch of paths that share their
// directories. It must not outlive the batch. The nil one remembers nothing.
type resolver map[string]lookup

type lookup struct {
	target  string // if it is a symlink
	missing bool
}

func (r resolver) look(path string) lookup {
	found, known := r[path]
	if !known {
		var target [unix.PathMax]byte
		n, err := unix.Readlink(path, target[:])
		for errors.Is(err, unix.EINTR) {
			n, err = unix.Readlink(path, target[:])
		}
		if found = (lookup{string(target[:max(n, 0)]), errors.Is(err, unix.ENOENT)}); r != nil {
			r[path] = found
		}
	}
	return found
}

// exists takes a resolved path.
func (r resolver) exists(path string) bool {
	for dir := path; dir != "/" && dir != "."; dir = filepath.Dir(dir) {
		if r[dir].missing {
			return false
		}
	}
	return !r.look(path).missing
}

func (r resolver) resolve(abs string) string {
	resolved, _ := r.links(abs)
	return resolved
}

func (r resolver) links(abs string) (resolved string, links []string) {
	resolved, missing := "/", ""
	for rest := abs; rest != ""; {
		var name string
		switch name, rest, _ = strings.Cut(rest, "/"); name {
		case "", ".":
			continue
		case "..":
			resolved = filepath.Dir(resolved)
			continue
		}
		next := strings.TrimSuffix(resolved, "/") + "/" + name
		var found lookup
		if !within(next, missing) {
			if len(next) >= unix.PathMax && len(name) <= maxName {
				return unreachable, links
			}
			if found = r.look(next); found.missing {
				missing = next
			}
		}
		if found.target == "" || len(links) > maxLinks {
			resolved = next
			continue
		}
		links = append(links, next)
		if filepath.IsAbs(found.target) {
			resolved = "/"
		}
		rest = found.target + "/" + rest
	}
	return resolved, links
}

// within reports whether path is dir or lies below it. Both are clean.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// below returns those of paths that lie strictly below dir.
func below(dir string, paths []string) []string {
	var found []string
	for _, path := range paths {
		if path != dir && within(path, dir) {
			found = append(found, path)
		}
	}
	return found
}

// from interprets path as a process in dir would, without cleaning it.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isDir is false for a symlink to a directory.
func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
