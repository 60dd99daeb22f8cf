// Package session is the supervisor. It accepts messages, gives each its turn
// under the gate and the limits, and says how that ended.
//
// A sleeping session is only rows in the store. One that has open messages also
// has a runner: a goroutine that takes them through their turns, one at a time.
package session

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/gate"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/runtime"
	"github.com/ocrun/ocrun/internal/store"
)

// ErrStopping ends the requests that outlast the daemon. A client does not
// start another daemon for it.
var ErrStopping = ocrun.ErrConflict.Errorf("the daemon was stopped; owed messages will go out when it next starts")

// Config is what a Supervisor is made of.
type Config struct {
	Layout paths.Layout
	// Env is the daemon's environment, from which the login shell starts.
	Env   []string
	Store *store.Store
	Gate  *gate.Gate
	Site  runtime.Site
	Pool  *runtime.Pool
	Modes map[ocrun.Mode]runtime.Mode
	// Bin holds the ocrun that agents run.
	Bin        string
	MaxRunning int
	// Delegate performs an agent's call of a delegation tool, and returns the reply.
	Delegate func(ctx context.Context, s *Supervisor, parent Parent, tool string, arguments map[string]any) (string, error)
}

// Supervisor runs every session of one daemon. It is safe for concurrent use.
type Supervisor struct {
	Config
	programs runtime.Programs
	logins   runtime.Logins
	login    loginShell
	meanings meanings
	queue    queue
	// locks are held by id to start a turn, accept a message or change a
	// session as a whole, and by key to accept a message that has one.
	locks locks

	life    context.Context
	end     context.CancelCauseFunc
	working sync.WaitGroup

	mu      sync.Mutex
	runners map[string]*runner // by session
	callers map[string]*caller // by open message
	agents  map[string]*turn   // by the agent's token
	readers map[string]opencode.Store
	// attachments are the TUIs, and windowEnvs the environments for those in tmux, by session.
	attachments []*attachment
	windowEnvs  map[string][]string
}

// New returns a Supervisor, which takes up whatever the last daemon left open.
func New(config Config) (*Supervisor, error) {
	s := &Supervisor{
		Config:   config,
		programs: runtime.Programs{InstallDir: config.Layout.OpenCode(), CacheDir: config.Layout.Versions()},
		queue:    queue{slots: config.MaxRunning},
		runners:  map[string]*runner{},
		callers:  map[string]*caller{},
		agents:   map[string]*turn{},
		readers:  map[string]opencode.Store{},

		windowEnvs: map[string][]string{},
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	owing, err := s.Store.Owing()
	if err != nil {
		return nil, err
	}
	for _, id := range owing {
		open, err := s.Store.OpenMessages(id)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		for _, m := range open {
			s.expectBack(m)
		}
		s.wake(id)
	}
	return s, nil
}

// Close interrupts the running turns, and returns once their Results are stored.
func (s *Supervisor) Close() (err error) {
	s.mu.Lock()
	s.end(errStopped)
	s.mu.Unlock()
	s.working.Wait()
	s.withdrawAttached()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reader := range s.readers {
		err = errors.Join(err, reader.Close())
	}
	clear(s.readers)
	return err
}

// background runs work for Close to wait for, unless that has begun. It needs s.mu.
func (s *Supervisor) background(work func()) bool {
	if s.life.Err() == nil {
		s.working.Go(work)
	}
	return s.life.Err() == nil
}

// Load counts the sessions that are in a turn, and those that wait for one.
func (s *Supervisor) Load() (running, queued int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runners {
		if r.turn != nil {
			running++
		}
	}
	return running, len(s.runners) - running
}

// reader returns the reader of the OpenCode database that holds a session.
func (s *Supervisor) reader(sess *session) (opencode.Store, error) {
	path := s.database(sess)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers[path] == nil {
		reader, err := majors.Of(sess.Major).OpenStore(path)
		if err != nil {
			return nil, err
		}
		s.readers[path] = reader
	}
	return s.readers[path], nil
}

// refuse reports an error of the caller's own making.
func refuse(err error) error {
	if _, typed := errors.AsType[*ocrun.Error](err); typed || err == nil {
		return err
	}
	if failure, ok := errors.AsType[*ocrun.TurnError](err); ok {
		return ocrun.ErrRefused.Errorf("%s", failure.Message)
	}
	return ocrun.ErrRefused.Errorf("%v", err)
}

// note logs an error that has nobody to go to.
func note(err error, doing, session string) {
	if err != nil {
		slog.Warn("cannot "+doing, "session", session, "error", err)
	}
}
