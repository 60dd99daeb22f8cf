package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestCreate(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, `mkdir -p app/cache; echo edit >> b.txt
		echo 'cache/' > .gitignore; echo .env >> .git/info/exclude; printf '.env\r\nkey*\r\nplain\r\n' > .worktreeinclude
		echo secret | tee app/.env 'app/cache/key [1]' app/cache/other plain`)
	env := append(os.Environ(), "GIT_DIR=/nowhere")
	w, warnings, err := Create(t.Context(), CreateOptions{Dir: repo + "/app", Path: t.TempDir() + "/new/w", Name: "s", Env: env})
	must(t, err)
	if len(warnings) != 1 || !strings.Contains(warnings[0], "b.txt") {
		t.Errorf("warnings: %q", warnings)
	}
	equal(t, w.Dir(), w.Path+"/app")
	s := confine(t, w)
	equal(t, s.agent(`find .. -name .git -prune -o -type f -print | sort`), "../a.txt\n../app/.env\n../app/cache/key [1]\n../b.txt")
	equal(t, s.status(), Status{Merged: true})
	equal(t, s.agent(`touch x; commit; git diff --name-only main; git log -1 --format='%an %ae %D'`), "app/x\nTest test@example.com HEAD -> ocrun/s")
}

func TestFailedCreateLeavesNothing(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ script, name, base string }{
		"not in a git repository": {"rm -rf .git", "s", ""},
		"no commit yet":           {"rm -rf .git; init", "s", ""},
		`"--all" is not a commit`: {"", "s", "--all"},
		"already exists":          {"git branch ocrun/s", "s", ""},
		"bad name":                {"", "a..b", ""},
		"git clone":               {`rm .git/objects/$(git rev-parse HEAD:b.txt | sed 's,..,&/,')`, "s", ""},
	} {
		repo, path := newRepo(t, c.script), t.TempDir()+"/w"
		before := sh(t, repo, listBranches+" || true")
		_, _, err := Create(t.Context(), CreateOptions{Dir: repo, Path: path, Name: c.name, Base: c.base})
		failsWith(t, err, want)
		equal(t, exists(path), false)
		equal(t, sh(t, repo, listBranches+" || true"), before)
	}
}

func TestManyAtOnce(t *testing.T) {
	t.Parallel()
	repo, dir := newRepo(t, "git pack-refs --all"), t.TempDir()
	var g errgroup.Group
	for i := range 8 {
		g.Go(func() error {
			name := fmt.Sprint("s", i)
			w, _, err := Create(t.Context(), CreateOptions{Dir: repo, Path: filepath.Join(dir, name), Name: name})
			if err != nil {
				return err
			}
			written := os.WriteFile(filepath.Join(w.Path, name), nil, 0o644)
			_, err = w.Merge(t.Context(), host(nil), "")
			return errors.Join(written, err, w.Remove(t.Context(), host(nil), false))
		})
	}
	must(t, g.Wait())
	equal(t, sh(t, repo, "echo s*; git status --porcelain; "+listBranches), "s0 s1 s2 s3 s4 s5 s6 s7\nmain")
}

func TestSyncFollowsTheAgent(t *testing.T) {
	t.Parallel()
	s := create(t, newRepo(t, ""), "s")
	must(t, s.Sync(t.Context(), nil)) // nothing new, so no command
	main := sh(t, s.Repo, "echo user > user.txt; commit; git rev-parse main")
	for _, script := range []string{
		"echo 1 > new; commit",
		"git commit -q --amend -m reworded",
		"echo 2 > new; git stash -q; git fetch -q; git rebase -q origin/main; git stash pop -q; commit; git gc -q",
		"git checkout -qB main; git tag v1; echo 3 > new; commit",
		"git checkout -q --detach; echo 4 > new; commit",
	} {
		head := s.agent(script + "; git rev-parse HEAD")
		must(t, s.sync())
		equal(t, sh(t, s.Repo, "git fsck --no-dangling; git status --porcelain; git for-each-ref --format='%(objectname)'"), main+"\n"+head)
	}
}

