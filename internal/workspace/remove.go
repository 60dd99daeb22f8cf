package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/paths"
)

// ErrUnsaved means that removing a worktree would lose work. The error that wraps it says which.
var ErrUnsaved = errors.New("work would be lost")

// Remove deletes the worktree and its branch. Unless force is set it fails with [ErrUnsaved] if work
// would be lost, or if it cannot tell. A branch that the user has checked out or committed to stays.
// r is not used when force is set or the directory is gone, and removing twice is no error.
func (w Worktree) Remove(ctx context.Context, r Runner, force bool) error {
	if !filepath.IsAbs(w.Path) || !strings.HasPrefix(w.Branch, branchPrefix) {
		return fmt.Errorf("remove %q on branch %q: not a worktree of ocrun", w.Path, w.Branch)
	}
	if !force {
		if err := w.CheckSaved(ctx, r); err != nil {
			return err
		}
	}
	return w.discard(ctx)
}

// CheckSaved fails with [ErrUnsaved] where [Worktree.Remove] would, and removes nothing.
func (w Worktree) CheckSaved(ctx context.Context, r Runner) error {
	switch lost, err := w.unsaved(ctx, r); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%w, for all that git can tell: look through %s, then use --force: %w", ErrUnsaved, w.Path, err)
	case len(lost) > 0:
		return fmt.Errorf("%w: %s; run `ocrun merge` first, or discard it with --force", ErrUnsaved, strings.Join(lost, "; "))
	}
	return nil
}

func (w Worktree) hasOrigin() bool {
	return hasGit(w.Repo) || exists(filepath.Join(w.Repo, "objects")) && exists(filepath.Join(w.Repo, "HEAD"))
}

// unsaved describes the work that only the worktree or its branch has.
func (w Worktree) unsaved(ctx context.Context, r Runner) ([]string, error) {
	parts := w.parts(r)
	switch top := parts[len(parts)-1]; {
	case !w.hasOrigin() && exists(w.Path):
		return []string{fmt.Sprintf("the repository %s is gone, so %s may be the only copy of its files", w.Repo, w.Path)}, nil
	case !w.hasOrigin():
		return nil, nil
	case !exists(w.Path):
		b, err := top.origin.branch(ctx, w.Branch)
		if err != nil || !b.removable() {
			return nil, err
		}
		return top.unmergedTips(ctx, top.origin, []string{b.tip + " " + w.Branch})
	}
	var lost []string
	for _, p := range parts {
		own, err := p.unsaved(ctx, w.Branch)
		if err != nil {
			return nil, err
		}
		if len(own) > 0 && !p.isTop() {
			own = []string{"in the submodule " + p.path + ", " + strings.Join(own, ", ")}
		}
		nested, err := p.unsavedNested(ctx, parts)
		if err != nil {
			return nil, err
		}
		lost = slices.Concat(lost, own, nested)
	}
	return lost, nil
}

// tipsScript prints "COMMIT NAME" for everything that holds commits, and a line for the stash.
const tipsScript = `
git for-each-ref --format='%(objectname) %(refname:short)' refs/heads refs/tags
git for-each-ref --format=stash refs/stash
echo "$(git rev-parse --verify HEAD) HEAD"`

func (p part) unsaved(ctx context.Context, branch string) (lost []string, err error) {
	edits, err := p.edits(ctx)
	if err != nil {
		return nil, err
	}
	if len(edits) > 0 {
		lost = append(lost, "uncommitted changes in "+some(edits))
	}
	out, err := p.clone.script(ctx, "for-each-ref", tipsScript)
	if err != nil {
		return nil, err
	}
	tips := split(out, "\n")
	if slices.Contains(tips, "stash") {
		lost = append(lost, "stashed changes")
	}
	if !p.isTop() {
		// A submodule's branch outlives the worktree, and the top decides whether it was merged.
		b, err := p.origin.branch(ctx, branch)
		if err != nil {
			return nil, err
		}
		if b.tip != "" {
			tips = slices.DeleteFunc(tips, func(tip string) bool { return strings.HasPrefix(tip, b.tip) })
		}
	}
	commits, err := p.unmergedTips(ctx, p.clone, tips)
	return append(lost, commits...), err
}

