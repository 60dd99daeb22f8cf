// Package tmux gives each of ocrun's sessions at most one window, in the tmux
// session called ocrun.
package tmux

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/termtext"
)

// Session is the name of the tmux session that holds the windows.
const Session = "ocrun"

// ownerOption marks a window, so that it is found after a rename or a move.
const ownerOption = "@ocrun"

// ErrMissing means that tmux is not installed.
var ErrMissing = errors.New("tmux was not found on PATH: install it")

// Client talks to one tmux server.
type Client struct {
	path string
	env  []string
}

// Find returns a Client for the tmux on env's PATH, and for the server that
// env's TMUX or TMUX_TMPDIR selects. A server that it has to start gets env.
func Find(env []string) (Client, error) {
	path, err := opencode.Find("tmux", env, "")
	if err != nil {
		return Client{}, ErrMissing
	}
	return Client{path: path, env: sandbox.HostEnv(env)}, nil
}

// Locator returns the part of env with which [Find] reaches the same server
// again. It holds no secret, and so may be stored.
func Locator(env []string) []string {
	return environ.Without(env, func(name string) bool { return !locates(name) })
}

// At returns env as it would be with the server of a [Locator].
func At(locator, env []string) []string { return append(environ.Without(env, locates), locator...) }

func locates(name string) bool { return name == "PATH" || name == "TMUX" || name == "TMUX_TMPDIR" }

// Window describes a window to open.
type Window struct {
	// Owner is the id of ocrun's session.
	Owner string
	// Name is shown in the status line, and may be any text.
	Name      string
	Directory string
	// Command is run as it stands, without a shell. The window ends with it.
	Command []string
}

// homeVariables say which daemon a window's ocrun must talk to. A server that
// was already running has an environment of its own. Nothing else is passed,
// since it would travel on tmux's command line.
var homeVariables = []string{"HOME", "PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "OCRUN_CONFIG", "OCRUN_INSTANCE"}

// Open returns the id of the owner's window, such as "@3", and opens it in the
// background if there is none. Calls for one owner must not overlap.
func (c Client) Open(ctx context.Context, w Window) (id string, err error) {
	if id, err = c.Lookup(ctx, w.Owner); id != "" || err != nil {
		return id, err
	}
	// tmux expands formats, #(command) among them, in a name and a directory.
	literal := strings.NewReplacer("#", "##").Replace
	window := slices.Concat(
		[]string{"-d", "-P", "-F", "#{window_id}", "-n", literal(termtext.Line(w.Name)), "-c", literal(w.Directory)},
		[]string{"--"}, c.atHome(w.Command),
	)
	add := []string{"new-window", "-t", "=" + Session + ":"}
	// The last attempt is for when another caller has just made the session.
	for _, create := range [][]string{add, {"new-session", "-s", Session}, add} {
		if id, err = c.run(ctx, slices.Concat(create, window)...); err == nil {
			_, err = c.run(ctx, "set-option", "-w", "-t", id, ownerOption, w.Owner)
			break
		}
	}
	return id, err
}

// atHome wraps a command so that it has the Client's homeVariables.
func (c Client) atHome(command []string) []string {
	var unset, set []string
	for _, name := range homeVariables {
		if value := environ.Get(c.env, name); value == "" {
			unset = append(unset, "-u", name)
		} else {
			set = append(set, name+"="+value)
		}
	}
	// env would take a program whose path has an equals sign for a variable.
	return slices.Concat([]string{"/usr/bin/env"}, unset, set, []string{"/bin/sh", "-c", `exec "$@"`, "sh"}, command)
}

// Lookup returns the id of the owner's window, or "" if there is none.
func (c Client) Lookup(ctx context.Context, owner string) (id string, err error) {
	list, err := c.run(ctx, "list-windows", "-a", "-F", "#{window_id} #{"+ownerOption+"}")
	if _, refused := errors.AsType[*exec.ExitError](err); refused && ctx.Err() == nil {
		return "", nil // no server is running
	}
	for line := range strings.SplitSeq(list, "\n") {
		if id, mark, _ := strings.Cut(line, " "); mark != "" && mark == owner {
			return id, nil
		}
	}
	return "", err
}

// Kill closes the owner's window, if there is one.
func (c Client) Kill(ctx context.Context, owner string) error {
	id, err := c.Lookup(ctx, owner)
	if id == "" {
		return err
	}
	if _, err = c.run(ctx, "kill-window", "-t", id); err != nil {
		if left, _ := c.Lookup(ctx, owner); left == "" {
			return ctx.Err() // it has ended by itself
		}
	}
	return err
}

func (c Client) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.path, "-u")
	for _, arg := range args {
		// A final semicolon would end tmux's command.
		if rest, ok := strings.CutSuffix(arg, ";"); ok {
			arg = rest + `\;`
		}
		cmd.Args = append(cmd.Args, arg)
	}
	var complaint bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = "/", c.env, &complaint, time.Second
	output, err := cmd.Output()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		return "", fmt.Errorf("tmux %s failed (%w): %s", args[0], err, termtext.Line(complaint.String()))
	}
	return strings.TrimSpace(string(output)), nil
}
