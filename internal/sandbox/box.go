package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/sandbox/child"
)

// ErrClosed is returned by [Box.Run] when the Box is closed before the command ends.
var ErrClosed = errors.New("the turn is over, and its sandbox closed")

// A Box runs the commands of one turn. They can signal each other, and nothing
// else. They all end when the Box is closed, or when this process dies.
type Box struct {
	workspace string
	env       []string
	keeper    func() (*boxKeeper, error) // waits for the start
	close     func() error
	closed    atomic.Bool
}

type boxKeeper struct {
	cmd      *exec.Cmd
	lifeline *lifeline
	requests *net.UnixConn
}

// Open returns a Box whose commands have the environment env, with TMPDIR
// pointing at b.Temp. Its processes start in the background.
func Open(b Bounds, env []string) (*Box, error) { return open(b, env, landlockABI()) }

func open(b Bounds, env []string, abi int) (*Box, error) {
	if abi == 0 && !b.Off {
		return nil, ErrUnsupported
	}
	if !isDir(b.resolve(b.Workspace)) {
		return nil, fmt.Errorf("the workspace %q is not a directory", b.Workspace)
	}
	if temp := b.resolve(b.Temp); temp != "" {
		if err := os.MkdirAll(temp, 0o700); err != nil {
			return nil, fmt.Errorf("creating the session's temporary directory: %w", err)
		}
		env = environ.With(env, "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
	}
	if !b.Off && os.Geteuid() == 0 {
		// As root tar insists on restoring owners, which takes a capability.
		env = environ.With(env, "TAR_OPTIONS="+strings.TrimSpace("--no-same-owner "+environ.Get(env, "TAR_OPTIONS")))
	}
	x := &Box{workspace: b.Workspace, env: env}
	x.keeper = sync.OnceValues(func() (*boxKeeper, error) { return startKeeper(b, abi) })
	x.close = sync.OnceValue(x.stopKeeper)
	go func() { _, _ = x.keeper() }() // Run reports a failure
	return x, nil
}

func startKeeper(b Bounds, abi int) (*boxKeeper, error) {
	confinement := child.Unconfined
	var rulesets []*os.File
	if !b.Off {
		for _, cache := range b.Caches {
			if !exists(cache) {
				_ = os.MkdirAll(cache, 0o755) // only a command that needs it should fail
			}
		}
		ruleset, err := newRuleset(b, abi)
		if err != nil {
			return nil, err
		}
		defer child.CloseFiles(ruleset)
		confinement, rulesets = child.Confined, []*os.File{ruleset}
		if b.Offline {
			confinement = child.Offline
		}
	}
	line, err := newLifeline()
	if err != nil {
		return nil, err
	}
	requests, theirs, err := socketPair()
	if err != nil {
		line.cut()
		return nil, err
	}
	defer child.CloseFiles(theirs, line.theirs)
	cmd := &exec.Cmd{
		Path:        keeperExecutable(),
		Args:        []string{child.BoxKeeper, string(confinement)},
		Dir:         "/",
		Env:         []string{},
		ExtraFiles:  append([]*os.File{line.theirs, theirs}, rulesets...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		line.cut()
		return nil, errors.Join(err, requests.Close())
	}
	return &boxKeeper{cmd: cmd, lifeline: line, requests: requests}, nil
}

// Close ends every process that the Box's commands started, and returns once
// they are gone. It may be called more than once.
func (x *Box) Close() error { return x.close() }

func (x *Box) stopKeeper() error {
	x.closed.Store(true)
	k, err := x.keeper()
	if err != nil {
		return nil // nothing was started
	}
	_ = k.requests.Close()
	k.lifeline.cut()
	if err := k.cmd.Wait(); err != nil {
		return fmt.Errorf("the sandbox's keeper died, so commands may still be running: %w", err)
	}
	return nil
}

// Command is a program to run in a Box.
type Command struct {
	Args []string // Args[0] is looked up on the command's PATH
	Dir  string   // the workspace if empty
	Env  []string // set on top of the Box's environment

	// An *os.File is handed to the command as it is, and nil means /dev/null.
	// Any other writer is not written to once Run has returned.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Shell returns the arguments that run script: in bash, whose syntax the
// policy judges, or in sh where there is no bash.
func Shell(env []string, script string) []string {
	if bash := cmp.Or(lookPath(env, "bash"), lookPath([]string{"PATH=/bin"}, "bash")); bash != "" {
		// Without --norc, bash reads ~/.bashrc when it guesses that sshd started it.
		return []string{bash, "--norc", "-c", script}
	}
	return []string{"/bin/sh", "-c", script}
}

// Run runs c and returns its exit status, 128+N if signal N ended it. It does
// not wait for what c leaves in the background. When ctx ends, it kills c's
// process group and returns ctx's error. It may be called concurrently.
func (x *Box) Run(ctx context.Context, c Command) (exit int, err error) {
	program, err := x.program(c)
	if err != nil {
		return -1, err
	}
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	streams, err := openStreams(c.Stdin, c.Stdout, c.Stderr)
	if err != nil {
		return -1, err
	}
	defer streams.finish()
	end, err := x.request(ctx, program, streams.files)
	switch {
	case ctx.Err() != nil:
		return -1, ctx.Err()
	case err != nil && x.closed.Load():
		return -1, ErrClosed
	case errors.Is(err, io.EOF):
		return -1, errors.New("the command was cut short: the sandbox process that ran it was killed")
	case err != nil:
		return -1, fmt.Errorf("running %s in the sandbox: %w", c.Args[0], err)
	case end.Refusal != "":
		return -1, fmt.Errorf("cannot run %s in %s: %s", c.Args[0], program.Dir, end.Refusal)
	}
	return end.Code, nil
}

func (x *Box) program(c Command) (child.Program, error) {
	if len(c.Args) == 0 {
		return child.Program{}, errors.New("the command is empty")
	}
	p := child.Program{Path: c.Args[0], Args: c.Args, Dir: from(x.workspace, cmp.Or(c.Dir, x.workspace))}
	p.Env = environ.With(x.env, append([]string{"PWD=" + p.Dir}, c.Env...)...)
	if !strings.Contains(p.Path, "/") {
		if p.Path = lookPath(p.Env, p.Path); p.Path == "" {
			return p, &exec.Error{Name: c.Args[0], Err: exec.ErrNotFound}
		}
	}
	return p, nil
}

func (x *Box) request(ctx context.Context, p child.Program, streams [3]*os.File) (child.Exit, error) {
	k, err := x.keeper()
	if err != nil {
		return child.Exit{}, err
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return child.Exit{}, err
	}
	defer func() { _ = conn.Close() }()
	rights := syscall.UnixRights(int(theirs.Fd()), int(streams[0].Fd()), int(streams[1].Fd()), int(streams[2].Fd()))
	_, _, err = k.requests.WriteMsgUnix([]byte{0}, rights, nil)
	child.CloseFiles(theirs)
	if err != nil {
		return child.Exit{}, err
	}
	// The spawner kills the command when we hang up, and still reports its end.
	defer context.AfterFunc(ctx, func() { _ = conn.CloseWrite() })()
	if err := child.WriteProgram(conn, p); err != nil {
		return child.Exit{}, err
	}
	return child.ReadExit(conn)
}
