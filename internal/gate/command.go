package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// execute runs an allowed shell call on the streams of command.
func (t *Turn) execute(ctx context.Context, c *call, command sandbox.Command) (exit int, err error) {
	ctx, done, err := t.begin(ctx)
	if err != nil {
		return 0, err
	}
	defer done()
	request := c.requests[0]
	command.Args, command.Dir = sandbox.Shell(t.Env, request.Command), t.workdir(request.Dir)
	if c.subagent == "" {
		command.Env = t.LeadEnv
	}
	t.mu.Lock()
	t.commands++
	t.mu.Unlock()

	exit, err = t.box.Run(ctx, command)
	note := t.restore()

	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		exit = -1
	}
	c.exit, c.notes, t.commands = exit, append(c.notes, note), t.commands-1
	return exit, err
}

// Commanding reports whether a command still runs, as one that 2.x has put in
// the background does after its call has ended.
func (t *Turn) Commanding() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.commands > 0
}

// status needs the turn's mu.
func (c *call) status(failed bool) string {
	switch {
	case failed:
		return "error"
	case c.exit < 0:
		return "aborted"
	case c.exit > 0:
		return fmt.Sprint("exit ", c.exit)
	}
	return "ok"
}

// RunOwn runs a command of the user's own, such as the check, under the name
// tool. It is confined and audited, but the policy is for the agent's commands.
func (t *Turn) RunOwn(ctx context.Context, tool, script string) (output string, exit int, err error) {
	c := t.shellCall(script)
	c.Tool = tool
	if err := t.prepareChange(ctx, c); err != nil {
		return "", 0, err
	}
	if err := t.record(c, verdict{policy.Decision{Effect: policy.Allow, Rule: tool}, "settings"}); err != nil {
		return "", 0, err
	}
	out := new(tail)
	exit, err = t.execute(ctx, c, sandbox.Command{Stdout: out, Stderr: out})
	t.recordEnd(c, c.status(false))
	return t.mask.secrets(out.String()), exit, err
}

// RunTemplate runs the shell in a slash command's template as if the agent had.
func (t *Turn) RunTemplate(ctx context.Context, script string) (output string, err error) {
	c := t.shellCall(script).Call
	reply := t.Before(ctx, c, "")
	if !reply.Allow {
		return "", errors.New(reply.Reason)
	}
	out := new(tail)
	if allowed := t.gate.redeem(reply.Ticket); allowed != nil {
		_, err = t.execute(ctx, allowed, sandbox.Command{Stdout: out, Stderr: out})
	}
	c.Output, c.Failed = out.String(), err != nil
	t.After(ctx, c)
	return c.Output, err
}

func (t *Turn) shellCall(script string) *call {
	c := plugin.Call{Tool: "shell", Input: map[string]any{"command": script}}
	return &call{Call: c, action: describe(c), turn: t}
}

// tail keeps the end of a command's output, which is where a failure shows.
type tail struct {
	data []byte
	cut  bool
}

const tailBytes = 32 << 10

func (t *tail) Write(p []byte) (int, error) {
	if t.data = append(t.data, p...); len(t.data) > 2*tailBytes {
		t.data, t.cut = append(t.data[:0], t.data[len(t.data)-tailBytes:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.ToValidUTF8(string(t.data), "\ufffd")
	if t.cut {
		return "[earlier output was cut]\n" + text
	}
	return text
}
