package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A Worktree is a session's own clone of a repository, whose objects it borrows.
type Worktree struct {
	Repo       string      `json:"repo"`             // the user's work tree, or a mirror
	Path       string      `json:"path"`             // the clone
	Branch     string      `json:"branch"`           // ocrun/NAME, in both
	Base       string      `json:"base"`             // the commit that the work started from
	Subdir     string      `json:"subdir,omitempty"` // where in the repository the user was
	Author     Identity    `json:"author,omitzero"`  // of the commits that ocrun makes
	Submodules []Submodule `json:"submodules,omitempty"`
}

// An Identity is a git user.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

func (id Identity) variables() []string {
	name, email := cmp.Or(id.Name, "ocrun"), cmp.Or(id.Email, "ocrun@localhost")
	return []string{"GIT_AUTHOR_NAME=" + name, "GIT_AUTHOR_EMAIL=" + email, "GIT_COMMITTER_NAME=" + name, "GIT_COMMITTER_EMAIL=" + email}
}

// A Submodule is cloned from the user's checkout of it, and its work goes back there.
// Those inside it come before it in [Worktree.Submodules].
type Submodule struct {
	Path string `json:"path"` // relative to the top work tree
	Base string `json:"base"`
}

// Dir returns the directory in which the agent works.
func (w Worktree) Dir() string { return filepath.Join(w.Path, w.Subdir) }

// makeDir makes [Worktree.Dir], which git may not track, and follows no link out of the worktree.
func (w Worktree) makeDir() error {
	root, err := os.OpenRoot(w.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Clean(w.Subdir), 0o777); err != nil {
		return fmt.Errorf("%s is a file or a symbolic link there, and must be a directory: %w", w.Subdir, err)
	}
	return nil
}

// A part is the top repository of a worktree, or one of its submodules.
type part struct {
	top           string // the worktree's Path
	path          string // relative to the top; "." for the top itself
	base          string
	origin, clone repository
}

func (p part) isTop() bool { return p.path == "." }

// parts lists the submodules that are still checked out, innermost first, and then the top.
func (w Worktree) parts(r Runner) []part {
	var parts []part
	for _, sub := range append(slices.Clone(w.Submodules), Submodule{".", w.Base}) {
		p := part{w.Path, sub.Path, sub.Base, trusted(filepath.Join(w.Repo, sub.Path), nil), checkout(filepath.Join(w.Path, sub.Path), r)}
		if p.isTop() || hasGit(p.clone.dir) && hasGit(p.origin.dir) {
			p.clone = p.clone.with(w.Author.variables()...)
			parts = append(parts, p)
		}
	}
	return parts
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !absent(err)
}

