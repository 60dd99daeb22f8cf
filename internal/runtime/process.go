package runtime

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/termtext"
)

// ErrDied is the cause of an OpenCode process that has ended.
var ErrDied = errors.New("opencode exited")

// process is an OpenCode process. It and all that it starts end with the daemon.
type process struct {
	pid int
	// alive ends once the whole tree is gone.
	alive context.Context
	kill  func()
}

// startServing starts `opencode serve`. Address gets its URL once it listens.
func startServing(program Program, env []string) (_ *process, address <-chan string, err error) {
	major, urls := majors.Of(program.Version.Major), make(chan string, 1)
	args := program.Command(major.ServeArgs()...)
	cmd := exec.Command(args[0], args[1:]...)
	// The root holds no project, and is the daemon's own directory too.
	cmd.Dir, cmd.Env = "/", env
	output := &transcript{line: func(line string) {
		if url, ok := major.Address(line); ok && len(urls) == 0 {
			urls <- url
		}
	}}
	cmd.Stdout = output
	if _, err := cmd.StdinPipe(); err != nil { // Wait closes it
		return nil, nil, err
	}
	p, err := supervise(cmd, output)
	return p, urls, err
}

// supervise starts cmd with output as its standard error, which explains its end.
func supervise(cmd *exec.Cmd, output *transcript) (*process, error) {
	cmd.Stderr, cmd.WaitDelay = output, time.Second
	release, err := sandbox.Supervise(cmd)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	alive, died := context.WithCancelCause(context.Background())
	go func() {
		_ = cmd.Wait() // the state says how
		release()
		died(fmt.Errorf("%w (%s)%s", ErrDied, cmd.ProcessState, output.lastWords()))
	}()
	return &process{pid: cmd.Process.Pid, alive: alive, kill: release}, nil
}

// stop returns once the process and its descendants are gone.
func (p *process) stop() {
	p.kill()
	<-p.alive.Done()
}

// transcript splits output into lines, and keeps the last few.
type transcript struct {
	line func(string)

	mu      sync.Mutex
	partial []byte
	last    []string
}

func (t *transcript) Write(data []byte) (int, error) {
	const keptLines, longestLine = 8, 4096
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(data) {
		t.partial = append(t.partial, piece[:min(len(piece), max(0, longestLine-len(t.partial)))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			t.line(string(t.partial))
			t.last = append(t.last[max(0, len(t.last)-keptLines):], string(t.partial))
			t.partial = t.partial[:0]
		}
	}
	return len(data), nil
}

func (t *transcript) lastWords() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if words := strings.TrimSpace(termtext.Clean(strings.Join(t.last, "") + string(t.partial))); words != "" {
		return ", saying: " + words
	}
	return ""
}
