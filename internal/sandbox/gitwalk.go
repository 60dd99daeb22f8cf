package sandbox

import (
	"crypto/sha1"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/gitindex"
)

// A gitWalk visits every git directory that the user's git would obey when run
// in the workspace: its own, its submodules' and its linked worktrees'. It
// follows a pointer only after the visitor has had the chance to correct it.
type gitWalk struct {
	guard   *Guard
	dotGit  func(path string) // a working tree's .git, whatever it is, or is not
	gitDir  func(dir string)
	unlock  func(dir string) // about to be looked into
	visited map[string]bool
}

func (w *gitWalk) run() {
	w.visited = make(map[string]bool)
	w.workTree(w.guard.Top)
	w.workTree(w.guard.Workspace)
	for dir := w.guard.Start; dir != w.guard.Workspace && within(dir, w.guard.Workspace); dir = filepath.Dir(dir) {
		if Resolve(dir) == dir { // no turn starts in one that has become a symlink
			w.workTree(dir)
		}
	}
	for _, dir := range w.guard.Anchors {
		if mayBeBare(dir) {
			w.enter(dir)
		}
	}
}

// With its .git spoilt, git takes a working tree itself for a bare repository.
func mayBeBare(dir string) bool {
	return exists(dir+"/HEAD") && (exists(dir+"/objects") || exists(dir+"/commondir"))
}

func (w *gitWalk) once(path string) bool {
	first := !w.visited[path]
	w.visited[path] = true
	return first
}

func (w *gitWalk) workTree(dir string) {
	dotGit := filepath.Join(dir, ".git")
	if dir != w.guard.Top && !withinAny(dir, w.guard.Anchors) || !w.once("tree:"+dir) {
		return
	}
	w.unlock(dir)
	w.dotGit(dotGit)
	gitDir := dotGit
	if !isDir(dotGit) {
		gitDir = gitFileTarget(dotGit)
	}
	if !w.enter(gitDir) {
		return
	}
	indexes := []string{gitDir + "/index"}
	for _, entry := range listDir(gitDir) {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			indexes = append(indexes, filepath.Join(gitDir, entry.Name()))
		}
	}
	for _, index := range indexes {
		for _, path := range w.guard.submodules(index) {
			if submodule := Resolve(from(dir, path)); isDir(submodule) {
				w.workTree(submodule)
			}
		}
	}
}

// enter reports whether dir is a directory within the agent's reach.
func (w *gitWalk) enter(dir string) bool {
	if !withinAny(dir, w.guard.Anchors) || !isDir(dir) {
		return false
	}
	if !w.once(dir) {
		return true
	}
	w.unlock(dir)
	w.gitDir(dir)
	w.modules(dir + "/modules")
	for _, entry := range listDir(dir + "/worktrees") {
		admin := Resolve(filepath.Join(dir, "worktrees", entry.Name()))
		if w.enter(admin) {
			if dotGit := pointer(admin, "gitdir"); dotGit != "" {
				w.workTree(filepath.Dir(dotGit))
			}
		}
	}
	return true
}

// modules looks for git directories, at any depth: a submodule's name may have slashes.
func (w *gitWalk) modules(dir string) {
	if dir = Resolve(dir); !withinAny(dir, w.guard.Anchors) || !isDir(dir) || !w.once("modules:"+dir) {
		return
	}
	w.unlock(dir)
	if exists(dir + "/HEAD") {
		w.enter(dir)
		return
	}
	for _, entry := range listDir(dir) {
		w.modules(filepath.Join(dir, entry.Name()))
	}
}

func listDir(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir) // usually there is none
	return entries
}

// maxIndex is several times the index of the largest public repositories.
const maxIndex = 1 << 30

type indexScan struct {
	stamp    stamp
	gitlinks []string
}

// submodules returns their paths in an index, which it reads only when it may have changed.
// `git status` enters each and obeys its config, whether or not .gitmodules lists it.
func (g *Guard) submodules(index string) []string {
	now, err := stampOf(Resolve(index))
	if err != nil {
		return nil
	}
	if scan, ok := g.indexes[index]; ok && scan.stamp == now {
		return scan.gitlinks
	}
	data, _ := readRegular(os.OpenFile, index, maxIndex)
	// Read with the wrong size of hash, an index yields nothing or names that do not exist.
	links := slices.Concat(gitlinks(data, sha1.Size), gitlinks(data, sha256.Size))
	if now.settled() {
		g.indexes[index] = indexScan{now, links}
	}
	return links
}

func gitlinks(index []byte, hashSize int) (paths []string) {
	for entry := range gitindex.Entries(index, hashSize) {
		if entry.IsSubmodule() {
			paths = append(paths, strings.Clone(entry.Path))
		}
	}
	return paths
}
