package workspace

import (
	"context"
	"strconv"
	"strings"
)

// Status summarises a worktree.
type Status struct {
	Dirty   bool `json:"dirty"`   // it has uncommitted edits or untracked files
	Commits int  `json:"commits"` // since the base, on what is checked out
	Merged  bool `json:"merged"`  // the user has all of those commits, as they do when there are none
}

// Status reports on the worktree without changing it.
func (w Worktree) Status(ctx context.Context, r Runner) (Status, error) {
	parts := w.parts(r)
	top := parts[len(parts)-1]
	edits, err := top.edits(ctx)
	if err != nil {
		return Status{}, err
	}
	head, err := top.head(ctx)
	if err != nil {
		return Status{}, err
	}
	s := Status{Dirty: len(edits) > 0, Merged: true}
	if s.Commits, err = top.clone.count(ctx, head, "^"+w.Base); err != nil || s.Commits == 0 {
		return s, err
	}
	saved, err := top.saved(ctx)
	if err != nil {
		return Status{}, err
	}
	unmerged, err := top.unmerged(ctx, top.clone, head, saved)
	s.Merged = unmerged == 0
	return s, err
}

func (p part) edits(ctx context.Context) ([]string, error) {
	return p.clone.changes(ctx, "--untracked-files=normal", "--ignore-submodules=none")
}

// count counts the commits in a range, leaving out bounds that r does not have.
func (r repository) count(ctx context.Context, revisions ...string) (int, error) {
	out, err := r.feed(ctx, strings.Join(revisions, "\n")+"\n", "rev-list", "--count", "--ignore-missing", "--stdin", "--")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}

// saved returns the bounds of the history that outlives a worktree: its base and the user's refs.
// Sessions' branches do not count, because closing those sessions deletes them.
func (p part) saved(ctx context.Context) ([]string, error) {
	out, err := p.origin.git(ctx, "for-each-ref", "--format=^%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
	var bounds []string
	if p.base != "" {
		bounds = append(bounds, "^"+p.base)
	}
	for _, line := range split(out, "\n") {
		if bound, ref, _ := strings.Cut(line, " "); !strings.HasPrefix(ref, "refs/heads/"+branchPrefix) {
			bounds = append(bounds, bound)
		}
	}
	return bounds, err
}

// unmerged counts the commits of tip, which is in r, that the user has neither merged nor squashed.
func (p part) unmerged(ctx context.Context, r repository, tip string, saved []string) (int, error) {
	n, err := r.count(ctx, append([]string{tip}, saved...)...)
	if n == 0 || err != nil || p.squashed(ctx, tip) {
		return 0, err
	}
	return n, nil
}

// squashed reports whether tip makes changes, all of which the user's branch already has.
func (p part) squashed(ctx context.Context, tip string) bool {
	if into := p.origin.currentBranch(ctx); into == "" || strings.HasPrefix(into, branchPrefix) {
		return false
	}
	if !exited(p.origin.do(ctx, "diff", "--quiet", "--no-ext-diff", "--no-textconv", "HEAD..."+tip, "--"), 1) {
		return false
	}
	merged, _, err := p.origin.mergeTree(ctx, "HEAD", tip)
	current, _ := p.origin.git(ctx, "rev-parse", "HEAD^{tree}")
	return err == nil && merged != "" && merged == current
}
