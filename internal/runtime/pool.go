package runtime

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
)

const (
	// Each warm server holds 300 to 600 MB.
	maxIdleServers = 3
	// A server does not give memory back, so one that has grown past this, and
	// an allowance for each of its turns, is replaced.
	grownBytes, bytesPerTurn = 1 << 30, 50 << 20
)

// Pool keeps servers warm, one for all the sessions that can share it. It is
// the [Mode] of [ocrun.ModeServer].
type Pool struct {
	site                   Site
	startTimeout, idleExit time.Duration
	ctx                    context.Context
	cancel                 context.CancelCauseFunc
	work                   sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member // by server key
}

type member struct {
	ready  chan struct{} // closed once server or err is set
	server *server
	err    error
	info   ocrun.Server
	// retire ends the member's goroutine, which stops the server.
	retire context.CancelFunc

	// These are guarded by the Pool's mu.
	key string
	// replaced marks one that takes no new session, and ends with its last turn.
	replaced bool
	users    int
	used     time.Time
	idle     *time.Timer
	// tidy fires when the server's surplus directories are to be unloaded.
	tidy *time.Timer
}

// NewPool returns a Pool whose servers must start within startTimeout, and end
// after being unused for idleExit.
func NewPool(site Site, startTimeout, idleExit time.Duration) *Pool {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Pool{
		site: site, startTimeout: startTimeout, idleExit: idleExit, ctx: ctx, cancel: cancel,
		members: map[string]*member{},
	}
}

// Close returns once every server is gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel(errors.New("the daemon is stopping"))
	p.mu.Unlock()
	p.work.Wait()
}

// Servers describes the servers that are up.
func (p *Pool) Servers() []ocrun.Server {
	servers := []ocrun.Server{}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		if m.server != nil {
			info := m.info
			info.Turns = m.users
			servers = append(servers, info)
		}
	}
	slices.SortFunc(servers, func(a, b ocrun.Server) int { return a.Started.Compare(b.Started) })
	return servers
}

// Evict frees what the servers hold for a directory, unless a turn runs there.
func (p *Pool) Evict(directory string) {
	var servers []*server
	p.mu.Lock()
	for _, m := range p.members {
		if m.server != nil {
			servers = append(servers, m.server)
		}
	}
	p.mu.Unlock()
	for _, s := range servers {
		s.evict(directory)
	}
}

// Retire returns once an account's servers are gone.
func (p *Pool) Retire(account string) {
	var servers []*server
	p.mu.Lock()
	for _, m := range p.members {
		if m.server != nil && m.info.Account == account {
			servers = append(servers, m.server)
			p.dismiss(m)
		}
	}
	p.mu.Unlock()
	for _, s := range servers {
		<-s.alive.Done()
	}
}

// acquire returns a spec's server, which stays up until it is released.
func (p *Pool) acquire(ctx context.Context, spec Spec) (s *server, release func(), err error) {
	key := p.site.serverKey(spec)
	p.mu.Lock()
	if err := context.Cause(p.ctx); err != nil {
		p.mu.Unlock()
		return nil, nil, err
	}
	if held, ok := p.keyOf(spec.server); ok {
		key = held
	}
	m := p.members[key]
	if m == nil || m.server != nil && m.server.alive.Err() != nil {
		m = p.admit(key, spec)
	}
	m.users++
	p.mu.Unlock()
	release = sync.OnceFunc(func() { p.release(m) })

	select {
	case <-m.ready:
		err = m.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return m.server, release, nil
}

// admit needs p.mu.
func (p *Pool) admit(key string, spec Spec) *member {
	life, retire := context.WithCancel(p.ctx)
	m := &member{ready: make(chan struct{}), retire: retire, key: key, tidy: time.NewTimer(time.Hour)}
	m.idle = time.AfterFunc(p.idleExit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if m.users == 0 {
			p.dismiss(m)
		}
	})
	p.members[key] = m
	p.work.Go(func() {
		s, err := p.start(life, spec)
		p.mu.Lock()
		if m.server, m.err = s, err; err == nil {
			m.info = ocrun.Server{PID: s.pid, Version: spec.Program.Version.String(), Account: spec.Account, Started: s.started}
		} else {
			p.dismiss(m)
		}
		p.mu.Unlock()
		close(m.ready)
		if err == nil {
			p.tend(life, m)
		}
	})
	return m
}

func (p *Pool) start(ctx context.Context, spec Spec) (*server, error) {
	unlock, err := p.site.lockDatabase(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, p.startTimeout,
		fmt.Errorf("opencode did not start within %s: run `ocrun doctor`, or raise daemon.start_timeout", p.startTimeout))
	defer cancel()
	return startServer(ctx, p.site, spec)
}

// tend returns once a member's server is gone.
func (p *Pool) tend(life context.Context, m *member) {
	slog.Info("started opencode", "pid", m.info.PID, "version", m.info.Version)
	for weigh := time.Tick(30 * time.Second); life.Err() == nil && m.server.alive.Err() == nil; {
		select {
		case <-life.Done():
		case <-m.server.alive.Done():
			slog.Warn("opencode died", "pid", m.info.PID, "cause", context.Cause(m.server.alive))
		case <-m.tidy.C:
			for _, path := range m.server.surplus() {
				p.work.Go(func() { m.server.evict(path) })
			}
		case <-weigh:
			p.replaceIfGrown(m, residentBytes(m.info.PID))
		}
	}
	p.mu.Lock()
	p.dismiss(m)
	p.mu.Unlock()
	m.server.stop()
}

func (p *Pool) replaceIfGrown(m *member, resident int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if resident > grownBytes+m.users*bytesPerTurn {
		p.replace(m, fmt.Sprintf("has grown to %d MB", resident>>20))
	}
}

// replace needs p.mu.
func (p *Pool) replace(m *member, because string) {
	if m.replaced || p.members[m.key] != m {
		return
	}
	slog.Info("replacing opencode, which "+because, "pid", m.info.PID)
	delete(p.members, m.key)
	m.replaced, m.key = true, fmt.Sprint("replaced ", m.info.PID)
	if p.members[m.key] = m; m.users == 0 {
		p.dismiss(m)
	}
}

// dismiss needs p.mu.
func (p *Pool) dismiss(m *member) {
	if p.members[m.key] == m {
		delete(p.members, m.key)
	}
	m.idle.Stop()
	m.retire()
}

// tidyDelay lets a burst of turns pass first, as unloading a directory holds up
// a server for a tenth of a second.
func tidyDelay(surplus int) time.Duration {
	if surplus > maxIdleDirectories {
		return 0
	}
	return time.Second
}

func (p *Pool) release(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.users, m.used = m.users-1, time.Now()
	if m.replaced && m.users == 0 {
		p.dismiss(m)
	}
	if p.members[m.key] != m || p.ctx.Err() != nil {
		return
	}
	if m.server != nil {
		m.tidy.Reset(tidyDelay(len(m.server.surplus())))
	}
	if m.users > 0 {
		return
	}
	m.idle.Reset(p.idleExit)
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(p.members)), func(key string) bool { return p.members[key].users > 0 })
	slices.SortFunc(idle, func(a, b string) int { return p.members[b].used.Compare(p.members[a].used) })
	for _, key := range idle[min(len(idle), maxIdleServers):] {
		p.dismiss(p.members[key])
	}
}
