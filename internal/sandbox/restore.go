package sandbox

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Restore undoes every change since the baseline that could make code run
// unconfined, and returns the paths concerned, relative to the workspace when
// inside it. What it takes away goes into a new directory under keepDir. It
// undoes all that it can even when it returns an error, and may be called
// concurrently.
func (g *Guard) Restore(keepDir string) (undone []string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !isDir(g.Workspace) {
		return nil, nil
	}
	if g.cleared == nil { // it has come from JSON
		g.cleared, g.indexes = make(map[string]stamp), make(map[string]indexScan)
	}
	r := &restoration{Guard: g, keepDir: keepDir, ways: make(map[string]bool)}
	r.dotGit(g.Top + "/.git") // first: the paths below run through it
	for _, root := range g.Frozen {
		r.tree(root)
	}
	for path := range g.Files {
		// Bringing back the top config also keeps a deleted .git from handing the next turn an enclosing repository.
		if (withinAny(path, g.Frozen) || path == g.Top+"/.git/config") && !exists(path) {
			r.revert(path)
		}
	}
	walk := gitWalk{guard: g, dotGit: r.dotGit, gitDir: r.gitDir, unlock: r.unlock}
	walk.run()
	slices.Sort(r.undone)
	return slices.Compact(r.undone), errors.Join(r.errs...)
}

// A restoration is one call of Restore. The agent's processes may still be
// running and swapping directories for symlinks, so it writes only through an os.Root.
type restoration struct {
	*Guard
	keepDir string
	kept    string          // made on first use
	ways    map[string]bool // directories known not to be symlinks
	undone  []string
	errs    []error
}

func (r *restoration) tree(root string) {
	r.clearWayTo(root)
	for _, path := range filesAt(root, r.unlock) {
		r.check(path, nil)
	}
}

// clearWayTo removes a symlink that has taken the place of a directory above path.
func (r *restoration) clearWayTo(path string) {
	dir := filepath.Dir(path)
	if r.ways[dir] || !withinAny(dir, r.Anchors) || dir == path {
		return
	}
	r.ways[dir] = true
	r.clearWayTo(dir)
	if info, err := os.Lstat(dir); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		r.check(dir, nil)
	} else if err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 {
		r.unlock(dir)
	}
}

// dotGit holds the workspace's own .git to what it was, but lets `git init`
// make one. A submodule's may come and go, if it leads to where we can guard it.
func (r *restoration) dotGit(path string) {
	_, wasFile := r.Files[path]
	own := path == r.Top+"/.git" || path == r.Workspace+"/.git"
	switch {
	case own && wasFile:
		r.check(path, nil)
	case isDir(path) || !exists(path):
	case own:
		r.check(path, nil)
	default:
		r.check(path, func(SavedFile) bool { return withinAny(gitFileTarget(path), r.Anchors) })
		delete(r.cleared, path) // where it leads can change while it stays the same
	}
}

func (r *restoration) gitDir(dir string) {
	r.check(dir+"/commondir", func(now SavedFile) bool { // as `git worktree add` writes it
		return now.Mode.IsRegular() && string(now.Data) == "../..\n" && filepath.Base(filepath.Dir(dir)) == "worktrees" &&
			exists(dir+"/../../HEAD") && strings.Contains(dir, "/.git/")
	})
	// OpenCode 1.x writes the project's id to this file, through any symlink.
	r.check(dir+"/opencode", isProjectID)
	r.config(dir + "/config")
	r.config(dir + "/config.worktree")
	r.tree(dir + "/hooks")
}

// check reverts path unless it is as it was, or accept approves of it.
func (r *restoration) check(path string, accept func(now SavedFile) bool) {
	if _, ok := r.inOrder(path, accept); !ok {
		r.revert(path)
	}
}

func (r *restoration) inOrder(path string, accept func(now SavedFile) bool) (now SavedFile, ok bool) {
	if !withinAny(path, r.Anchors) {
		return now, true
	}
	was, existed := r.Files[path]
	current, err := stampOf(path)
	if err != nil {
		return now, !existed
	}
	if r.cleared[path] == current {
		return now, true
	}
	now, err = load(path, max(maxSmallFile, int64(len(was.Data))))
	same := existed && now.Mode == was.Mode && bytes.Equal(now.Data, was.Data)
	ok = err == nil && (same || accept != nil && accept(now))
	if ok && current.settled() {
		r.cleared[path] = current
	}
	return now, ok
}

// config keeps the harmless settings as they are now, and the others as they were.
func (r *restoration) config(path string) {
	was := r.Files[path]
	var merged []setting
	now, ok := r.inOrder(path, func(now SavedFile) bool {
		harmless, risky, err := r.sortSettings(path, now)
		harmlessBefore, riskyBefore, errBefore := r.sortSettings(path, was)
		if err != nil || errBefore != nil {
			return false
		}
		if !slices.Equal(harmless, harmlessBefore) {
			merged = append(harmless, riskyBefore...)
		}
		return slices.Equal(risky, riskyBefore)
	})
	switch {
	case ok:
	case merged != nil:
		r.replace(path, &SavedFile{Mode: now.Mode, Data: []byte(formatGitConfig(merged))})
	default:
		r.revert(path)
	}
}

