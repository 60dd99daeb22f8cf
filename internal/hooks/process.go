package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/ocrun/ocrun/internal/sandbox"
)

const (
	// maxOutput bounds what is kept of each of a hook's two streams.
	maxOutput = 1 << 20
	// pipeGrace is how long to wait for a hook's output once it has exited, since a process that it left in the
	// background keeps the pipes open.
	pipeGrace = 2 * time.Second
)

// A run is a hook with its payload.
type run struct {
	*hook
	payload payload
}

// An outcome is how a hook's process ended.
type outcome struct {
	status         int
	stdout, stderr boundedBuffer
}

// execute returns an error if the hook did not get to the end by itself.
func (r run) execute(ctx context.Context, session Session) (*outcome, error) {
	r.payload["hook_event_name"] = r.Event
	r.payload["session_id"] = session.ID
	r.payload["transcript_path"] = session.TranscriptPath
	r.payload["cwd"] = session.Dir
	r.payload["permission_mode"] = "default"
	var stdin bytes.Buffer
	encoder := json.NewEncoder(&stdin)
	encoder.SetEscapeHTML(false) // hooks grep their input for > and &&
	if err := encoder.Encode(r.payload); err != nil {
		return nil, fmt.Errorf("could not be given its input: %w", err)
	}

	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("its timeout of %s passed", r.Timeout))
	defer cancel()
	env := sandbox.HostEnv(session.Env)
	shell := sandbox.Shell(env, r.Command)
	o := &outcome{}
	cmd := exec.CommandContext(ctx, shell[0], shell[1:]...)
	cmd.Dir = session.Dir
	cmd.Env = append(slices.Clip(env), "PWD="+session.Dir, "CLAUDE_PROJECT_DIR="+session.Dir)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &stdin, &o.stdout, &o.stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = pipeGrace
	err := cmd.Run()
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Exited():
		o.status = cmd.ProcessState.ExitCode()
		return o, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("did not finish: %w", context.Cause(ctx))
	}
	return nil, fmt.Errorf("could not run: %w", err)
}

// A boundedBuffer keeps the start of a stream, and drains the rest so that the writer never waits.
type boundedBuffer struct {
	kept      []byte
	overflown bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	n := min(len(p), maxOutput-len(b.kept))
	b.kept = append(b.kept, p[:n]...)
	b.overflown = b.overflown || n < len(p)
	return len(p), nil
}

func (b *boundedBuffer) text() string { return string(bytes.TrimSpace(b.kept)) }
