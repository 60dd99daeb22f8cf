package terminal

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/termtext"
)

// server is a TUI's private `opencode serve`. It ends with this process at the
// latest, and so do the commands that it runs.
type server struct {
	opencode.Endpoint
	// gone is closed once it has ended.
	gone chan struct{}
	stop func()
}

func startServer(ctx context.Context, major opencode.Major, opts Options) (*server, error) {
	// Both majors drop a connection that has been idle for five seconds.
	transport := &http.Transport{IdleConnTimeout: 3 * time.Second}
	s := &server{gone: make(chan struct{})}
	s.Password, s.Client = rand.Text(), &http.Client{Transport: transport}
	s.Env = opencode.WithPassword(opts.Env, s.Password)
	if opts.transport != nil {
		s.Client.Transport = opts.transport(transport)
	}

	cmd := exec.Command(opts.Binary, major.ServeArgs()...)
	output, input := io.Pipe()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = opts.Dir, s.Env, input, input, time.Second
	if _, err := cmd.StdinPipe(); err != nil { // Wait closes it
		return nil, err
	}
	release, err := sandbox.Supervise(cmd)
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		release()
		return nil, err
	}
	go func() {
		defer close(s.gone)
		_ = input.CloseWithError(cmd.Wait())
	}()
	s.stop = func() {
		release()
		<-s.gone
		transport.CloseIdleConnections()
	}

	defer context.AfterFunc(ctx, release)()
	var said string
	lines := bufio.NewScanner(output)
	ready := false
	for !ready && lines.Scan() {
		said = termtext.Truncate(said+" "+lines.Text(), 2000)
		s.URL, ready = major.Address(lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, output) }() // it ends with the server
	if ready && ctx.Err() == nil {
		return s, nil
	}
	if s.stop(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("OpenCode's server did not start (%v), and said: %s", cmd.ProcessState, said)
}
