package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
)

// Bounds is what one session may touch. Its commands and its file tools obey
// the same Bounds. Everything that is not hidden is readable; only what is
// granted is writable. Where a grant and a hidden path overlap, the deeper one
// wins, and the grant on a tie.
//
// A path may start with "~/", or be relative to the workspace.
type Bounds struct {
	// Off lifts every bound. A Box still ends its processes.
	Off bool

	Workspace string
	// ReadOnly takes the right to write from Workspace and Git.
	ReadOnly bool
	// Temp is the session's own temporary directory. TMPDIR points there.
	Temp string
	// Offline cuts commands off the network, loopback included.
	Offline bool
	Home    string

	// Write and Read are further grants.
	Write []string
	Read  []string
	// Hidden is neither readable nor writable, like KeyStores.
	Hidden []string
	// Sockets are unix sockets that commands may always connect to. Each must
	// exist by the time a Box is opened.
	Sockets []string

	// NewBounds finds the rest, and resolves their symlinks.

	KeyStores []string // hidden
	Caches    []string // writable
	Git       []string // what committing writes outside the workspace
	Protected []string // what a Guard would restore

	batch resolver // set only in a method's own copy
}

// batched returns b for one question, during which each name is looked up once.
func (b Bounds) batched() Bounds {
	if b.batch == nil {
		b.batch = resolver{}
	}
	return b
}

// NewBounds returns the default bounds of a session whose user has the
// environment env. It reads a few files, and changes none.
func NewBounds(workspace, temp string, env []string) Bounds {
	batch := resolver{}
	b := Bounds{Workspace: batch.resolve(workspace), Home: environ.Get(env, "HOME"), batch: batch}
	if temp != "" {
		b.Temp = batch.resolve(temp)
	}
	if !filepath.IsAbs(b.Home) {
		b.Home, _ = os.UserHomeDir() // with no home there is nothing in it to hide
	}
	if b.Home != "" {
		b.Home = batch.resolve(b.Home)
	}
	user := places{home: b.Home, env: env}
	b.KeyStores = user.keyStores(batch)
	b.Caches = b.grants(user.caches()...)
	repo := findRepository(b.Workspace, b.Home)
	b.Git = repo.grants
	b.Protected, b.batch = repo.protectedPaths(), nil
	return b
}

// CanRead reports whether the file at path, which [Resolve] returned, may be read.
func (b Bounds) CanRead(path string) bool {
	b = b.batched()
	return b.Off || permits(path, b.readable(), b.hidden())
}

// CanWrite reports whether the file at path, which [Resolve] returned, may be
// created, changed or removed. It is false for what a [Guard] would undo.
func (b Bounds) CanWrite(path string) bool {
	if b.Off {
		return true
	}
	b = b.batched()
	return b.commandsCanWrite(path) && !b.protects(path)
}

func (b Bounds) commandsCanWrite(path string) bool {
	return permits(path, append(b.writable(), b.Caches...), b.unwritable())
}

func permits(path string, granted, hidden []string) bool {
	depth := func(dirs []string) int {
		deepest := 0
		for _, dir := range dirs {
			if within(path, dir) {
				deepest = max(deepest, len(dir))
			}
		}
		return deepest
	}
	grant := depth(granted)
	return grant > 0 && grant >= depth(hidden)
}

func (b Bounds) protects(path string) bool {
	if withinAny(path, b.Protected) {
		return true
	}
	// No file tool has business inside any repository's git directory, but for this one file.
	if strings.HasSuffix(path, "/.git/info/exclude") {
		return false
	}
	if withinAny(path, b.Git) {
		return true
	}
	workspace := b.resolve(b.Workspace)
	if !within(path, workspace) {
		return false
	}
	inside := strings.ToLower(path[len(workspace):]) // the file system may ignore case
	return strings.Contains(inside+"/", "/.git/") || withinAny(strings.TrimPrefix(inside, "/"), projectFiles)
}

// writable leaves out the caches, which get fewer rights.
func (b Bounds) writable() []string {
	paths := append(b.grants(b.Write...), b.resolve(b.Temp))
	if !b.ReadOnly {
		paths = append(append(paths, b.resolve(b.Workspace)), b.Git...)
	}
	return paths
}

func (b Bounds) readable() []string {
	always := append(installedDirs(), "/", b.resolve(b.Workspace), b.resolve(b.Temp))
	return slices.Concat(always, b.grants(b.Read...), b.grants(b.Write...), b.Caches, b.Git)
}

func (b Bounds) hidden() []string {
	// Root owns the disks in /dev, and any user their terminals.
	paths := append([]string{"/dev"}, b.KeyStores...)
	for _, path := range b.Hidden {
		paths = append(paths, b.resolve(path))
	}
	return paths
}

// unwritable is what a write grant further up does not reach.
func (b Bounds) unwritable() []string {
	paths := append(b.hidden(), installedDirs()...)
	if b.ReadOnly {
		paths = append(append(paths, b.resolve(b.Workspace)), b.Git...)
	}
	return paths
}

// grants resolves paths. It drops any that leads through a symlink which the
// agent could have planted in an earlier turn to point the grant elsewhere.
func (b Bounds) grants(paths ...string) []string {
	if len(paths) == 0 {
		return nil
	}
	agents := append([]string{b.resolve(b.Workspace), b.resolve(b.Temp)}, b.Caches...)
	targets, links := make([]string, len(paths)), make([][]string, len(paths))
	for i, path := range paths {
		if path != "" {
			targets[i], links[i] = b.batch.links(b.absolute(path))
		}
	}
	agents = append(agents, targets...)
	var granted []string
	for i, target := range targets {
		if target != "" && !slices.ContainsFunc(links[i], func(link string) bool { return withinAny(link, agents) }) {
			granted = append(granted, target)
		}
	}
	return granted
}

func (b Bounds) resolve(path string) string {
	if path == "" {
		return ""
	}
	return b.batch.resolve(b.absolute(path))
}

func (b Bounds) absolute(path string) string {
	if within(path, "~") && b.Home != "" {
		return b.Home + path[1:]
	}
	return from(b.Workspace, path)
}
