package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	fastjson "github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/termtext"
)

// app is all that a command knows of the world. Tests supply their own.
type app struct {
	stdin  io.Reader
	stdout *stream // data
	stderr *stream // progress and messages
	// client's Env and Dir are the caller's environment and directory.
	client *ocrun.Client
	json   bool
}

// Main runs the command line of this process, and returns its exit code.
func Main() int {
	ctx, stop := untilSignal()
	defer stop()
	env := os.Environ()
	executable, _ := os.Executable() // without it, the Client looks on PATH
	dir, err := os.Getwd()
	if err != nil {
		dir = os.Getenv("PWD") // it has been removed, which the daemon can then say
	}
	a := &app{
		stdin:  os.Stdin,
		stdout: newStream(os.Stdout, env),
		stderr: newStream(os.Stderr, env),
		client: &ocrun.Client{Env: env, Dir: dir, Executable: executable, Unmarshal: fastjson.Unmarshal},
	}
	return a.execute(ctx, os.Args[1:])
}

// untilSignal returns a context that ends on a signal. A second Ctrl-C exits at once.
func untilSignal() (context.Context, context.CancelFunc) {
	// timeout(1) signals its child and then its whole group: that is one request.
	const echo = 100 * time.Millisecond
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A write to a closed pipe now fails instead of killing us. Children would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		first := time.Now()
		cancel()
		for received := range signals {
			if received == syscall.SIGINT && time.Since(first) > echo {
				os.Exit(ocrun.OutcomeInterrupted.ExitCode())
			}
		}
	}()
	return ctx, cancel
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := newRoot(a)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	addBuiltIns(root)
	root.SetArgs(protectProse(root, args))
	var started bool
	onStart(root, func() { started = true })
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		a.json = a.json || asksForJSON(args)
		err = ocrun.ErrRefused.Errorf("%v\nSee `%s --help`.", err, cmd.CommandPath())
	}
	return a.exitCode(ctx, err)
}

// onStart has every command call started, which tells its errors from cobra's about usage.
func onStart(cmd *cobra.Command, started func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		onStart(child, started)
	}
}

func (a *app) layout() (paths.Layout, error) {
	layout, err := paths.From(a.client.Env)
	if err != nil {
		return layout, ocrun.ErrRefused.Errorf("%v", err)
	}
	return layout, nil
}

// path makes a path that the user wrote absolute. No shell expands the ~ in --flag=~/x.
func (a *app) path(name string) string {
	return paths.Layout{Home: environ.Get(a.client.Env, "HOME")}.Expand(a.client.Dir, name)
}

// note tells the user something on stderr.
func (a *app) note(format string, args ...any) {
	a.stderr.println(termtext.Clean(fmt.Sprintf(format, args...)))
}

func (a *app) warn(warning string) { a.stderr.println(warningLine(a.stderr, warning)) }

func warningLine(s *stream, warning string) string {
	return s.paint(yellow, "warning:") + " " + termtext.Clean(warning)
}
