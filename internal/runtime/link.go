package runtime

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Capabilities implements [Mode].
func (p *Pool) Capabilities(opencode.Version, []string) ocrun.Capabilities {
	return ocrun.Capabilities{
		Mode:      ocrun.ModeServer,
		Available: true,
		Can:       []string{"start a turn in milliseconds", "stream text", "steer a running turn", "ask for approval"},
		Cannot:    []string{"free OpenCode's memory between turns"},
	}
}

// Catalog implements [Mode].
func (p *Pool) Catalog(ctx context.Context, spec Spec, fresh bool) (opencode.Catalog, error) {
	s, release, err := p.acquire(ctx, spec)
	if err != nil {
		return opencode.Catalog{}, err
	}
	defer release()
	ctx, cancel := p.loadDeadline(ctx, s)
	defer cancel()
	catalog, err := s.catalog(ctx, spec, fresh)
	return catalog, s.explain(ctx, err)
}

// loadDeadline bounds a request that may have to load a directory, which a
// plugin or an MCP server can hold up for ever. A server that misses it may be
// hung, and gets no new session.
func (p *Pool) loadDeadline(ctx context.Context, s *server) (context.Context, context.CancelFunc) {
	patience := 3 * p.startTimeout // a busy server loads many at once
	late := fmt.Errorf("opencode did not answer within %s: try again, or run `ocrun doctor`", patience)
	ctx, cancel := context.WithTimeoutCause(ctx, patience, late)
	return ctx, func() {
		if cancel(); errors.Is(context.Cause(ctx), late) {
			p.replaceServer(s, "does not answer")
		}
	}
}

func (p *Pool) replaceServer(s *server, because string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if key, ok := p.keyOf(s); ok {
		p.replace(p.members[key], because)
	}
}

// Use implements [Mode].
func (p *Pool) Use(ctx context.Context, spec Spec, work func(context.Context, opencode.API) error) error {
	link, err := p.hold(ctx, spec)
	if err != nil {
		return err
	}
	defer link.Close()
	ctx, cancel := p.loadDeadline(ctx, link.server)
	defer cancel()
	return link.server.explain(ctx, work(ctx, link.server.api))
}

// Open implements [Mode].
func (p *Pool) Open(ctx context.Context, spec Spec, turn Turn) (Link, error) {
	link, err := p.open(ctx, spec, turn)
	if errors.Is(err, errCannotCreate) {
		return p.open(ctx, spec, turn)
	}
	return link, err
}

// When a project's id changes, as with its first remote, 1.x deletes the old one's
// row. A directory that it has loaded under that id can create no more sessions.
var errCannotCreate = errors.New("cannot create a conversation")

func (p *Pool) open(ctx context.Context, spec Spec, turn Turn) (Link, error) {
	link, err := p.hold(ctx, spec)
	if err != nil {
		return nil, err
	}
	s := link.server
	if link.session.ID == "" {
		err := link.request(ctx, func(ctx context.Context) (err error) {
			link.session.ID, err = s.api.Create(ctx, link.session)
			return err
		})
		if refusal, ok := errors.AsType[*opencode.StatusError](err); ok && refusal.Status == http.StatusInternalServerError {
			p.replaceServer(s, errCannotCreate.Error())
			err = fmt.Errorf("%w: %w", errCannotCreate, err)
		}
		if err != nil {
			link.Close()
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	link.turn, s.links[link.session.ID] = turn, link
	return link, nil
}

func (p *Pool) hold(ctx context.Context, spec Spec) (*serverLink, error) {
	s, release, err := p.acquire(ctx, spec)
	if err != nil {
		return nil, err
	}
	dir, leave, err := s.enter(ctx, spec)
	if err != nil {
		release()
		return nil, s.explain(ctx, err)
	}
	return &serverLink{pool: p, server: s, dir: dir, session: spec.Session, release: func() { leave(); release() }}, nil
}

// serverLink is a [Link] to a conversation in a shared server.
type serverLink struct {
	pool   *Pool
	server *server
	dir    *directory
	// delivered is the generation of the plugin that the last message went to.
	delivered int
	session   opencode.Session
	turn      Turn
	release   func()

	subagents []string // guarded by the server's mu
}

func (l *serverLink) NativeID() string       { return l.session.ID }
func (l *serverLink) Alive() context.Context { return l.server.alive }

func (l *serverLink) request(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := l.pool.loadDeadline(ctx, l.server)
	defer cancel()
	return l.server.explain(ctx, send(ctx))
}

func (l *serverLink) Prove(ctx context.Context) error {
	generation, err := l.prove(ctx)
	if err == nil && generation != l.delivered {
		return opencode.ErrNoGate
	}
	return err
}

// prove asks OpenCode for the plugin's agent, which loads the directory.
func (l *serverLink) prove(ctx context.Context) (generation int, err error) {
	before, _ := l.generation()
	err = l.request(ctx, func(ctx context.Context) error { return l.server.api.Prove(ctx, l.session.Directory) })
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	if err == nil {
		l.dir.proved = before // the answer may be older than any later one
	}
	return l.dir.generation, err
}

func (l *serverLink) generation() (_ int, proved bool) {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	return l.dir.generation, l.dir.generation == l.dir.proved && l.dir.proved > 0
}

func (l *serverLink) Deliver(ctx context.Context, p opencode.Prompt) (err error) {
	var proved bool
	if l.delivered, proved = l.generation(); !proved {
		if l.delivered, err = l.prove(ctx); err != nil {
			return err
		}
	}
	// A request that is cut may still arrive, after the interrupt that cut it.
	return l.request(context.WithoutCancel(ctx), func(ctx context.Context) error { return l.server.api.Prompt(ctx, l.session, p) })
}

// tree returns the sub-agents that have made a call, and then the agent.
func (l *serverLink) tree() []opencode.Session {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	var tree []opencode.Session
	for _, id := range l.subagents {
		tree = append(tree, opencode.Session{ID: id, Directory: l.session.Directory})
	}
	return append(tree, l.session)
}

func (l *serverLink) Busy(ctx context.Context) (busy bool, err error) {
	err = l.request(ctx, func(ctx context.Context) error {
		active, err := l.server.api.Active(ctx, l.session.Directory)
		busy = slices.ContainsFunc(l.tree(), func(s opencode.Session) bool { return slices.Contains(active, s.ID) })
		return err
	})
	return busy, err
}

func (l *serverLink) Interrupt(ctx context.Context) error {
	if l.server.major == 1 && !l.awaitSetUp(ctx) {
		return nil
	}
	return l.request(ctx, func(ctx context.Context) (err error) {
		for _, session := range slices.Backward(l.tree()) {
			err = errors.Join(err, l.server.api.Abort(ctx, session))
		}
		return err
	})
}

func (l *serverLink) Close() {
	tree := l.tree()
	l.server.mu.Lock()
	for _, session := range tree {
		if l.server.links[session.ID] == l {
			delete(l.server.links, session.ID)
		}
	}
	l.server.mu.Unlock()
	l.release()
}
