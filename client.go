package ocrun

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
)

// Client talks to the user's daemon. The zero value is ready to use, also from
// several goroutines. Do not change a Client after its first call.
//
// Wherever a method takes a session's id, a unique prefix will do, and so will
// "last" for the newest session of Dir.
type Client struct {
	// Env says which daemon to use, and is the environment of the agents that
	// this Client starts. Nil means the process's own.
	Env []string
	// Dir is the caller's directory. Empty means the current one.
	Dir string
	// Executable is the ocrun that starts the daemon when none is running.
	// Empty means the one on PATH. Given as an absolute path, it also replaces
	// an older daemon that has nothing to do.
	Executable string
	// NoStart makes a call fail with [ErrUnavailable] rather than start a daemon.
	NoStart bool
	// Transport carries the requests in place of the daemon's socket, and
	// authenticates them itself. With it, Env and Dir have no defaults.
	Transport http.RoundTripper
	// Unmarshal decodes replies in place of [json.Unmarshal], which takes most of
	// the time of a long list or transcript. It must not keep data.
	Unmarshal func(data []byte, value any) error

	once   sync.Once
	socket *http.Transport
}

// The variables with which a confined agent reaches its daemon. Its token can
// only declare for its own session.
const (
	EnvAgentSocket = "OCRUN_AGENT_SOCKET"
	EnvAgentToken  = "OCRUN_AGENT_TOKEN"
)

// Close releases the Client's idle connections. The daemon keeps running.
func (c *Client) Close() { c.transport().CloseIdleConnections() }

// Do calls an operation of the HTTP API that has no method here. It sends in
// as JSON and decodes the reply into out; either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(body)
	if err != nil {
		return lost(ctx, err)
	}
	if out == nil {
		return nil
	}
	return c.decode(data, out)
}

func (c *Client) decode(data []byte, value any) error {
	if c.Unmarshal != nil {
		return c.Unmarshal(data, value)
	}
	return json.Unmarshal(data, value)
}

func call[T any](ctx context.Context, c *Client, method, path string, in any) (T, error) {
	var out T
	err := c.Do(ctx, method, path, in, &out)
	return out, err
}

// open sends a request and returns the body of a successful reply.
func (c *Client) open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var payload []byte
	if in != nil {
		var err error
		if payload, err = json.Marshal(in); err != nil {
			return nil, ErrRefused.Errorf("cannot encode the request: %v", err)
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://ocrun"+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Ocrun-Directory", url.PathEscape(c.dir()))
	resp, err := c.roundTrip(req)
	if err != nil {
		return nil, lost(ctx, err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer func() { _ = resp.Body.Close() }()
	failure := new(Error)
	if json.NewDecoder(resp.Body).Decode(failure) != nil || failure.Code == "" {
		return nil, ErrInternal.Errorf("the daemon answered %s to %s %s: if it is older than this client, run `ocrun daemon stop`", resp.Status, method, path)
	}
	return nil, failure
}

func (c *Client) roundTrip(req *http.Request) (*http.Response, error) {
	if c.Transport != nil {
		return c.Transport.RoundTrip(req)
	}
	token, err := c.token(req.Context())
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	if !c.NoStart {
		req.Header.Set("Ocrun-Executable", url.PathEscape(c.Executable))
	}
	// A daemon that makes way for a newer one has not looked at the request.
	for tries := 1; ; tries++ {
		resp, err := c.transport().RoundTrip(req)
		if err != nil || resp.Header.Get("Ocrun-Again") == "" || tries == 20 {
			return resp, err
		}
		_ = resp.Body.Close()
		c.Close()
		req = req.Clone(req.Context())
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
}

func (c *Client) token(ctx context.Context) (string, error) {
	if token := environ.Get(c.env(), EnvAgentToken); token != "" {
		return token, nil
	}
	layout, err := c.layout()
	if err != nil {
		return "", err
	}
	token, err := os.ReadFile(layout.Token())
	if errors.Is(err, os.ErrNotExist) {
		// The first daemon makes the token before it listens.
		var conn net.Conn
		if conn, err = c.dial(ctx); err != nil {
			return "", err
		}
		_ = conn.Close()
		token, err = os.ReadFile(layout.Token())
	}
	if err != nil {
		return "", ErrForbidden.Errorf("cannot read the daemon's token: %v", err)
	}
	return strings.TrimSpace(string(token)), nil
}

func (c *Client) transport() *http.Transport {
	c.once.Do(func() {
		c.socket = &http.Transport{
			DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) },
			DisableCompression:  true,
			MaxIdleConnsPerHost: 16,
			// A Client that is never closed must not cost the daemon a connection for ever.
			IdleConnTimeout: 10 * time.Second,
		}
	})
	return c.socket
}

func (c *Client) layout() (paths.Layout, error) {
	layout, err := paths.From(c.env())
	if err != nil {
		return layout, ErrRefused.Errorf("%v", err)
	}
	return layout, nil
}

func (c *Client) env() []string {
	if c.Env != nil || c.Transport != nil {
		return c.Env
	}
	return os.Environ()
}

func (c *Client) dir() string {
	if c.Dir != "" || c.Transport != nil {
		return c.Dir
	}
	dir, _ := os.Getwd() // the daemon refuses an empty one where it matters
	return dir
}

// abs resolves a directory that the caller named.
func (c *Client) abs(dir string) string {
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(c.dir(), dir)
}

// lost explains an error of the connection.
func lost(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w (%w)", ErrUnavailable.Errorf("lost the connection to the daemon"), err)
}
