// Package workspace keeps an agent's work apart from the user's, and brings it over when asked.
//
// A [Worktree] is a shared clone that the agent may do anything to, its git config included. So git
// runs there only through a [Runner], and all that leaves it is a pack of objects, which the receiving
// git checks. [Snapshots] record any directory without running git in it at all.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// A Runner runs a command within a session's bounds and returns its exit code.
type Runner interface {
	Run(context.Context, sandbox.Command) (int, error)
}

// host runs commands unconfined, in its environment or, if that is nil, this process's.
// It is for repositories whose config no agent could write.
type host []string

// locatingVariables would point git at another repository, as they do when ocrun is run from a git hook.
var locatingVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
}

func (h host) environment() []string {
	if h == nil {
		return os.Environ()
	}
	return h
}

func (h host) Run(ctx context.Context, c sandbox.Command) (int, error) {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, c.Stdin, c.Stdout, c.Stderr
	cmd.Env = sandbox.HostEnv(h.environment())
	// Without a terminal, ssh fails instead of waiting for a password.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// git removes its lock files on SIGTERM.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	if ctx.Err() != nil && err != nil {
		return -1, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// A repository is a directory and the way to run git there.
type repository struct {
	dir    string
	runner Runner
	vars   []string // added to the runner's environment
}

// trusted is a repository in which git may run unconfined.
func trusted(dir string, env []string) repository { return repository{dir: dir, runner: host(env)} }

// checkout is a work tree that an agent has had. Naming its parts keeps git from finding an
// enclosing repository when .git has been deleted.
func checkout(dir string, r Runner) repository {
	return repository{dir: dir, runner: r, vars: []string{"GIT_DIR=.git", "GIT_WORK_TREE=."}}
}

func (r repository) with(vars ...string) repository {
	r.vars = environ.With(r.vars, vars...)
	return r
}

// gitCommand starts every call. Hooks are off in the user's repository too, since core.hooksPath may
// name a tracked directory that a merge has just filled with an agent's files.
var gitCommand = []string{
	"git", "--no-optional-locks", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false",
	"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false",
}

// A gitError is a git command that exited with a failure.
type gitError struct {
	command string
	exit    int
	stderr  string
}

func (e *gitError) Error() string {
	if e.stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.command, e.exit)
	}
	return fmt.Sprintf("git %s: %s", e.command, e.stderr)
}

// exited reports whether err is git's exit with that code.
func exited(err error, code int) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.exit == code
}

// exec runs argv. It sets variables through env(1), which works alike for every Runner.
func (r repository) exec(ctx context.Context, name string, stdin io.Reader, stdout io.Writer, argv []string) error {
	args := []string{"/usr/bin/env"}
	for _, variable := range locatingVariables {
		args = append(args, "-u", variable)
	}
	args = slices.Concat(args, []string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0"}, r.vars, argv)
	stderr := capped{limit: 64 << 10}
	exit, err := r.runner.Run(ctx, sandbox.Command{Args: args, Dir: r.dir, Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	switch {
	case err != nil:
		return fmt.Errorf("git %s: %w", name, err)
	case exit == 127:
		return fmt.Errorf("git %s: install git 2.39 or later and put it on PATH: %s", name, stderr.text())
	case exit != 0:
		return &gitError{name, exit, stderr.text()}
	}
	return nil
}

func (r repository) pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	return r.exec(ctx, args[0], stdin, stdout, slices.Concat(gitCommand, args))
}

// git returns a command's output without the last line end, even when the command failed.
func (r repository) git(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

// do runs a command for its effect.
func (r repository) do(ctx context.Context, args ...string) error {
	_, err := r.git(ctx, args...)
	return err
}

func (r repository) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	stdout := capped{limit: maxOutput}
	err := r.pipe(ctx, strings.NewReader(stdin), &stdout, args...)
	if err == nil && stdout.cut {
		err = fmt.Errorf("git %s: more than %d MiB of output", args[0], maxOutput>>20)
	}
	return stdout.text(), err
}

// script runs several git commands in one shell, because each confined call has its price.
func (r repository) script(ctx context.Context, name, script string, args ...string) (string, error) {
	script = "git() { command " + strings.Join(gitCommand, " ") + ` "$@"; }` + "\n" + script
	stdout := capped{limit: maxOutput}
	err := r.exec(ctx, name, nil, &stdout, append([]string{"/bin/sh", "-ec", script, "sh"}, args...))
	return stdout.text(), err
}

// test runs a command that answers no with exit status 1.
func (r repository) test(ctx context.Context, args ...string) (bool, error) {
	err := r.do(ctx, args...)
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

func (r repository) isAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	return r.test(ctx, "merge-base", "--is-ancestor", ancestor, commit)
}

// commit resolves a revision that a person wrote.
func (r repository) commit(ctx context.Context, revision string) (string, error) {
	id, err := r.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	switch {
	case exited(err, 1) && revision == "HEAD":
		return "", fmt.Errorf("%s has no commit yet: make one first", r.dir)
	case exited(err, 1) || err == nil && !isObjectID(id):
		return "", fmt.Errorf("%q is not a commit in %s: name a branch, a tag or a commit", revision, r.dir)
	}
	return id, err
}

// config returns a setting, or "" if there is none.
func (r repository) config(ctx context.Context, key string) string {
	value, _ := r.git(ctx, "config", "--get", key)
	return value
}

// currentBranch is "" on a detached HEAD.
func (r repository) currentBranch(ctx context.Context) string {
	ref, _ := r.git(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/")
}

// changes lists the paths that git status reports.
func (r repository) changes(ctx context.Context, options ...string) ([]string, error) {
	out, err := r.git(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames"}, options...)...)
	paths := split(out, "\x00")
	for i, path := range paths {
		paths[i] = path[min(len("XY "), len(path)):]
	}
	return paths, err
}

func isObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// split returns the non-empty fields of s.
func split(s, separator string) []string {
	return slices.DeleteFunc(strings.Split(s, separator), func(field string) bool { return field == "" })
}

// some lists the first few names for a message.
func some(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

const maxOutput = 64 << 20

// capped keeps the start of what is written to it.
type capped struct {
	data  []byte
	limit int
	cut   bool
}

func (c *capped) Write(p []byte) (int, error) {
	n := min(len(p), c.limit-len(c.data))
	c.data, c.cut = append(c.data, p[:n]...), c.cut || n < len(p)
	return len(p), nil
}

func (c *capped) text() string { return string(bytes.TrimSuffix(c.data, []byte("\n"))) }

// lock waits for an exclusive lock on f, which lasts until f is closed.
func lock(ctx context.Context, f *os.File) error {
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// lockDir excludes other goroutines and processes, and leaves no file behind.
func lockDir(ctx context.Context, dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, f); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), f.Close())
	}
	return func() { _ = f.Close() }, nil
}
