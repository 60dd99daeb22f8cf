package ocrun

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"time"
)

// ListOptions widens or narrows [Client.Sessions].
type ListOptions struct {
	All   bool // also the conversations that ocrun did not start
	Fleet bool // also the sessions on other nodes
	Limit int  // only the newest so many; 0 means all
}

// Sessions lists sessions, the newest first.
func (c *Client) Sessions(ctx context.Context, opts ListOptions) ([]Session, error) {
	sessions := []Session{}
	for data, err := range c.SessionsJSON(ctx, opts) {
		if len(sessions) == cap(sessions) { // append alone would copy a long list five times over
			sessions = slices.Grow(sessions, len(sessions))
		}
		if sessions = append(sessions, Session{}); err == nil {
			err = c.decode(data, &sessions[len(sessions)-1])
		}
		if err != nil {
			return nil, err
		}
	}
	return sessions, nil
}

// SessionsJSON yields each of [Client.Sessions] as it arrives, not yet decoded.
// Its bytes are valid until the next.
func (c *Client) SessionsJSON(ctx context.Context, opts ListOptions) iter.Seq2[[]byte, error] {
	path := "/v1/sessions?" + c.historyQuery(map[string]any{"all": opts.All, "fleet": opts.Fleet, "limit": opts.Limit})
	return func(yield func([]byte, error) bool) {
		err := c.readLines(ctx, http.MethodGet, path, nil, func(line []byte) (more bool, err error) {
			if string(line) == "]" {
				return false, io.EOF
			}
			return string(line) == "[" || yield(bytes.TrimSuffix(line, []byte(",")), nil), nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Session returns one session in detail.
func (c *Client) Session(ctx context.Context, id string) (Detail, error) {
	return call[Detail](ctx, c, http.MethodGet, sessionPath(id, ""), nil)
}

// Stop interrupts a session's turn and takes it offline. Everything is kept,
// and owed messages wait for [Client.Resume] or the next message.
func (c *Client) Stop(ctx context.Context, id string) (Session, error) {
	return call[Session](ctx, c, http.MethodPost, sessionPath(id, "/stop"), nil)
}

// Resume brings a session online, with the caller's environment.
func (c *Client) Resume(ctx context.Context, id string) (Session, error) {
	return call[Session](ctx, c, http.MethodPost, sessionPath(id, "/resume"), c.caller())
}

// Fork copies a session's conversation and worktree into a new session.
func (c *Client) Fork(ctx context.Context, id string) (Session, error) {
	return call[Session](ctx, c, http.MethodPost, sessionPath(id, "/fork"), c.caller())
}

// Rewind takes a session's conversation and files back to the end of a turn: 0
// is the start, and -1 undoes the last turn. Without force, it fails with
// [ErrConflict] rather than overwrite the user's own edits.
func (c *Client) Rewind(ctx context.Context, id string, turn int, force bool) (Rewound, error) {
	return call[Rewound](ctx, c, http.MethodPost, sessionPath(id, fmt.Sprintf("/rewind?turn=%d&force=%t", turn, force)), c.caller())
}

// Diff returns what a session's agent changed.
func (c *Client) Diff(ctx context.Context, id string) (Diff, error) {
	return call[Diff](ctx, c, http.MethodGet, sessionPath(id, "/diff"), nil)
}

// Merge merges a session's worktree into the branch that the user has checked
// out. On a conflict or a dirty target it changes nothing: [ErrConflict].
func (c *Client) Merge(ctx context.Context, id string) (Merged, error) {
	return call[Merged](ctx, c, http.MethodPost, sessionPath(id, "/merge"), c.caller())
}

// CloseSession removes a session and its worktree, and keeps its audit and its
// cost. Without force, a busy session or unmerged work is [ErrConflict].
func (c *Client) CloseSession(ctx context.Context, id string, force bool) (Session, error) {
	return call[Session](ctx, c, http.MethodDelete, sessionPath(id, fmt.Sprintf("?force=%t", force)), nil)
}

// Collect closes the sessions that have slept for longer than age, and removes
// residue that no session owns. Without force, it keeps unmerged work.
func (c *Client) Collect(ctx context.Context, age time.Duration, force bool) (Collected, error) {
	return call[Collected](ctx, c, http.MethodPost, fmt.Sprintf("/v1/gc?seconds=%d&force=%t", int64(age.Seconds()), force), nil)
}

// Declare records why the calling agent is about to stop. It works only from
// inside a session, where [EnvAgentToken] is set.
func (c *Client) Declare(ctx context.Context, declaration Declaration) error {
	return c.Do(ctx, http.MethodPost, "/v1/declaration", declaration, nil)
}

// Caller is the body of a request that needs only the caller's environment.
type Caller struct {
	Env []string `json:"env,omitempty"`
}

func (c *Client) caller() Caller { return Caller{Env: c.env()} }
