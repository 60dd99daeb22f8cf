package sandbox

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	newRepository = "git init -q; git commit -q --allow-empty -m first; "
	newLibrary    = "git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m first; "
)

func wantUndone(t *testing.T, w *world, g *Guard, want ...string) {
	t.Helper()
	undone, err := g.Restore(w.home + "/state/kept")
	check(t, err)
	if !slices.Equal(undone, want) {
		t.Errorf("undid %q, want %q", undone, want)
	}
}

// guarded returns a Guard that has been through JSON, as after a crash.
func guarded(t *testing.T, w *world) *Guard {
	original, err := NewGuardFrom(w.workspace, w.workspace+"/starts/here")
	check(t, err)
	data, err := json.Marshal(original)
	check(t, err)
	g := new(Guard)
	check(t, json.Unmarshal(data, g))
	return g
}

func TestGuardUndoes(t *testing.T) {
	for _, c := range []struct{ name, before, agent, undone, after string }{
		{"new hook", "", "echo x >.git/hooks/pre-commit", ".git/hooks/pre-commit", "test ! -e .git/hooks/pre-commit"},
		{"edited hook", "echo a >.git/hooks/h; chmod 755 .git/hooks/h", "touch -r .git/hooks/h t; echo b >.git/hooks/h; touch -r t .git/hooks/h",
			".git/hooks/h", "grep a .git/hooks/h; test -x .git/hooks/h"},
		{"removed hook", "echo a >.git/hooks/h", "rm -r .git/hooks", ".git/hooks/h", "grep a .git/hooks/h"},
		{"enabled hook", "echo a >.git/hooks/h", "chmod +x .git/hooks/h", ".git/hooks/h", "test ! -x .git/hooks/h"},
		{"locked hook", "", "echo x >.git/hooks/h; chmod 0 .git/hooks/h; chmod 111 .git/hooks .git", ".git/hooks/h", "test ! -e .git/hooks/h"},
		{"hooks as a symlink", "", "rm -r .git/hooks; mkdir mine; ln -s ../mine .git/hooks", ".git/hooks", "test ! -L .git/hooks; test -d mine"},
		{"target of a hook", "echo a >lint.sh; ln -s ../../lint.sh .git/hooks/h", "echo b >lint.sh", "lint.sh", "grep a lint.sh"},
		{"hooksPath", "git config core.hooksPath tools/hooks", "mkdir -p tools/hooks; echo x >tools/hooks/h", "tools/hooks/h", ""},
		{"husky", "git config core.hooksPath .husky/_; mkdir -p .husky/_", "echo x >.husky/pre-commit", ".husky/pre-commit", ""},
		{"included config", "git config include.path ../shared.cfg", "git config -f shared.cfg core.pager x", "shared.cfg", ""},
		{"config", "echo '# mine' >>.git/config", "git config core.fsmonitor x", ".git/config", "grep mine .git/config; ! git config core.fsmonitor"},
		{"config, mixed", "git config alias.st status", "git config alias.st '!x'; git remote add origin ../o", ".git/config",
			"git remote get-url origin; test $(git config alias.st) = status"},
		{"config on one line", "", "echo '[user] name = x\n[CORE] sshCommand = x' >>.git/config", ".git/config", "! git config core.sshcommand"},
		{"remote helper", "", "git remote add origin 'ext::x'", ".git/config", "! git config remote.origin.url"},
		{"broken config", "", "echo '[' >>.git/config", ".git/config", "git status"},
		{"config as a FIFO", "", "rm .git/config; mkfifo .git/config", ".git/config", "git status"},
		{"config as a directory", "", "rm .git/config; mkdir .git/config; touch .git/config/f", ".git/config", "git status"},
		{"core.worktree", "", "git config core.worktree ~", ".git/config", ""},
		{"config.worktree", "", "git config extensions.worktreeConfig true; git config --worktree core.pager x", ".git/config.worktree", "! git config core.pager"},
		{"commondir", "", "echo ../mine >.git/commondir", ".git/commondir", "git status"},
		{".git as a file", "", "mv .git mine; echo 'gitdir: mine' >.git", ".git .git/config", "test -d .git"},
		{".git file", "mv .git real; echo 'gitdir: real' >.git", "cp -r real mine; echo 'gitdir: mine' >.git", ".git", "grep real .git"},
		{"bare layout", "", "mv .git/HEAD .git/objects .git/refs .; git config -f config core.pager x", "config", ""},
		{"submodule", newLibrary + "git submodule -q add ~/lib a/b", "git -C a/b config core.pager x; echo x >.git/modules/a/b/hooks/h",
			".git/modules/a/b/config .git/modules/a/b/hooks/h", "git -C a/b status"},
		{"submodule's .git file", newLibrary + "git submodule -q add ~/lib sub", "echo gitdir: ~/lib/.git >sub/.git", "sub/.git", "grep modules sub/.git"},
		{"embedded repository", "", "git init -q deep/in; cd deep/in; git commit -q --allow-empty -m x; git config core.pager x; cd ../..; git add deep 2>&1",
			"deep/in/.git/config", "! git -C deep/in config core.pager"},
		{"repository above the start", "", "git init -q starts; git -C starts config core.pager x", "starts/.git/config", "! git -C starts config core.pager"},
		{"OpenCode's id as a symlink", "echo a >.git/opencode", "ln -sf ~/file .git/opencode", ".git/opencode", "test ! -L .git/opencode; echo b >.git/opencode"},
		{"OpenCode's id as a path", "", "echo ../.. >.git/opencode", ".git/opencode", "test ! -e .git/opencode"},
		{"linked worktree", "git worktree add -q ~/linked", "echo $PWD >.git/worktrees/linked/commondir", ".git/worktrees/linked/commondir", "git -C ~/linked status"},
		{"project files", "echo a >opencode.json", "echo b >opencode.json; mkdir -p .opencode/plugins .ocrun .claude; touch .opencode/plugins/p.js .ocrun/policy.toml .claude/settings.local.json",
			".claude/settings.local.json .ocrun/policy.toml .opencode/plugins/p.js opencode.json", "grep a opencode.json"},
		{"parent as a symlink", "mkdir .claude ~/.claude; echo a >.claude/settings.json; echo own >~/.claude/settings.json", "rm -r .claude; ln -s ~/.claude .claude",
			".claude .claude/settings.json", "grep a .claude/settings.json; grep own ~/.claude/settings.json"},
		{"parent as a file", "mkdir .ocrun; echo a >.ocrun/policy.toml", "rm -r .ocrun; touch .ocrun", ".ocrun .ocrun/policy.toml", "grep a .ocrun/policy.toml"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.user(newRepository + c.before)
			g := guarded(t, w)
			wantUndone(t, w, g)
			w.user(c.agent)
			wantUndone(t, w, g, strings.Fields(c.undone)...)
			w.user(c.after)
			wantUndone(t, w, g)
		})
	}
}

