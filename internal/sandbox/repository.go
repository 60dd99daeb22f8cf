package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ocrun/ocrun/internal/sandbox/child"
)

// projectFiles are the paths in a workspace from which OpenCode, ocrun or
// Claude Code would later run code.
var projectFiles = []string{
	"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc",
	".opencode/tui.json", ".opencode/tui.jsonc",
	".opencode/plugin", ".opencode/plugins", ".opencode/tool", ".opencode/tools",
	".ocrun",
	".claude/settings.json", ".claude/settings.local.json", ".claude/hooks",
}

// A repository is the git repository that a workspace belongs to, if any.
type repository struct {
	workspace, home string
	top             string   // of the working tree
	gitDir          string   // its HEAD and index
	commonDir       string   // its config and hooks
	grants          []string // what committing writes outside the workspace
}

// findRepository believes a .git file, which an agent may have written, only
// if the directory that it names points back.
func findRepository(workspace, home string) repository {
	r := repository{workspace: workspace, home: home, top: workTreeAround(workspace, home)}
	dotGit := filepath.Join(r.top, ".git")
	r.gitDir, r.commonDir = dotGit, dotGit
	var grants []string
	switch target := gitFileTarget(dotGit); {
	case isDir(dotGit):
		if exists(dotGit + "/HEAD") {
			grants = []string{dotGit} // index.lock is created at its top, so no less will do
		}
	case target == "":
	case filepath.Base(filepath.Dir(target)) == "worktrees" && pointer(target, "gitdir") == dotGit && !within(target, workspace):
		r.gitDir, r.commonDir = target, filepath.Dir(filepath.Dir(target))
		grants = []string{target}
		for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs", "rr-cache"} {
			grants = append(grants, filepath.Join(r.commonDir, name))
		}
	case within(target, workspace) || workTreeOf(target) == r.top: // a submodule
		r.gitDir, r.commonDir = target, target
		grants = []string{target}
	}
	r.grants = slices.DeleteFunc(grants, func(dir string) bool { return within(dir, workspace) || !isDir(dir) })
	return r
}

// workTreeAround returns the top of the working tree that dir is in, or else dir.
func workTreeAround(dir, home string) string {
	top := dir
	for !exists(top + "/.git") {
		// A repository of dotfiles does not make every directory a part of it.
		if top = filepath.Dir(top); top == "/" || within(home, top) {
			return dir
		}
	}
	return top
}

// gitFileTarget returns the directory that a .git file or symlink names, or "".
func gitFileTarget(dotGit string) string {
	if resolved := Resolve(dotGit); resolved != dotGit && isDir(resolved) {
		return resolved
	}
	target, ok := strings.CutPrefix(strings.TrimRight(readSmallFile(dotGit), "\r\n"), "gitdir: ")
	if !ok {
		return ""
	}
	return Resolve(from(filepath.Dir(dotGit), target))
}

// pointer returns the path that a file in gitDir holds, or "".
func pointer(gitDir, name string) string {
	target := strings.TrimRight(readSmallFile(filepath.Join(gitDir, name)), "\r\n")
	if target == "" {
		return ""
	}
	return Resolve(from(gitDir, target))
}

// workTreeOf returns gitDir's core.worktree, or "".
func workTreeOf(gitDir string) string {
	settings, _ := parseGitConfig(readSmallFile(gitDir + "/config"))
	for _, s := range slices.Backward(settings) {
		if s.name() == "core.worktree" {
			return Resolve(from(gitDir, s.value))
		}
	}
	return ""
}

// anchors are the directories in which the agent can reach the repository.
func (r repository) anchors() []string { return append([]string{r.workspace}, r.grants...) }

// protectedPaths returns the project files, the hooks, the files that git's
// settings name, and whatever symlinks among them lead to.
func (r repository) protectedPaths() []string {
	var paths []string
	for _, name := range projectFiles {
		paths = append(paths, filepath.Join(r.workspace, name))
	}
	paths = append(paths, r.commonDir+"/hooks")
	configs := []string{r.commonDir + "/config", r.gitDir + "/config.worktree", r.home + "/.gitconfig", r.home + "/.config/git/config"}
	paths = append(paths, namedByGitConfig(r.top, r.home, configs...)...)
	return followLinks(paths, r.anchors())
}

// namedByGitConfig returns the hook directories and included files that configs name.
func namedByGitConfig(workTree, home string, configs ...string) []string {
	const maxFiles = 32 // includes may form a cycle
	var paths []string
	for i := 0; i < min(len(configs), maxFiles); i++ {
		settings, _ := parseGitConfig(readSmallFile(configs[i])) // git obeys nothing in a broken file
		for _, s := range settings {
			path := s.value
			if within(path, "~") {
				path = home + path[1:]
			}
			switch s.name() {
			case "core.hookspath":
				hooks := filepath.Clean(from(workTree, path))
				if strings.HasSuffix(hooks, "/.husky/_") { // husky's stubs run the scripts beside this directory
					hooks = filepath.Dir(hooks)
				}
				if !within(workTree, hooks) {
					paths = append(paths, hooks)
				}
			case "include.path", "includeif.*.path":
				included := from(filepath.Dir(configs[i]), path)
				paths, configs = append(paths, included), append(configs, included)
			}
		}
	}
	return paths
}

// followLinks resolves paths, and adds the symlinks on the way to them and the
// targets of those inside them. It keeps what lies below an anchor.
func followLinks(paths, anchors []string) []string {
	var found []string
	batch := resolver{}
	for i := 0; i < len(paths); i++ {
		target, links := batch.links(paths[i])
		for _, path := range append(links, target) {
			if !withinAny(path, anchors) || slices.Contains(anchors, path) || slices.Contains(found, path) {
				continue
			}
			found = append(found, path)
			if path != target || !batch.exists(target) {
				continue
			}
			_ = filepath.WalkDir(target, func(inside string, entry os.DirEntry, err error) error {
				if err == nil && entry.Type()&os.ModeSymlink != 0 {
					paths = append(paths, inside)
				}
				return nil
			})
		}
	}
	return found
}

// maxSmallFile is far above the size of any real file of settings.
const maxSmallFile = 4 << 20

// readSmallFile returns "" for what is missing, huge or not a regular file.
func readSmallFile(path string) string {
	data, _ := readRegular(os.OpenFile, path, maxSmallFile)
	return string(data)
}

// readRegular reads a file that an agent may have swapped for a FIFO, or made endless.
func readRegular(open func(string, int, os.FileMode) (*os.File, error), path string, limit int64) ([]byte, error) {
	f, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer child.CloseFiles(f)
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &os.PathError{Op: "read", Path: path, Err: syscall.EINVAL}
	case info.Size() > limit:
		return nil, &os.PathError{Op: "read", Path: path, Err: syscall.EFBIG}
	}
	data := make([]byte, info.Size())
	n, err := io.ReadFull(f, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // it has shrunk
		err = nil
	}
	return data[:n], err
}
