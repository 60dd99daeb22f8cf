package sandbox

import (
	"slices"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	w := newWorld(t)
	w.user("ln -s ~/.ssh keys; ln -s ../missing/file dangling; ln -s loop loop")
	for path, want := range map[string]string{
		"new/dir/file":     w.workspace + "/new/dir/file",
		"keys/new":         w.home + "/.ssh/new",
		"keys/../notes":    w.home + "/notes",
		"new/../keys/./id": w.home + "/.ssh/id",
		"dangling":         w.home + "/código/missing/file",
		"loop/x":           w.workspace + "/loop/x",
	} {
		if got := Resolve(w.workspace + "/" + path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestFileToolsCannotWriteWhatTheGuardWouldUndo(t *testing.T) {
	w := newWorld(t)
	w.user(newRepository + "git config core.hooksPath githooks; ln -s real.json opencode.json")
	b := w.bounds()
	b.Off = false
	for want, paths := range map[bool]string{
		false: ".git .git/config .git/hooks/h .GIT/config sub/.git/config githooks/h opencode.json real.json opencode.jsonc " +
			".opencode/plugin/p.js .ocrun/policy.toml .claude/settings.json .claude/hooks/h ../sibling ../../.ssh/config",
		true: "main.go .gitignore .github/ci.yml .git/info/exclude AGENTS.md .opencode/agents/a.md .claude/skills/s/SKILL.md docs/opencode.json",
	} {
		for path := range strings.FieldsSeq(paths) {
			if b.CanWrite(Resolve(w.workspace+"/"+path)) != want {
				t.Errorf("CanWrite(%s) is not %t", path, want)
			}
		}
	}
}

func TestWhatAnAgentWroteWidensNoGrant(t *testing.T) {
	for name, planted := range map[string]string{
		".git names another repository":    "echo gitdir: ~/other/.git >.git",
		".git links to another repository": "ln -s ~/other/.git .git",
		".git names another's worktree":    "echo gitdir: ~/other/.git/worktrees/linked >.git",
		"a forged worktree":                "mkdir -p f/worktrees/w; echo $PWD/.git >f/worktrees/w/gitdir; echo ~/other/.git >f/worktrees/w/commondir; ln -s ~/other/.git/objects f; echo gitdir: f/worktrees/w >.git",
		"a cache becomes a link":           "ln -s ~/other cache",
		"a grant becomes a link":           "ln -s ~/other build",
		"the home is a repository":         "git init -q ~",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.env = append(w.env, "GOCACHE="+w.workspace+"/cache")
			w.user("(mkdir ~/other; cd ~/other; " + newRepository + "git worktree add -q ~/linked); " + planted)
			b := w.bounds()
			b.Write = []string{"build"}
			for _, granted := range append(b.writable(), b.Caches...) {
				if within(granted, w.home+"/other") || within(granted, w.home+"/.git") {
					t.Errorf("%s is granted", granted)
				}
			}
		})
	}
}

func TestNoCacheHoldsProgramsOrTheHome(t *testing.T) {
	w := newWorld(t)
	w.write(w.home+"/tools/bin/tool", "")
	w.write(w.home+"/modules/entry", "")
	w.write(w.home+"/.config/go/env", "GOMODCACHE="+w.home+"/modules\n")
	w.env = append(w.env, "PATH="+w.home+"/tools/bin", "GOCACHE="+w.home+"/tools", "PIP_CACHE_DIR="+w.home)
	if got := w.bounds().Caches; !slices.Equal(got, []string{w.home + "/modules"}) {
		t.Errorf("the caches are %q", got)
	}
}

func TestExplainRaisesNoFalseAlarm(t *testing.T) {
	w := newWorld(t)
	b := w.bounds()
	b.Off = false
	for _, output := range []string{
		"ok  \texample.com/app\t0.01s",
		"git@example.com: Permission denied (publickey).",
		"/bin/bash: line 1: ./script.sh: Permission denied",
		"bash: line 1: " + w.workspace + "/script.sh: Permission denied",
		"cat: " + w.home + "/.ssh/none: No such file or directory",
		"curl: (6) Could not resolve host: example.invalid",
		"listen tcp :80: bind: permission denied",
		"GET /api/users: 403 permission denied",
		"ERROR: permission denied for table users",
		`main.go:12: return errors.New("permission denied") // see /etc/passwd`,
		"\treturn errors.New(\"kill: operation not permitted\")",
	} {
		if note := Explain(b, output); note != "" {
			t.Errorf("%q: %s", output, note)
		}
	}
	for _, format := range []string{
		"PermissionError: [Errno 13] Permission denied: '%s'", "npm error Error: EACCES: permission denied, mkdir '%s'",
		"go: open %s: permission denied", "mkdir: cannot create directory ‘%s’: Permission denied",
		"error: could not lock config file %s: Permission denied",
	} {
		path := w.home + "/elsewhere/file"
		if note := Explain(b, "before\n"+strings.Replace(format, "%s", path, 1)+"\nafter\n"); !strings.Contains(note, `write = ["`+path) {
			t.Errorf("%q: got the note %q", format, note)
		}
	}
}
