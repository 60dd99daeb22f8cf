// Package gate decides each tool call, by the policy, the sandbox's bounds,
// the user's hooks and a person's word, in that order. It stores each decision
// before the call runs, and runs the shell commands that it allowed.
package gate

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/hooks"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// Gate is what all turns share. Its zero value is ready to use.
type Gate struct {
	mu      sync.Mutex
	tickets map[string]*call
	inbox   map[string]*request

	guarding sync.Mutex
	guards   map[string]*sharedGuard // by workspace
}

// Config is what governs one turn.
type Config struct {
	Session string
	// Directory is where the agent works: the workspace, or a directory in it.
	Directory string
	Policy    *policy.Policy
	Bounds    sandbox.Bounds
	// Env is the environment of commands. LeadEnv is added for the agent's own,
	// but not for those of its sub-agents.
	Env, LeadEnv []string
	// Secrets are masked in all that is stored.
	Secrets []string
	// Private is a directory that the agent cannot reach.
	Private string
	Outputs Outputs
	// ParentOf returns the conversation of which one is a sub-agent, or "". It
	// fails with [opencode.ErrNoSession].
	ParentOf func(conversation string) (string, error)

	// Agent names the session's agent. Delegate, if it may create sessions,
	// performs its calls of [DelegationServer].
	Agent    string
	Delegate func(ctx context.Context, tool string, arguments map[string]any) (reply string, err error)

	Hooks       *hooks.Set
	HookSession hooks.Session

	ApprovalTimeout time.Duration
	// AutoApprove makes ocrun approve its own asks.
	AutoApprove bool
	// Approved has the keys of the calls that a person approved for the session.
	Approved []string
}

// An Owner is the supervisor of a turn.
type Owner interface {
	// Record logs an event, in one transaction with more, which may be nil.
	Record(event ocrun.Event, more func(*store.Tx) error) error
	// BeforeChange returns once a call that may change files can run.
	BeforeChange(ctx context.Context) error
	// Remember stores further keys for [Config.Approved].
	Remember(keys []string)
	// Halt ends the turn.
	Halt(cause *ocrun.TurnError)
}

// RunTicket runs the command for which the shim holds a ticket. A ticket works once.
func (g *Gate) RunTicket(ctx context.Context, r sandbox.ShimRequest) (exit int, err error) {
	c := g.redeem(r.Ticket)
	if c == nil {
		return 0, errors.New("this command has no ticket from the gate, so it does not run")
	}
	// What runs is what was judged, whatever the shim was given.
	return c.turn.execute(ctx, c, sandbox.Command{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr})
}

func (g *Gate) redeem(ticket string) *call {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer delete(g.tickets, ticket)
	return g.tickets[ticket]
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