func TestSyncSparesTheUsersUseOfTheBranch(t *testing.T) {
	t.Parallel()
	s := create(t, newRepo(t, ""), "s")
	s.agent("echo 1 > new; commit")
	for _, script := range []string{"git switch -q ocrun/s", "echo mine > mine.txt; commit; git switch -q main"} {
		before := sh(t, s.Repo, script+"; "+everything)
		if err := s.sync(); !errors.Is(err, ErrBranchInUse) {
			t.Errorf("after %q: %v", script, err)
		}
		equal(t, sh(t, s.Repo, everything), before)
	}
	must(t, s.remove(true))
	equal(t, sh(t, s.Repo, "git show ocrun/s:mine.txt"), "mine")
}

func TestDiffAndMerge(t *testing.T) {
	t.Parallel()
	s := create(t, newRepo(t, "echo '*.log' > .gitignore; commit"), "s")
	before := s.agent(`git rm -q b.txt; commit; echo 10 >> a.txt; git add a.txt; printf '\0' > 'né w'; touch x.log; ` + everything)
	diff, err := s.Diff(t.Context(), s.box)
	must(t, err)
	equal(t, diff.Files, []File{{"a.txt", "modified", 1, 0}, {"b.txt", "deleted", 0, 1}, {"né w", "added", 0, 0}})
	if !strings.HasPrefix(diff.Patch, "diff --git a/a.txt b/a.txt\n") || !strings.Contains(diff.Patch, "\n+10\n") {
		t.Errorf("patch:\n%s", diff.Patch)
	}
	equal(t, s.agent(everything), before)
	equal(t, s.status(), Status{Dirty: true, Commits: 1})

	sh(t, s.Repo, "(echo 0; seq 9) > a.txt; commit; touch unrelated")
	merged := s.mustMerge()
	equal(t, merged, Merged{Into: "main", Commit: sh(t, s.Repo, "git rev-parse HEAD")})
	equal(t, sh(t, s.Repo, "echo $(cat a.txt) *; git log -1 --format='%an %s'"), "0 1 2 3 4 5 6 7 8 9 10 a.txt né w unrelated\nTest merged")
	equal(t, s.status(), Status{Commits: 2, Merged: true})
	equal(t, s.mustMerge().UpToDate, true)

	s.agent("(seq 9; echo ten) > a.txt") // a second merge builds on the first
	s.mustMerge()
	must(t, s.remove(false))
	must(t, s.remove(false))
	equal(t, sh(t, s.Repo, "tail -1 a.txt; "+listBranches), "ten\nmain")
	equal(t, exists(s.Path), false)
}

func TestRefusedMergeChangesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		user, agent string
		want        string
		as          any
	}{
		"conflict":  {"echo user > b.txt; commit", "echo agent > b.txt", "conflicts with main in b.txt", new(*ConflictError)},
		"dirty":     {"echo user > a.txt", "echo agent > b.txt", "changes in a.txt", new(*DirtyError)},
		"untracked": {"echo user > c.txt", "echo agent > c.txt", "changes in c.txt", new(*DirtyError)},
		"ignored":   {"echo c.txt > .git/info/exclude; echo user > c.txt", "echo agent > c.txt", "changes in c.txt", new(*DirtyError)},
		"detached":  {"git switch -q --detach", "echo agent > b.txt", "no branch", new(error)},
		"rebasing":  {"echo user > b.txt; commit", "echo agent > b.txt; commit; git fetch -q; ! git rebase origin/main", "middle of a rebase", new(error)},
	} {
		t.Run(name, func(t *testing.T) {
			s := create(t, newRepo(t, ""), "s")
			user, agent := sh(t, s.Repo, c.user+"; "+everything), s.agent("{ "+c.agent+"; } >/dev/null 2>&1; "+everything)
			_, err := s.merge()
			failsWith(t, err, c.want)
			equal(t, errors.As(err, c.as), true)
			equal(t, sh(t, s.Repo, everything), user)
			equal(t, s.agent(everything), agent)
		})
	}
}

func TestRemoveKeepsUnsavedWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ agent, user, lost string }{
		{"touch new", "", "uncommitted changes in new"},
		{"git commit -q --allow-empty -m empty", "", "1 unmerged commit on ocrun/s"},
		{"git switch -qc side; touch new; commit; git switch -q -", "", "on side"},
		{"git switch -q --detach; touch new; commit", "", "on HEAD"},
		{"echo x > b.txt; git stash -q", "", "stashed"},
		{"touch new; commit", "git branch ocrun/fork ocrun/s", "1 unmerged"},
		{"touch new; commit", `rm -rf "$clone"`, "1 unmerged"},
		{"", `rm -rf "$clone/.git"`, "for all that git can tell"},
		{"", "rm -rf .git", "is gone"},
		{"mkdir lib; cd lib; init; touch x; commit; cd ..; commit", "git merge -q ocrun/s", "the repository in lib"},
		{"", `rm -rf "$clone"`, ""},
		{"", `rm -rf "$clone" .git`, ""},
		{"", "git commit -q --amend -m rewritten", ""},
		{"touch 1; commit; touch 2; commit", "git merge -q --squash ocrun/s; commit squashed", ""},
	} {
		t.Run(c.agent+"|"+c.user, func(t *testing.T) {
			s := create(t, newRepo(t, ""), "s")
			s.agent(c.agent)
			must(t, s.sync())
			sh(t, s.Repo, "clone='"+s.Path+"'\n"+c.user)
			existed := exists(s.Path)
			if err := s.remove(false); c.lost == "" {
				must(t, err)
			} else {
				failsWith(t, err, c.lost)
				equal(t, errors.Is(err, ErrUnsaved), true)
				equal(t, exists(s.Path), existed)
				must(t, s.Remove(t.Context(), nil, true))
			}
			equal(t, exists(s.Path) || exists(s.Repo+"/.git/refs/heads/ocrun/s"), false)
		})
	}
}

func TestFork(t *testing.T) {
	t.Parallel()
	s := create(t, newRepo(t, ""), "s")
	const state = "git rev-parse HEAD; git status --porcelain; cat a.txt new"
	want := s.agent("touch committed; commit; echo edit > a.txt; rm b.txt; echo new > new; " + state)
	w, err := s.Fork(t.Context(), s.box, t.TempDir()+"/fork", "f")
	must(t, err)
	equal(t, s.agent(state), want)
	must(t, s.remove(true))
	equal(t, w.Base, s.Base)
	equal(t, confine(t, w).agent("git fsck --no-dangling; "+state), want)
	equal(t, sh(t, s.Repo, "git ls-tree --name-only ocrun/f committed"), "committed")
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	const add = "git -c protocol.file.allow=always submodule -q "
	inner := newRepo(t, "")
	lib := newRepo(t, add+"add '"+inner+"' inner; commit")
	repo := newRepo(t, add+"add '"+lib+"' deps/lib; commit; "+add+"update --init --recursive")
	must(t, errors.Join(os.RemoveAll(inner), os.RemoveAll(lib))) // no remote is needed

	s := create(t, repo, "s")
	equal(t, s.agent("git submodule -q update --init --recursive; git status --porcelain; cat deps/lib/inner/b.txt"), "b")
	s.agent("cd deps/lib; echo committed > b.txt; commit; echo uncommitted > inner/b.txt")
	failsWith(t, s.remove(false), "in the submodule deps/lib/inner")
	const contents = "cat deps/lib/b.txt deps/lib/inner/b.txt"
	fork, err := s.Fork(t.Context(), s.box, t.TempDir()+"/fork", "f")
	must(t, err)
	equal(t, sh(t, fork.Path, contents), "committed\nuncommitted")

	s.mustMerge()
	must(t, s.remove(false))
	equal(t, sh(t, repo, "git submodule -q foreach --recursive git gc -q --prune=now; git submodule -q update --recursive --no-fetch; "+contents), "committed\nuncommitted")
}