func absent(err error) bool { return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func hasGit(dir string) bool { return exists(filepath.Join(dir, ".git")) }

// Sync points w.Branch in the user's repository at the commit that the agent has checked out, whatever
// its branch. Uncommitted edits stay in the worktree. It fails with [ErrBranchInUse] rather than move a
// branch that the user has checked out or committed to.
func (w Worktree) Sync(ctx context.Context, r Runner) error {
	if len(w.Submodules) == 0 && w.plainlyInSync() {
		return nil
	}
	for _, p := range w.parts(r) {
		head, err := p.head(ctx)
		if err != nil {
			return err
		}
		if !p.isTop() && head == p.base {
			continue
		}
		if err := p.send(ctx, head, p.origin); err != nil {
			return err
		}
		if err := p.origin.publish(ctx, w.Branch, head); err != nil {
			return err
		}
	}
	return nil
}

// plainlyInSync spares most turns a process, by reading loose refs as git would.
func (w Worktree) plainlyInSync() bool {
	head := w.Head()
	return head != "" && head == readGitFile(w.Repo, "refs/heads/"+w.Branch, 1024)
}

// readSmall reads a file that an agent may have replaced with a FIFO, a device or something huge.
func readSmall(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d bytes", path, limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

func (p part) head(ctx context.Context) (string, error) { return p.clone.commit(ctx, "HEAD") }

// A capture is a part's work as a commit.
type capture struct {
	part
	head string // what is checked out
	work string // head, or a child of it with the uncommitted edits
}

// captureScript commits the work tree from a copy of the index, so that the agent notices nothing.
// After the message come the entries of the submodules that have just been captured.
const captureScript = `
message=$1; shift
head=$(git rev-parse --verify HEAD)
echo "$head"
index=$(git rev-parse --git-path index)
export GIT_INDEX_FILE="$index.ocrun.$$"
trap 'rm -f "$GIT_INDEX_FILE"' EXIT
if [ -f "$index" ]; then cp -p "$index" "$GIT_INDEX_FILE"; else git read-tree HEAD; fi
git -c core.safecrlf=false -c advice.addEmbeddedRepo=false add --all
for entry; do git update-index --add --cacheinfo "$entry"; done
tree=$(git write-tree)
[ "$tree" != "$(git rev-parse 'HEAD^{tree}')" ] || { echo "$head"; exit; }
git commit-tree -p "$head" -m "$message" "$tree"
`

const defaultMessage = "Add the agent's uncommitted work"

// capture returns every part's work, the top's last.
func (w Worktree) capture(ctx context.Context, r Runner, message string) ([]capture, error) {
	if !exists(w.Path) {
		return nil, fmt.Errorf("the worktree %s has been deleted: what it had committed is on the branch %s", w.Path, w.Branch)
	}
	var captures, unclaimed []capture
	for _, p := range w.parts(r) {
		args := []string{cmp.Or(message, defaultMessage)}
		unclaimed = slices.DeleteFunc(unclaimed, func(sub capture) bool {
			rel, _ := filepath.Rel(p.path, sub.path)
			if filepath.IsLocal(rel) && sub.work != sub.head {
				args = append(args, "160000,"+sub.work+","+rel)
			}
			return filepath.IsLocal(rel)
		})
		out, err := p.clone.script(ctx, "commit", captureScript, args...)
		if err != nil {
			return nil, fmt.Errorf("read the work in %s: %w", p.clone.dir, err)
		}
		head, work, _ := strings.Cut(out, "\n")
		if !isObjectID(head) || !isObjectID(work) {
			return nil, fmt.Errorf("read the work in %s: git printed %.200q", p.clone.dir, out)
		}
		captures, unclaimed = append(captures, capture{p, head, work}), append(unclaimed, capture{p, head, work})
	}
	return captures, nil
}

// Diff returns what changed since w.Base, with uncommitted and untracked files.
// A change in a submodule shows as a new commit of it.
func (w Worktree) Diff(ctx context.Context, r Runner) (Diff, error) {
	captures, err := w.capture(ctx, r, "")
	if err != nil {
		return Diff{}, err
	}
	top := captures[len(captures)-1]
	return top.clone.diff(ctx, w.Base, top.work)
}

// Fork makes another worktree with w's base, commits and uncommitted work.
// Staged edits arrive unstaged; other branches and stashes stay behind.
func (w Worktree) Fork(ctx context.Context, r Runner, path, name string) (Worktree, error) {
	captures, err := w.capture(ctx, r, "")
	if err != nil {
		return Worktree{}, err
	}
	options := CreateOptions{Dir: w.Repo, Path: path, Name: name, Base: w.Base, Env: append(os.Environ(), w.Author.variables()...)}
	fork, _, err := Create(ctx, options)
	if err != nil {
		return Worktree{}, err
	}
	fork.Subdir = w.Subdir
	if err := fork.adopt(ctx, captures); err != nil {
		return Worktree{}, errors.Join(fmt.Errorf("fork %s: %w", w.Branch, err), fork.discard(ctx))
	}
	return fork, nil
}

// adopt gives the captured work to a worktree that no agent has had yet, so git needs no confining.
func (w Worktree) adopt(ctx context.Context, captures []capture) error {
	for _, p := range w.parts(host(nil)) {
		i := slices.IndexFunc(captures, func(c capture) bool { return c.path == p.path })
		if i < 0 {
			continue
		}
		c := captures[i]
		if err := c.send(ctx, c.work, p.clone); err != nil {
			return err
		}
		if _, err := p.clone.script(ctx, "reset", `git reset --quiet --hard "$1" --; git reset --quiet "$2" --`, c.work, c.head); err != nil {
			return err
		}
		if p.isTop() || c.head != p.base {
			if err := c.send(ctx, c.head, p.origin); err != nil {
				return err
			}
			if err := p.origin.publish(ctx, w.Branch, c.head); err != nil {
				return err
			}
		}
	}
	return w.makeDir()
}