func TestGuardLeavesOrdinaryWork(t *testing.T) {
	for name, c := range map[string]struct{ before, agent string }{
		"git init": {"", newRepository + "git config user.name 'Zoë \"Z\" #1'"},
		"branches and remotes": {newRepository + newLibrary + "git config alias.st status",
			"git remote add origin ~/lib; git fetch -q; git checkout -qb topic origin/main; git branch -m other; git remote rename origin up; git gc -q"},
		"submodule added":   {newRepository + newLibrary, "git submodule -q add ~/lib vendor/lib; git commit -qm lib"},
		"submodule removed": {newRepository + newLibrary + "git submodule -q add ~/lib lib; git commit -qm lib", "git submodule -q deinit lib; git rm -q lib; rm -rf .git/modules"},
		"worktrees":         {newRepository + "git worktree add -q old", "git worktree add -q new; git worktree remove old"},
		"sparse checkout":   {newRepository, "git sparse-checkout set src"},
		"instructions":      {newRepository, "mkdir -p .claude/skills .opencode/agents hooks; touch AGENTS.md .claude/skills/s.md .opencode/agents/a.md config hooks/h"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.user(c.before)
			g := guarded(t, w)
			w.user(c.agent)
			wantUndone(t, w, g)
		})
	}
}

func TestGuardKeepsEveryVersionItUndoes(t *testing.T) {
	w := newWorld(t)
	g := guarded(t, w)
	for _, version := range []string{"one", "two"} {
		w.write(".opencode/plugins/p.js", version)
		wantUndone(t, w, g, ".opencode/plugins/p.js")
	}
	copies, err := filepath.Glob(w.home + "/state/kept/*/.opencode/plugins/p.js")
	check(t, err)
	var kept []string
	for _, path := range copies {
		data, err := os.ReadFile(path)
		check(t, err)
		kept = append(kept, string(data))
	}
	if slices.Sort(kept); !slices.Equal(kept, []string{"one", "two"}) {
		t.Errorf("kept %q", kept)
	}
}

func BenchmarkGuard(b *testing.B) {
	w := newWorld(b)
	w.user(newRepository)
	g, err := NewGuard(w.workspace)
	check(b, err)
	for b.Loop() {
		_, err := g.Restore(w.temp)
		check(b, err)
	}
}

func TestCheckProjectID(t *testing.T) {
	for script, fits := range map[string]bool{
		"mkdir .git; echo my-clone-2 >.git/opencode; echo a program >opencode":              true,
		"ln -s /proc/self/cwd/planted .hg":                                                  false,
		"mkdir .git; echo ../a >.git/opencode":                                              false,
		"mkdir sub/.hg; echo abc >key; ln -s ../../key sub/.hg/opencode":                    false,
		"mkdir a b; echo gitdir: a >.git; echo ../b >a/commondir; echo ../a >b/opencode":    false,
		"mkdir sub/.git sub/objects; touch sub/HEAD; printf '%5000000s' ../a >sub/opencode": false,
	} {
		dir := Resolve(t.TempDir())
		check(t, exec.Command("sh", "-ec", `cd "$0"; mkdir sub; `+script, dir).Run())
		if err := CheckProjectID(dir + "/sub"); (err == nil) != fits {
			t.Errorf("after %s: %v", script, err)
		}
	}
}