func (p part) unmergedTips(ctx context.Context, r repository, tips []string) (lost []string, err error) {
	saved, err := p.saved(ctx)
	if err != nil {
		return nil, err
	}
	// What the clone was given is not the agent's work, even if the user has since rewritten it.
	given, err := r.git(ctx, "for-each-ref", "--format=^%(objectname) %(refname)", "refs/remotes/origin")
	if err != nil {
		return nil, err
	}
	for _, line := range split(given, "\n") {
		if bound, ref, _ := strings.Cut(line, " "); !strings.Contains(ref, "/"+branchPrefix) {
			saved = append(saved, bound)
		}
	}
	seen := map[string]bool{}
	for _, bound := range saved {
		seen[bound[1:]] = true
	}
	for _, tip := range tips {
		commit, name, _ := strings.Cut(tip, " ")
		if seen[commit] || !isObjectID(commit) {
			continue
		}
		seen[commit] = true
		n, err := p.unmerged(ctx, r, commit, saved)
		if err != nil {
			return nil, err
		}
		if n == 1 {
			lost = append(lost, "1 unmerged commit on "+name)
		} else if n > 1 {
			lost = append(lost, fmt.Sprintf("%d unmerged commits on %s", n, name))
		}
	}
	return lost, nil
}

// unsavedNested finds commits that only a repository inside p has: one that the agent made or fetched
// itself, whose content no merge carries.
func (p part) unsavedNested(ctx context.Context, known []part) (lost []string, err error) {
	links, err := p.clone.gitlinks(ctx)
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		path, dir := filepath.Join(p.path, link.Path), filepath.Join(p.clone.dir, link.Path)
		if !hasGit(dir) || slices.ContainsFunc(known, func(k part) bool { return k.path == path }) {
			continue
		}
		unpushed, err := checkout(dir, p.clone.runner).git(ctx, "rev-list", "-1", "HEAD", "--branches", "--glob=refs/stas[h]", "--not", "--remotes", "--")
		if err != nil {
			return nil, err
		}
		if unpushed != "" {
			lost = append(lost, "commits that only the repository in "+path+" has")
		}
	}
	return lost, nil
}

func (b branchState) removable() bool { return b.tip != "" && b.checkedOut == "" && !b.movedByUser }

// discard deletes the directory and then the branch, even once ctx is done.
func (w Worktree) discard(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if err := paths.RemoveTree(w.Path); err != nil || !w.hasOrigin() {
		return err
	}
	for _, sub := range w.Submodules {
		// A merged gitlink may have nothing but this branch to keep its commit.
		p := part{base: sub.Base, origin: trusted(filepath.Join(w.Repo, sub.Path), nil)}
		if !hasGit(p.origin.dir) {
			continue
		}
		if err := p.dropIfSaved(ctx, w.Branch); err != nil {
			return err
		}
	}
	return trusted(w.Repo, nil).deleteBranch(ctx, w.Branch)
}

// DropAbandoned deletes the branch that a [Create] in dir had made for name when a crash cut it short.
// One that holds a commit which the user has nowhere else stays, as does one that they have touched.
func DropAbandoned(ctx context.Context, dir, name string) error {
	if !exists(dir) {
		return nil
	}
	return part{origin: trusted(dir, nil)}.dropIfSaved(ctx, branchPrefix+name)
}

func (p part) dropIfSaved(ctx context.Context, branch string) error {
	saved, err := p.saved(ctx)
	if err != nil {
		return err
	}
	if n, err := p.origin.count(ctx, append(saved, "refs/heads/"+branch)...); n > 0 || err != nil {
		return err
	}
	return p.origin.deleteBranch(ctx, branch)
}

func (r repository) deleteBranch(ctx context.Context, name string) error {
	b, err := r.branch(ctx, name)
	if err != nil || !b.removable() {
		return err
	}
	// Every deletion locks packed-refs, and many sessions may close at once.
	patient := r.with("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.packedRefsTimeout", "GIT_CONFIG_VALUE_0=30000")
	return patient.do(ctx, "update-ref", "--no-deref", "-d", "refs/heads/"+name, b.tip)
}