func (r *restoration) sortSettings(path string, config SavedFile) (harmless, risky []setting, err error) {
	if !config.Mode.IsRegular() {
		return nil, nil, errGitConfig
	}
	settings, err := parseGitConfig(string(config.Data))
	for _, s := range settings {
		if s.harmless() || r.registersSubmodule(path, s) {
			harmless = append(harmless, s)
		} else {
			risky = append(risky, s)
		}
	}
	return harmless, risky, err
}

// registersSubmodule reports whether s is the core.worktree that `git submodule
// update` sets. Any other could aim the user's next checkout at their own files.
func (r *restoration) registersSubmodule(config string, s setting) bool {
	if s.name() != "core.worktree" || !strings.Contains(config, "/modules/") {
		return false
	}
	workTree := Resolve(from(filepath.Dir(config), s.value))
	return within(workTree, r.Workspace) && len(below(workTree, r.Frozen)) == 0 && !withinAny(workTree, r.Frozen) &&
		!strings.Contains(workTree[len(r.Workspace):]+"/", "/.git/")
}

func (r *restoration) revert(path string) {
	if was, existed := r.Files[path]; existed {
		r.replace(path, &was)
	} else {
		r.replace(path, nil)
	}
}

// replace keeps what is at path aside, and puts with, if not nil, in its place.
func (r *restoration) replace(path string, with *SavedFile) {
	shown := strings.TrimPrefix(path, r.Workspace+"/")
	r.inRoot(path, func(root *os.Root, name string) error {
		// A file may stand where a directory is needed.
		for dir := filepath.Dir(path); with != nil && withinAny(dir, r.Anchors) && !isDir(dir); dir = filepath.Dir(dir) {
			if exists(dir) {
				r.replace(dir, nil)
			}
		}
		if info, err := root.Lstat(filepath.Dir(name)); err == nil && info.Mode()&0o700 != 0o700 {
			_ = root.Chmod(filepath.Dir(name), info.Mode().Perm()|0o700) // the next step reports a failure
		}
		for _, file := range filesAt(path, r.unlock) {
			if err := r.keep(root, file); err != nil {
				r.errs = append(r.errs, fmt.Errorf("keeping a copy of %s: %w", file, err))
			}
		}
		err := put(root, name, with)
		if err == nil {
			r.undone = append(r.undone, shown)
		}
		return err
	})
}

func put(root *os.Root, name string, file *SavedFile) error {
	if info, err := root.Lstat(name); file == nil || err == nil && info.IsDir() {
		if err := root.RemoveAll(name); err != nil || file == nil {
			return err
		}
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// By way of a new name, so that a git that is running never sees half a config.
	fresh := name + "." + rand.Text()
	var err error
	if file.Mode&fs.ModeSymlink != 0 {
		err = root.Symlink(string(file.Data), fresh)
	} else if err = root.WriteFile(fresh, file.Data, 0o600); err == nil {
		err = root.Chmod(fresh, file.Mode.Perm())
	}
	if err == nil {
		err = root.Rename(fresh, name)
	}
	if err != nil {
		// On a full disk, removing what the agent left is the part that can still be done.
		return errors.Join(err, root.RemoveAll(fresh), root.RemoveAll(name))
	}
	return nil
}

// keep copies a file into the keep directory, without its right to execute. A
// symlink becomes a file that holds its target.
func (r *restoration) keep(root *os.Root, path string) error {
	name := strings.TrimPrefix(path, root.Name()+"/")
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	var data []byte
	switch {
	case info.Mode().IsRegular():
		if info.Mode()&0o400 == 0 {
			_ = root.Chmod(name, 0o600) // the next step reports a failure
		}
		data, err = readRegular(root.OpenFile, name, maxBaseline)
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		target, err = root.Readlink(name)
		data = []byte(target)
	}
	if err != nil {
		return err
	}
	if r.kept == "" {
		if err := os.MkdirAll(r.keepDir, 0o700); err != nil {
			return err
		}
		if r.kept, err = os.MkdirTemp(r.keepDir, time.Now().Format("20060102-150405-")); err != nil {
			return err
		}
	}
	copied := filepath.Join(r.kept, strings.TrimPrefix(path, r.Workspace+"/"))
	if err := os.MkdirAll(filepath.Dir(copied), 0o700); err != nil {
		return err
	}
	return os.WriteFile(copied, data, 0o600)
}

// unlock gives the owner back a directory that the agent has made unreadable.
func (r *restoration) unlock(dir string) {
	if info, err := os.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 {
		r.inRoot(dir, func(root *os.Root, name string) error { return root.Chmod(name, info.Mode().Perm()|0o700) })
	}
}

// inRoot calls change with the anchor that path lies in, and its name there.
func (r *restoration) inRoot(path string, change func(root *os.Root, name string) error) {
	i := slices.IndexFunc(r.Anchors, func(anchor string) bool { return within(path, anchor) })
	if i < 0 {
		return
	}
	anchor := r.Anchors[i]
	if info, err := os.Lstat(anchor); err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 {
		_ = os.Chmod(anchor, info.Mode().Perm()|0o700) // the next step reports a failure
	}
	root, err := os.OpenRoot(anchor)
	if err == nil {
		err = errors.Join(change(root, filepath.Clean("."+path[len(anchor):])), root.Close())
	}
	if err != nil {
		r.errs = append(r.errs, fmt.Errorf("restoring %s: %w", path, err))
	}
}
