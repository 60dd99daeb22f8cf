package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/tmux"
)

// Terminal is the [Mode] of [ocrun.ModeTerminal]. Its turns run as the Pool's
// do, and each of its sessions starts with a TUI.
type Terminal struct{ *Pool }

// Attended reports whether a mode's sessions start with a TUI, and so need no prompt.
func Attended(mode Mode) bool {
	_, ok := mode.(Terminal)
	return ok
}

// Capabilities implements [Mode].
func (t Terminal) Capabilities(version opencode.Version, env []string) ocrun.Capabilities {
	c := t.Pool.Capabilities(version, env)
	c.Mode = ocrun.ModeTerminal
	c.Can = append(c.Can, "govern the turns that are typed in OpenCode's TUI", "ask in the TUI's own dialogs")
	c.Cannot = append(c.Cannot, "run ! commands, undo, fork or /compact from the TUI", "approve a kind of call for good from the TUI")
	if _, err := tmux.Find(env); err != nil {
		c.Cannot = append(c.Cannot, "start without a terminal, since tmux is not on PATH")
	} else {
		c.Can = append(c.Can, "open the TUI in a tmux window")
	}
	return c
}

// A Seat holds one server, with its directory loaded, for as long as a TUI lives.
// A TUI sees only what its own server does, so the session's turns go there.
type Seat struct {
	link    *serverLink
	program Program
}

// Seat returns a hold on the server in which a spec's conversation is in a turn,
// or else on the spec's own.
func (p *Pool) Seat(ctx context.Context, spec Spec) (*Seat, error) {
	if running := p.running(spec.Session.ID); running != nil {
		spec.server = running
	}
	link, err := p.hold(ctx, spec)
	if err != nil {
		return nil, err
	}
	link.release = sync.OnceFunc(link.release)
	return &Seat{link: link, program: spec.Program}, nil
}

// running returns the server in which a conversation is in a turn, if one of the Pool's is.
func (p *Pool) running(conversation string) *server {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		if m.server != nil && m.server.alive.Err() == nil && m.server.Handler(conversation, conversation) != nil {
			return m.server
		}
	}
	return nil
}

// Runs reports whether a conversation is in a turn in one of the Pool's servers.
func (p *Pool) Runs(conversation string) bool { return p.running(conversation) != nil }

// keyOf returns the key of a server that lives. It needs p.mu.
func (p *Pool) keyOf(s *server) (key string, ok bool) {
	for key, m := range p.members {
		if s != nil && m.server == s && s.alive.Err() == nil {
			return key, true
		}
	}
	return "", false
}

// Claim makes a spec run on the Seat's server while that lives, and returns the
// Mode for it.
func (s *Seat) Claim(spec *Spec) (Mode, error) {
	if s.link.server.trusted != (spec.Trust != "") {
		return nil, errors.New("the repository's trust has changed since the TUI was attached: leave the TUI, and attach again")
	}
	spec.server = s.link.server
	return s.link.pool, nil
}

// Alive ends, with the reason as its cause, when the server dies.
func (s *Seat) Alive() context.Context { return s.link.Alive() }

// Create starts a conversation.
func (s *Seat) Create(ctx context.Context, session opencode.Session) (id string, err error) {
	err = s.link.request(ctx, func(ctx context.Context) (err error) {
		id, err = s.link.server.api.Create(ctx, session)
		return err
	})
	return id, err
}

// Close lets go of the server. It may be called twice.
func (s *Seat) Close() { s.link.release() }

// A Screen is where a TUI connects.
type Screen struct {
	*opencode.Front
	// Launch starts the TUI. Its password is the Screen's alone.
	Launch ocrun.Launch
	// Close returns once no request is being served.
	Close func()
}

// Serve opens a Screen for a TUI that runs in env and answers to desk. Its working
// directory is dir, which no agent may reach: a TUI runs the plugins that it finds
// there, and 2.x has no flag against that, nor 1.x against rewriting the settings
// there, through any symlink. The Front supplies the session's own.
func (s *Seat) Serve(ctx context.Context, desk opencode.Desk, dir string, env []string) (*Screen, error) {
	// The search for plugins goes upwards as far as the first repository.
	if err := os.MkdirAll(filepath.Join(dir, ".git"), 0o700); err != nil {
		return nil, err
	}
	// The TUI would otherwise list no agent that can run.
	if _, err := s.link.prove(ctx); err != nil {
		return nil, err
	}
	tui, password := majors.Of(s.program.Version.Major).TUI(), rand.Text()
	front, err := opencode.NewFront(tui, s.link.server.endpoint, desk, password)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	requests, cancel := context.WithCancel(context.WithoutCancel(ctx))
	server := &http.Server{Handler: front, BaseContext: func(net.Listener) context.Context { return requests }, ReadHeaderTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with Close

	env = opencode.WithPassword(environ.With(env, s.program.Env...), password)
	env = environ.With(opencode.WithoutProject(env), "PWD="+dir, "OPENCODE_DISABLE_AUTOUPDATE=1")
	args := tui.Args("http://"+listener.Addr().String(), opencode.Session{ID: desk.Session().ID})
	return &Screen{
		Front:  front,
		Launch: ocrun.Launch{Args: s.program.Command(args...), Env: env, Dir: dir},
		Close: func() {
			cancel()
			ctx, stop := context.WithTimeout(context.Background(), time.Second)
			defer stop()
			_ = server.Shutdown(ctx) // Close deals with a TUI that does not read
			_ = server.Close()
			serving.Wait()
		},
	}, nil
}
