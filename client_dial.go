package ocrun

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
)

const daemonStartDeadline = 60 * time.Second

// dial connects to the daemon, and starts it if there is none.
func (c *Client) dial(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	if socket := environ.Get(c.env(), EnvAgentSocket); socket != "" {
		return dialer.DialContext(ctx, "unix", socket)
	}
	layout, err := c.layout()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, daemonStartDeadline)
	defer cancel()
	for ctx.Err() == nil {
		if conn, err := dialer.DialContext(ctx, "unix", layout.Socket()); err == nil {
			return conn, ownedByUser(layout.Run, conn)
		}
		if c.NoStart {
			return nil, ErrUnavailable.Errorf("the daemon is not running")
		}
		if err := c.startDaemon(ctx); err != nil {
			return nil, err
		}
	}
	return nil, ErrUnavailable.Errorf("the daemon did not start in time: see %s", layout.Log())
}

// ownedByUser keeps the token and the environment from another user who made
// the sockets' directory first, as is possible under /tmp.
func ownedByUser(dir string, conn net.Conn) error {
	if info, err := os.Lstat(dir); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == os.Getuid() {
			return nil
		}
	}
	_ = conn.Close()
	return ErrForbidden.Errorf("%s belongs to another user: remove it, or set XDG_STATE_HOME", dir)
}

// startDaemon returns once a daemon listens: ours, or one that won the race.
// The daemon closes its standard error then, or writes there why it cannot start.
func (c *Client) startDaemon(ctx context.Context) error {
	report, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = report.Close() }()
	cmd := exec.Command(cmp.Or(c.Executable, "ocrun"), "daemon", "serve", "--background") //nolint:noctx // it outlives the call
	cmd.Env, cmd.Dir, cmd.Stderr = c.env(), "/", stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = stderr.Close()
	if err != nil {
		return ErrUnavailable.Errorf("cannot start the daemon: %v: put ocrun on PATH, or set Client.Executable", err)
	}
	go func() { _ = cmd.Wait() }()
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	if said, _ := io.ReadAll(report); len(said) > 0 {
		return ErrRefused.Errorf("cannot start the daemon: %s", bytes.TrimPrefix(bytes.TrimSpace(said), []byte("ocrun: ")))
	}
	return nil
}
