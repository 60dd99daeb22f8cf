package headless

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// shell runs the commands that OpenCode gives to the shim.
type shell struct {
	ticket string
	env    []string
	// scope is nil if any command may run.
	scope  *policy.Policy
	places policy.Scope
	box    *sandbox.Box
	guard  *sandbox.Guard
	// kept is where the guard puts what it has undone.
	kept string
	warn func(string)
}

// confine makes the shim a command's shell. Release ends all that has run in it.
func confine(c *Command, commands, env []string, warn func(string)) (release func() error, err error) {
	if sandbox.Probe().ABI == 0 {
		return nil, errors.New("this system has no Landlock to confine the job's shell: take the shell out of its scope, or run its Command in a sandbox of your own")
	}
	var undo []func() error
	unwind := func() (err error) {
		for _, step := range slices.Backward(undo) {
			err = errors.Join(err, step())
		}
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, unwind())
		}
	}()

	layout, err := paths.From(env)
	if err != nil {
		return nil, err
	}
	if err := sandbox.Expose(layout, c.Dir); err != nil {
		return nil, err
	}
	if err := sandbox.CheckProjectID(c.Dir); err != nil {
		return nil, err
	}
	c.Env = sandbox.HostEnv(c.Env)
	installed, err := sandbox.Install(filepath.Join(layout.Data, "headless"))
	if err != nil {
		return nil, err
	}
	private, err := os.MkdirTemp("", "ocrun")
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() error { return os.RemoveAll(private) })

	bounds := sandbox.NewBounds(c.Dir, filepath.Join(private, "tmp"), env)
	bounds.Hidden = []string{layout.State, layout.Run, layout.Data, layout.Settings, filepath.Dir(paths.UserStore(env))}
	s := &shell{
		ticket: rand.Text(), env: sandbox.Scrub(env, nil), kept: filepath.Join(layout.State, "undone"), warn: warn,
		places: policy.Scope{Workspace: c.Dir, Home: bounds.Home, Writable: []string{bounds.Temp}, Resolve: sandbox.Resolve},
	}
	if s.scope, err = only(commands); err != nil {
		return nil, err
	}
	if s.guard, err = sandbox.NewGuard(c.Dir); err != nil {
		return nil, err
	}
	if s.box, err = sandbox.Open(bounds, s.env); err != nil {
		return nil, err
	}
	undo = append(undo, s.restore, s.box.Close)

	socket := filepath.Join(private, "shim.sock")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	serving, stop := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- sandbox.ServeShim(serving, listener, s.run) }()
	undo = append(undo, func() error { stop(); return <-served })

	c.Env = environ.With(c.Env, sandbox.TicketVariable+"="+s.ticket, sandbox.SocketVariable+"="+socket)
	c.Env, err = opencode.Configure(c.Env, func(config map[string]any) { config["shell"] = installed.Shell })
	return unwind, err
}

// only returns the policy that allows these commands. Files are the kernel's to judge.
func only(commands []string) (*policy.Policy, error) {
	if slices.Contains(commands, "*") {
		return nil, nil
	}
	type table = map[string]any
	text, err := toml.Marshal(table{
		"default": policy.Deny,
		"rule": []table{
			{"capability": policy.ShellExec, "effect": policy.Allow, "command": commands},
			{"capability": policy.FileRead, "effect": policy.Allow},
			{"capability": policy.FileWrite, "effect": policy.Allow},
		},
	})
	if err != nil {
		return nil, err
	}
	return policy.Compile(policy.Spec{{Name: "scope", Text: string(text)}})
}

func (s *shell) run(ctx context.Context, r sandbox.ShimRequest) (exit int, err error) {
	if r.Ticket != s.ticket {
		return 0, errors.New("the command was not run: it is not this job's")
	}
	if s.scope != nil {
		if d := s.scope.Decide(s.places, policy.Request{Capability: policy.ShellExec, Command: r.Script, Dir: r.Dir}); d.Effect != policy.Allow {
			return 0, fmt.Errorf("the command was not run: %s is outside the job's scope", d.Subject)
		}
	}
	exit, err = s.box.Run(ctx, sandbox.Command{Args: sandbox.Shell(s.env, r.Script), Dir: r.Dir, Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr})
	return exit, errors.Join(err, s.restore())
}

// restore undoes a change to git's hooks and the like, which Landlock cannot prevent.
func (s *shell) restore() error {
	undone, err := s.guard.Restore(s.kept)
	if len(undone) > 0 {
		s.warn("a command changed what would run outside the sandbox, which was undone: " + strings.Join(undone, ", "))
	}
	return err
}
