package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/ocruntest"
)

// rig is a throw-away home with one OpenCode. Its methods give up on the first
// error, since a failed run must never be timed.
type rig struct {
	ctx    context.Context
	binary string
	home   *ocruntest.Home
	layout paths.Layout
	model  *ocruntest.Model
	repos  int
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// attempt turns a failed check into an error.
func attempt(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

func withRig(ctx context.Context, dir, binary string, oc ocruntest.OpenCode, work func(*rig)) error {
	model := ocruntest.NewModel()
	defer model.Close()
	return attempt(func() {
		r := &rig{ctx: ctx, binary: binary, model: model, home: must(ocruntest.NewHome(dir, oc, model))}
		r.layout = must(paths.From(r.home.Env))
		defer func() {
			r.ctx = context.WithoutCancel(ctx)
			r.ocrun("/", "daemon", "stop")
			check(os.RemoveAll(dir))
		}()
		work(r)
	})
}

func (r *rig) major() int { return r.home.OpenCode.Major }

// userStore is the database of the home's own OpenCode.
func (r *rig) userStore() string { return paths.UserStore(r.home.Env) }

func (r *rig) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
		check(r.ctx.Err())
	}
}

// repo makes a repository of so many files.
func (r *rig) repo(files int) string {
	content := map[string]string{"AGENTS.md": "Keep changes small.\n"}
	for i := range files {
		content[fmt.Sprintf("pkg%d/file%d.go", i/100, i)] = fmt.Sprintf("package pkg\n\nconst N%d = %[1]d\n", i)
	}
	r.repos++
	return must(r.home.Repo(fmt.Sprint("repo", r.repos), content))
}

func (r *rig) client(dir string) *ocrun.Client {
	return &ocrun.Client{Env: r.home.Env, Dir: dir, Executable: r.binary}
}

func (r *rig) ocrun(dir string, args ...string) string {
	return output(r.home.Command(r.ctx, dir, r.binary, args...))
}

func output(cmd *exec.Cmd) string {
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%.200q: %w\n%.2000s%.2000s", cmd.Args, err, &stdout, &stderr))
	}
	return stdout.String()
}

// A way takes one prompt through a new session in a directory.
type way func(dir, prompt string)

func (r *rig) ocrunRun(flags ...string) way {
	return func(dir, prompt string) { r.ocrun(dir, slices.Concat([]string{"run"}, flags, []string{prompt})...) }
}

// opencodeRun has a title, which spares it a model call, as ocrun is spared.
func (r *rig) opencodeRun(env []string, flags ...string) way {
	return func(dir, prompt string) {
		cmd := r.home.Command(r.ctx, dir, r.home.OpenCode.Binary, append([]string{"run", "--title", "Benchmark"}, flags...)...)
		cmd.Env, cmd.Stdin = append(cmd.Env, env...), strings.NewReader(prompt)
		output(cmd)
	}
}

// bareRun leaves no background service.
func (r *rig) bareRun() way {
	if r.major() == 1 {
		return r.opencodeRun(nil)
	}
	return r.opencodeRun(nil, "--standalone")
}

// job runs a turn of shell calls, and makes sure that each has really run.
func (r *rig) job(run way, dir string, calls int, think time.Duration) {
	var steps []ocruntest.Step
	for i := range calls {
		steps = append(steps, ocruntest.Delay(think, ocruntest.Shell(fmt.Sprintf("echo ran $((%d + 1))", i))))
	}
	prompt, script := r.model.Prompt(append(steps, ocruntest.Delay(think, ocruntest.Text("Done.")))...)
	run(dir, prompt)
	if requests := script.Requests(); len(requests) != calls+1 || !requests[calls].Contains(fmt.Sprint("ran ", calls)) {
		check(fmt.Errorf("a turn made %d model calls, and did not run its %d commands", len(requests), calls))
	}
}

// jobs runs one job in each directory, all at once.
func (r *rig) jobs(run way, dirs []string, calls int, think time.Duration) {
	errs := make([]error, len(dirs))
	var running sync.WaitGroup
	for i, dir := range dirs {
		running.Go(func() { errs[i] = attempt(func() { r.job(run, dir, calls, think) }) })
	}
	running.Wait()
	check(errors.Join(errs...))
}
