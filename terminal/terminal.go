// Package terminal runs OpenCode's own TUI, of 1.x or 2.x, on a pseudo-terminal
// that the caller owns, and reports what happens there as one stream of events.
//
// The TUI gets a private server on loopback, with a fresh password. The events come
// from that server and from OpenCode's store: the package never reads the screen,
// and never types. It needs no daemon, and it governs nothing: the TUI runs with the
// user's own configuration and permissions. `ocrun attach` is the governed TUI.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
)

// ErrMissing means that there is no OpenCode to run.
var ErrMissing = opencode.ErrMissing

// Options say which TUI to run. The zero value runs the opencode on PATH, in the
// current directory.
type Options struct {
	// Binary is a path, or a name to look for on Env's PATH.
	Binary string
	// Args are further flags for the TUI.
	Args []string
	Dir  string
	// Env is the whole environment. Nil means the process's own.
	Env []string
	// Session is the native id of a conversation to continue. Without one the TUI
	// starts on its home screen.
	Session string

	// transport lets a test come between the package and the server.
	transport func(http.RoundTripper) http.RoundTripper
}

// TUI is a running OpenCode TUI. It is safe for concurrent use.
type TUI struct {
	cmd *exec.Cmd
	// exited is closed when the TUI's process has ended, and done once all else has too.
	exited, done chan struct{}
	err          error
	events       *queue
	// watcher is nil for a version that is not supported.
	watcher *watcher
}

// Start runs the TUI on tty, the terminal end of a pseudo-terminal that is no
// process's controlling terminal yet. The caller may then close tty, and must keep
// reading the other end. Ctx bounds only the start: call [TUI.Close] in any case.
//
// A version of OpenCode that is not supported runs as it would by itself, and its
// stream has only a [Diagnostic].
func Start(ctx context.Context, tty *os.File, opts Options) (_ *TUI, err error) {
	if opts.Env == nil {
		opts.Env = os.Environ()
	}
	if opts.Dir, err = filepath.Abs(opts.Dir); err == nil {
		// OpenCode knows a directory by its real path.
		opts.Dir, err = filepath.EvalSymlinks(opts.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the directory: %w", err)
	}
	if opts.Binary, err = opencode.Find(opts.Binary, opts.Env, ""); err != nil {
		return nil, err
	}
	opts.Env = environ.With(opts.Env, "PWD="+opts.Dir) // it beats the real one

	t := &TUI{exited: make(chan struct{}), done: make(chan struct{}), events: newQueue()}
	var private *server
	var args []string
	if version, err := opencode.Probe(ctx, []string{opts.Binary}, opts.Env); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		t.events.add(Event{Type: Diagnostic, Text: "the TUI runs, but cannot be watched: " + err.Error()})
		if opts.Session != "" {
			args = []string{"--session", opts.Session}
		}
	} else {
		major := majors.Of(version.Major)
		if private, err = startServer(ctx, major, opts); err != nil {
			return nil, err
		}
		if t.watcher, err = newWatcher(major, private, opts, t.events.add); err != nil {
			private.stop()
			return nil, err
		}
		args, opts.Env = major.TUI().Args(private.URL, opencode.Session{ID: opts.Session, Directory: opts.Dir}), private.Env
	}

	t.cmd = exec.Command(opts.Binary, slices.Concat(args, opts.Args)...)
	t.cmd.Dir, t.cmd.Env = opts.Dir, opts.Env
	t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr = tty, tty, tty
	t.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	err = t.cmd.Start()
	go t.tend(private)
	if err != nil {
		<-t.done
		return nil, fmt.Errorf("cannot start the TUI on %s, which must be a pseudo-terminal of its own: %w", tty.Name(), err)
	}
	return t, nil
}

// tend watches for as long as the TUI lives, and then ends its server.
func (t *TUI) tend(private *server) {
	defer close(t.done)
	defer t.events.close()
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	if t.watcher != nil {
		defer private.stop()
		watching.Go(func() { t.watcher.run(ctx) })
	}
	t.err = t.cmd.Wait()
	close(t.exited)
	cancel()
	watching.Wait()
}

// Events yields the stream until the TUI has ended. Each event is yielded once, so
// a later loop goes on where an earlier one stopped. None is lost to a slow reader.
func (t *TUI) Events() iter.Seq[Event] { return t.events.all }

// PID is the id of the TUI's process.
func (t *TUI) PID() int { return t.cmd.Process.Pid }

// Liveness goes by the connection to the server, and without one by the TUI's
// process: that proves only that nothing should be started in its place.
func (t *TUI) Liveness() ocrun.Liveness {
	select {
	case <-t.exited:
		return ocrun.LivenessOffline
	default:
	}
	if t.watcher == nil {
		return ocrun.LivenessUnknown
	}
	return t.watcher.liveness()
}

// Wait returns once the TUI, its server and all that the agent started have ended.
// The error is as for [exec.Cmd.Wait].
func (t *TUI) Wait() error {
	<-t.done
	return t.err
}

// Close ends the TUI, and any turn with it, and waits. It may be called twice.
func (t *TUI) Close() error {
	const grace = 5 * time.Second
	if err := t.cmd.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-t.exited:
	case <-time.After(grace):
		_ = syscall.Kill(-t.PID(), syscall.SIGKILL) // it may just have gone
	}
	<-t.done
	return nil
}
