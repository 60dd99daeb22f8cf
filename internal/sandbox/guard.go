package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxBaseline bounds the size of all the files that a Guard remembers.
const maxBaseline = 64 << 20

// A Guard keeps an agent from leaving code that would later run unconfined:
// git's hooks and settings, and the project files of OpenCode, ocrun and Claude
// Code. They lie inside the workspace, where Landlock cannot make exceptions,
// so a Guard remembers them and puts them back.
//
// Its JSON form lets another process finish the job. That holds the files'
// contents, which may include secrets: keep it private, and only for the turn.
type Guard struct {
	Workspace string `json:"workspace"`
	// Top is the root of the working tree, which may lie above the workspace.
	Top string `json:"top"`
	// Start is where OpenCode looks for a repository, at or below the workspace.
	Start string `json:"start"`
	// Anchors are the directories that the agent can write. Restore touches nothing else.
	Anchors []string `json:"anchors"`
	// Frozen are the files and trees that must stay as they were, or absent.
	Frozen []string `json:"frozen"`
	// Files holds every guarded file and symlink as it was, by path.
	Files map[string]SavedFile `json:"files"`

	mu      sync.Mutex
	cleared map[string]stamp // files found to be in order
	indexes map[string]indexScan
}

// SavedFile is a file or a symlink as a Guard found it.
type SavedFile struct {
	Mode fs.FileMode `json:"mode"`
	Data []byte      `json:"data"` // a symlink's target
}

// NewGuard takes the workspace as it is now for the baseline.
func NewGuard(workspace string) (*Guard, error) { return NewGuardFrom(workspace, workspace) }

// NewGuardFrom is [NewGuard] for an agent that starts in a directory of the workspace.
func NewGuardFrom(workspace, start string) (*Guard, error) {
	workspace = Resolve(workspace)
	if !isDir(workspace) {
		return nil, fmt.Errorf("the workspace %q is not a directory", workspace)
	}
	home, _ := os.UserHomeDir() // with no home there are no settings in it
	repo := findRepository(workspace, Resolve(home))
	g := &Guard{
		Workspace: workspace, Top: repo.top, Start: Resolve(start), Anchors: repo.anchors(), Frozen: repo.protectedPaths(),
		Files: make(map[string]SavedFile), cleared: make(map[string]stamp), indexes: make(map[string]indexScan),
	}
	var singles []string
	walk := gitWalk{
		guard:  g,
		unlock: func(string) {},
		dotGit: func(path string) {
			if !isDir(path) {
				singles = append(singles, path)
			}
		},
		gitDir: func(dir string) {
			singles = append(singles, dir+"/commondir", dir+"/config", dir+"/config.worktree")
			workTree := workTreeOf(dir)
			if workTree == "" {
				workTree = filepath.Dir(dir)
			}
			named := append(namedByGitConfig(workTree, repo.home, dir+"/config", dir+"/config.worktree"), dir+"/hooks")
			if config := dir + "/config"; Resolve(config) != config {
				named = append(named, config)
			}
			g.Frozen = append(g.Frozen, followLinks(named, g.Anchors)...)
		},
	}
	walk.run()
	slices.Sort(g.Frozen)
	g.Frozen = slices.Compact(g.Frozen)

	room := int64(maxBaseline)
	for _, root := range append(singles, g.Frozen...) {
		if !withinAny(root, g.Anchors) {
			continue
		}
		for _, path := range filesAt(root, func(string) {}) {
			saved, err := load(path, room)
			if err != nil {
				return nil, fmt.Errorf("cannot save the project's hooks and plugins (at most %d MB), to undo changes to them: %w", maxBaseline>>20, err)
			}
			g.Files[path] = saved
			room -= int64(len(saved.Data))
		}
	}
	return g, nil
}

// filesAt returns everything but directories at or below path, without
// following symlinks. It calls unlock on a directory before listing it.
func filesAt(path string, unlock func(dir string)) []string {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil
	case !info.IsDir():
		return []string{path}
	}
	unlock(path)
	var files []string
	for _, entry := range listDir(path) {
		// git never runs the samples that `git init` leaves.
		if filepath.Base(path) != "hooks" || !strings.HasSuffix(entry.Name(), ".sample") {
			files = append(files, filesAt(filepath.Join(path, entry.Name()), unlock)...)
		}
	}
	return files
}

func load(path string, limit int64) (SavedFile, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return SavedFile{}, err
	}
	saved := SavedFile{Mode: info.Mode()}
	switch {
	case info.Mode().IsRegular():
		saved.Data, err = readRegular(os.OpenFile, path, limit)
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		target, err = os.Readlink(path)
		saved.Data = []byte(target)
	}
	return saved, err
}

// A stamp changes whenever its file does. Unlike mtime, ctime cannot be set back.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func stampOf(path string) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return stamp{stat.Ino, stat.Size, stat.Ctim}, err
}

// settled reports whether the file system's clock, however coarse, has moved
// on since s, so that a further change must give another stamp.
func (s stamp) settled() bool {
	return time.Since(time.Unix(s.changed.Unix())) > 2*time.Second
}
