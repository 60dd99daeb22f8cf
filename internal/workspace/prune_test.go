package workspace

import (
	"os"
	"testing"
	"time"
)

func TestOnlyIdleMirrorsWithoutWorktreesArePruned(t *testing.T) {
	t.Parallel()
	ctx, cache := t.Context(), t.TempDir()
	mirror := func(repo string, idle time.Duration) string {
		path, err := Mirror(ctx, cache, repo, sh(t, repo, "git rev-parse HEAD"), nil)
		must(t, err)
		if idle > 0 {
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-idle)))
		}
		return path
	}
	borrowedFrom, wantedAgain := newRepo(t, ""), newRepo(t, "")
	w, _, err := Create(ctx, CreateOptions{Dir: mirror(borrowedFrom, 0), Path: t.TempDir() + "/w", Name: "job", Base: "main"})
	must(t, err)
	borrowed := mirror(borrowedFrom, 2*mirrorLife)
	mirror(wantedAgain, 2*mirrorLife)
	wanted := mirror(wantedAgain, 0)
	old := mirror(newRepo(t, ""), 2*mirrorLife)
	recent := mirror(newRepo(t, ""), mirrorLife/2)
	equal(t, [...]bool{exists(borrowed), exists(wanted), exists(old), exists(recent)}, [...]bool{true, true, false, true})

	must(t, w.Remove(ctx, nil, true))
	mirror(borrowedFrom, 2*mirrorGrace)
	must(t, PruneMirrors(ctx, cache, 0))
	equal(t, sh(t, cache, `echo "$PWD"/*`), wanted)
}

func TestOriginPrefersTheBranchsRemote(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, "mkdir sub; git clone -q --bare . '../a b.git'; git clone -q --bare . ../o.git; git remote add a '../a b.git'")
	for _, step := range []struct{ change, want string }{
		{"", "a b.git"},
		{"git remote add origin short:o.git; git config url.../.insteadOf short:", "o.git"},
		{"git config branch.main.remote a", "a b.git"},
	} {
		sh(t, repo, step.change)
		address, _, err := Origin(t.Context(), repo+"/sub", "", nil)
		must(t, err)
		equal(t, address, sh(t, repo, "cd ..; pwd -P")+"/"+step.want)
	}
}
