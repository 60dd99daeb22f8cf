// Package runtime drives OpenCode in each of ocrun's modes. A mode supplies
// start, deliver, interrupt and events; all else is written once, above it.
package runtime

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
)

// Spec says which OpenCode a session needs, and how it runs there.
type Spec struct {
	Program Program
	// Env is the caller's environment.
	Env     []string
	Account string
	// Realm names the database of a session without an account.
	Realm  string
	Logins Carried
	// Session has no ID until OpenCode has created the conversation.
	Session opencode.Session
	// Trust is the hash of the project's configuration if that is trusted.
	Trust string
	// Project and Profile are what the plugin adds in the directory. Sessions
	// with different profiles cannot share a directory's, and so share no server.
	Project, Profile plugin.Setup
	// Native takes Project's place in a trusted project, where OpenCode reads it itself.
	Native plugin.Setup

	// server, while it lives, is used in place of the one that the rest selects.
	server *server
}

// A Mode is one way to run a session's turns.
type Mode interface {
	Capabilities(version opencode.Version, env []string) ocrun.Capabilities
	// Catalog says what can run under a spec. Unless fresh, it may be remembered.
	Catalog(ctx context.Context, spec Spec, fresh bool) (opencode.Catalog, error)
	// Open takes hold of a conversation for one turn, creating it if need be.
	Open(ctx context.Context, spec Spec, turn Turn) (Link, error)
	// Use lends a server, with the spec's directory ready, for work between turns.
	Use(ctx context.Context, spec Spec, work func(context.Context, opencode.API) error) error
}

// A Turn governs and observes what a [Link] runs.
type Turn interface {
	plugin.Handler
	// Identify stores the native id, for a mode that learns it only after Open.
	// It must have succeeded before the first model call.
	Identify(native string) error
	// Observe must not block.
	Observe(opencode.Event)
}

// A Link is one turn's hold on its conversation.
type Link interface {
	// NativeID is OpenCode's id for the conversation.
	NativeID() string
	// Deliver submits a message if the gate is proved to be in place, and fails
	// with [opencode.ErrNoGate] if it is not.
	Deliver(ctx context.Context, p opencode.Prompt) error
	// Prove fails with [opencode.ErrNoGate] unless the gate has been in place
	// since the last Deliver.
	Prove(ctx context.Context) error
	// Busy reports whether the agent or one of its sub-agents is at work.
	Busy(ctx context.Context) (bool, error)
	// Interrupt stops the agent and its sub-agents.
	Interrupt(ctx context.Context) error
	// Alive ends, with the reason as its cause, when OpenCode dies.
	Alive() context.Context
	// Close lets go. Whatever the conversation attempts afterwards is refused.
	Close()
}

// digest identifies values by their JSON.
func digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // plain data always encodes
	return hex.EncodeToString(hash.Sum(nil))
}
