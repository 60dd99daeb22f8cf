package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ocrun/ocrun/internal/sandbox"
)

// A pattern is an entry of `instructions`, relative to the root.
type pattern struct {
	glob    string
	options []doublestar.GlobOption
}

// InstructionFiles returns the files that `instructions` match now, as far as [Load] would search.
func (c Config) InstructionFiles() (found []string) {
	follow := sandbox.Follower()
	search := files{listings: loadListings, openFile: func(name string, flag int, perm fs.FileMode) (*os.File, error) {
		name = filepath.Join(c.Root, name)
		if _, err := follow(name); err != nil {
			found = append(found, name) // it may match for OpenCode
			return nil, err
		}
		return os.OpenFile(name, flag, perm)
	}}
	for _, pattern := range c.patterns {
		matches, _ := doublestar.Glob(&search, pattern.glob, pattern.options...) // Load warns of a bad one
		for _, match := range matches {
			found = append(found, filepath.Join(c.Root, match))
		}
	}
	return found
}

// target returns where a file really is. Through /proc/self/cwd, OpenCode would find what we cannot.
func (in *inspector) target(file string) string {
	target, err := in.follow(file)
	in.failed(file, err)
	return target
}

func (in *inspector) open(name string, flag int, perm fs.FileMode) (*os.File, error) {
	if in.target(name) == "" {
		return nil, errNotRegular
	}
	return os.OpenFile(name, flag, perm)
}

// leaves reports whether a symlink takes a file out of the repository, or makes it one of another type.
func (in *inspector) leaves(file string) bool {
	target := in.target(file)
	_, inside := relativeTo(in.Root, target)
	return target != file && (!inside || filepath.Ext(target) != filepath.Ext(file))
}

// readsElsewhere is leaves for a file that OpenCode only reads, which a dangling link keeps it from.
func (in *inspector) readsElsewhere(file string) bool {
	if !in.leaves(file) {
		return false
	}
	_, err := os.Stat(file)
	return !absent(err)
}

// link records a symlink that OpenCode follows by itself, where no policy judges it.
func (in *inspector) link(file string) {
	in.found(file, "link", "OpenCode follows it to "+in.name(in.target(file)))
}

// instructions keeps a pattern as seen from each level, where OpenCode matches it.
func (in *inspector) instructions(glob string) {
	var options []doublestar.GlobOption
	// OpenCode's leading ** enters no linked directory, such as a build leaves. Other parts do.
	if name, ok := strings.CutPrefix(glob, "**/"); ok && !strings.Contains(name, "/") {
		options = append(options, doublestar.WithNoFollow())
	}
	dir, _ := relativeTo(in.Root, in.dir)
	for _, level := range lineage(dir) {
		if full := filepath.Join(globEscaper.Replace(level), glob); filepath.IsLocal(full) && !filepath.IsAbs(glob) {
			in.patterns = append(in.patterns, pattern{full, options})
		}
	}
}
