package session

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/hooks"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/internal/workspace"
)

// session is a copy of what the store has on one session.
type session struct {
	ocrun.Session
	spec
}

// spec is what was fixed when a session started. The profile's launcher and MCP
// servers are not in it, since they may hold secrets: each turn reads them from
// SettingsFile.
type spec struct {
	SettingsFile string `json:"settings_file"`
	Major        int    `json:"major"`
	// DataHome is the XDG_DATA_HOME that has its logins.
	DataHome string `json:"data_home"`
	// UserStore is the user's own database there, and Realm names ours for it.
	UserStore string `json:"user_store"`
	Realm     string `json:"realm,omitempty"`
	Variant   string `json:"variant,omitempty"`
	Priced    bool   `json:"priced"`

	Rules   policy.Spec    `json:"rules"`
	Sandbox config.Sandbox `json:"sandbox"`
	Hooks   []hooks.Hook   `json:"hooks,omitempty"`

	Limits          ocrun.Limits   `json:"limits"`
	ApprovalTimeout ocrun.Duration `json:"approval_timeout"`
	Retry           int            `json:"retry,omitempty"`
	Check           string         `json:"check,omitempty"`
	Declare         bool           `json:"declare,omitempty"`

	Delegation delegation `json:"delegation,omitzero"`

	Worktree *workspace.Worktree `json:"worktree,omitempty"`
	// System is what a fleet job adds to the system prompt. Unstarted marks one
	// that was withdrawn or could not start, and so has no place and no policy.
	System    []string `json:"system,omitempty"`
	Unstarted bool     `json:"unstarted,omitempty"`
	// Window locates the tmux server in which it has a window: for its TUI, or
	// else for the progress of its turns.
	Window []string `json:"window,omitempty"`

	// The rest changes as the session runs.

	// Setup is the worktree's set-up command, until that has passed.
	Setup string `json:"setup,omitempty"`
	// Greeting is the source for the SessionStart hooks, until they have run,
	// and Context is what they last said.
	Greeting string `json:"greeting,omitempty"`
	Context  string `json:"context,omitempty"`
	// Approved has the keys of the calls that a person approved for the session.
	Approved []string `json:"approved,omitempty"`
	// Inherited counts the turns that a fork took over, which it cannot rewind.
	Inherited int `json:"inherited,omitempty"`
}

func newSessionID() string { return strings.ToLower(rand.Text()[:10]) }

// root is the directory that the agent may write to.
func (sess *session) root() string {
	if sess.Delegation.Reach != "" {
		return filepath.Join(sess.Directory, sess.Delegation.Reach)
	}
	if sess.Worktree != nil {
		return sess.Worktree.Path
	}
	return sess.Directory
}

func (s *Supervisor) load(id string) (*session, error) {
	summary, err := s.Store.Session(id)
	sess := &session{Session: summary}
	if err == nil {
		err = s.Store.Spec(id, &sess.spec)
	}
	return sess, missing(err, id)
}

// take resolves an id, locks its session and loads it.
func (s *Supervisor) take(ctx context.Context, ref string) (sess *session, unlock func(), err error) {
	id, err := s.Resolve(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	unlock = s.locks.lock(id)
	if sess, err = s.load(id); err != nil {
		unlock()
		return nil, nil, err
	}
	return sess, unlock, nil
}

// amend changes a session's spec.
func amend(tx *store.Tx, id string, change func(*spec)) error {
	var stored spec
	if err := tx.Spec(id, &stored); err != nil {
		return err
	}
	change(&stored)
	return tx.SetSpec(id, stored)
}

// update is one transition in a transaction of its own.
func (s *Supervisor) update(id string, change func(*ocrun.Session)) (updated ocrun.Session, err error) {
	err = s.Store.Write(func(tx *store.Tx) error {
		updated, err = tx.Update(id, change)
		return err
	})
	return updated, missing(err, id)
}

func missing(err error, id string) error {
	if errors.Is(err, store.ErrNotFound) {
		return ocrun.ErrNotFound.Errorf("there is no session %q: `ocrun ls` lists them", id)
	}
	return err
}
