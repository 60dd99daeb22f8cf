package session

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// An attached caller has this long to start watching, or to come back after a
// crash of the daemon.
const watchGrace = 15 * time.Second

// caller is whoever sent an open message. None of it is stored. Its fields are
// guarded by the Supervisor's mu.
type caller struct {
	session string
	env     []string
	// absent is set for an attached caller. It fires if nobody comes to watch.
	absent   *time.Timer
	watchers int
	// returned is set for one who was attached to the last daemon, and is closed
	// once they watch again.
	returned chan struct{}
}

// expect notes the caller of an open message.
func (s *Supervisor) expect(m store.Message, env []string) {
	c := &caller{session: m.Session, env: env}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.callers[m.ID] = c
	if m.Attached {
		c.absent = time.AfterFunc(watchGrace, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.abandon(m.ID)
		})
	}
}

// expectBack is expect for a message that the last daemon left open.
func (s *Supervisor) expectBack(m store.Message) {
	if s.expect(m, nil); m.Attached {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.callers[m.ID].returned = make(chan struct{})
	}
}

// awaitCaller holds a message back while its caller may have died with the last
// daemon. If they have, ctx ends.
func (s *Supervisor) awaitCaller(ctx context.Context, message string) error {
	var returned chan struct{}
	s.mu.Lock()
	if c := s.callers[message]; c != nil {
		returned = c.returned
	}
	s.mu.Unlock()
	if returned != nil {
		select {
		case <-returned:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// attend counts a watcher of a message until leave. When an attached message
// loses its last watcher, its turn is interrupted.
func (s *Supervisor) attend(message string) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.callers[message]
	if c == nil || c.absent == nil {
		return func() {}
	}
	if c.returned != nil {
		close(c.returned)
		c.returned = nil
	}
	c.watchers++
	c.absent.Stop()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.watchers--
		s.abandon(message)
	}
}

// abandon needs s.mu.
func (s *Supervisor) abandon(message string) {
	if c := s.callers[message]; c != nil && c.watchers == 0 {
		s.background(func() {
			note(s.InterruptMessage(s.life, c.session, message), "interrupt for a caller who left", c.session)
		})
	}
}

// dismiss forgets the caller of a message that has been settled.
func (s *Supervisor) dismiss(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.callers[message]; c != nil && c.absent != nil {
		c.absent.Stop()
	}
	delete(s.callers, message)
}

// withdrawAttached takes back the messages whose callers a stopping daemon leaves waiting.
func (s *Supervisor) withdrawAttached() {
	attached := map[string]string{}
	s.mu.Lock()
	for message, c := range s.callers {
		if c.absent != nil {
			attached[message] = c.session
		}
	}
	s.mu.Unlock()
	for message, session := range attached {
		note(s.InterruptMessage(s.life, session, message), "withdraw a message", session)
		s.dismiss(message)
	}
}

// envOf returns the environment for a message's turn.
func (s *Supervisor) envOf(ctx context.Context, message string) ([]string, error) {
	var env []string
	s.mu.Lock()
	if c := s.callers[message]; c != nil {
		env = c.env
	}
	s.mu.Unlock()
	return s.Environment(ctx, env)
}

// loginShell remembers the login shell's environment for a short while.
type loginShell struct {
	mu   sync.Mutex
	env  []string
	read time.Time
}

// Environment returns a caller's environment or, where there is no caller, that
// of the user's login shell.
func (s *Supervisor) Environment(ctx context.Context, env []string) ([]string, error) {
	if len(env) > 0 {
		return env, nil
	}
	s.login.mu.Lock()
	defer s.login.mu.Unlock()
	if time.Since(s.login.read) > time.Minute {
		env, err := environ.Login(ctx, s.loginBase())
		if err != nil {
			return nil, refuse(err)
		}
		s.login.env, s.login.read = env, time.Now()
	}
	return s.login.env, nil
}

// loginBase leaves out the choices of whichever call happened to start the daemon.
func (s *Supervisor) loginBase() []string {
	return environ.Without(sandbox.HostEnv(s.Env), func(name string) bool {
		return strings.HasPrefix(name, "OCRUN_") && name != "OCRUN_CONFIG" && name != "OCRUN_OPENCODE"
	})
}