func TestLargeFilesTravelWithTheirCommits(t *testing.T) {
	t.Parallel()
	const (
		sum    = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03" // of "hello\n"
		object = ".git/lfs/objects/58/91/" + sum
	)
	s := create(t, newRepo(t, ""), "s")
	s.agent("mkdir -p $(dirname " + object + "); echo forged > " + object + "; touch pointer; commit")
	failsWith(t, s.sync(), "damaged")
	equal(t, exists(s.Repo+"/"+object), false)
	s.agent("echo hello > " + object)
	must(t, s.sync())
	equal(t, sh(t, s.Repo, "cat "+object), "hello")
}

func TestShallowRepository(t *testing.T) {
	t.Parallel()
	full := newRepo(t, "touch more; commit")
	s := create(t, directory(t, "git clone -q --depth 1 'file://"+full+"' .; git config user.name Test; git config user.email test@example.com"), "s")
	s.agent("touch new; commit")
	sh(t, s.Repo, "touch mine; commit")
	s.mustMerge()
	must(t, s.remove(false))
	equal(t, exists(s.Repo+"/new"), true)
}

func TestPartialClone(t *testing.T) {
	t.Parallel()
	full := newRepo(t, "git config uploadpack.allowFilter true; mkdir d; echo d > d/d.txt; echo newer > b.txt; commit")
	s := create(t, directory(t, "git clone -q --sparse --filter=blob:none 'file://"+full+"' .; git config user.name Test; git config user.email test@example.com"), "s")
	equal(t, s.agent("cat d/d.txt; git checkout -q HEAD~1 b.txt; commit"), "d")
	s.mustMerge()
	must(t, s.remove(false))
	equal(t, sh(t, s.Repo, "cat b.txt"), "b")
}

// The test plants the config itself, as the sandbox would undo an agent's.
func TestTheClonesConfigNeverRunsUnconfined(t *testing.T) {
	t.Parallel()
	marker := filepath.Join(t.TempDir(), "ran")
	w, _, err := Create(t.Context(), CreateOptions{Dir: newRepo(t, "git config core.hooksPath hooks"), Path: t.TempDir() + "/w", Name: "s"})
	must(t, err)
	sh(t, w.Path, `mkdir hooks; printf '#!/bin/sh\ntouch `+marker+`; cat\n' > hooks/post-merge; chmod +x hooks/*
		cp hooks/post-merge hooks/reference-transaction; echo '* filter=f diff=d' > .gitattributes; commit; echo edit > b.txt
		for key in core.fsmonitor filter.f.clean diff.d.textconv diff.external uploadpack.packObjectsHook; do git config $key "$PWD/hooks/post-merge"; done`)
	s := confine(t, w)
	must(t, s.sync())
	s.status()
	_, diffErr := s.Diff(t.Context(), s.box)
	_, forkErr := s.Fork(t.Context(), s.box, t.TempDir()+"/f", "f")
	snapshots := OpenSnapshots(t.TempDir(), s.Path, nil)
	before := take(t, snapshots)
	must(t, os.Remove(s.Path+"/a.txt"))
	_, rewindErr := snapshots.Rewind(t.Context(), []Span{{before, take(t, snapshots)}}, false)
	must(t, errors.Join(diffErr, forkErr, rewindErr))
	s.mustMerge()
	equal(t, exists(marker), false)
	sh(t, s.Path, "git status </dev/null")
	equal(t, exists(marker), true) // so the trap was set
}

func TestCancelledCreate(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := Create(ctx, CreateOptions{Dir: newRepo(t, ""), Path: t.TempDir() + "/w", Name: "s"})
	equal(t, errors.Is(err, context.Canceled), true)
}

func TestDropAbandonedLosesNoCommit(t *testing.T) {
	repo := newRepo(t, "mkdir sub")
	create(t, repo, "unused")
	worked := create(t, repo, "worked")
	worked.agent("echo x > x.txt; commit")
	must(t, worked.sync())
	for _, name := range []string{"unused", "worked", "never-made"} {
		must(t, DropAbandoned(t.Context(), repo+"/sub", name))
	}
	equal(t, sh(t, repo, listBranches), "main\nocrun/worked")
}
