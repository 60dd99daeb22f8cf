package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
)

// server is one `opencode serve`.
type server struct {
	*process
	endpoint opencode.Endpoint
	api      opencode.API
	profile  plugin.Setup
	major    int
	// trusted says whether it reads the configuration of projects.
	trusted bool
	started time.Time
	// listening is closed when the goroutine that reads the events has ended.
	listening chan struct{}

	mu          sync.Mutex
	links       map[string]*serverLink // by native id, sub-agents' too
	directories map[string]*directory
	catalogs    map[string]opencode.Catalog
}

// startServer returns once the server is ready and its events are flowing.
func startServer(ctx context.Context, site Site, spec Spec) (*server, error) {
	s := &server{
		profile:     spec.Profile,
		major:       spec.Program.Version.Major,
		trusted:     spec.Trust != "",
		started:     time.Now(),
		listening:   make(chan struct{}),
		links:       map[string]*serverLink{},
		directories: map[string]*directory{},
		catalogs:    map[string]opencode.Catalog{},
	}
	major, password := majors.Of(spec.Program.Version.Major), rand.Text()
	env, release, err := site.govern(spec, s, password)
	if err != nil {
		return nil, err
	}
	// 1.x never answers a request that comes before it has printed its address.
	var address <-chan string
	if s.process, address, err = startServing(spec.Program, env); err != nil {
		release()
		return nil, err
	}
	connected := make(chan struct{})
	go func() {
		defer close(s.listening)
		defer release()
		select {
		case url := <-address:
			// Both majors drop a connection that has been idle for five seconds.
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 3 * time.Second, DisableCompression: true}}
			defer client.CloseIdleConnections()
			s.endpoint = opencode.Endpoint{URL: url, Password: password, Env: env, Client: client}
			s.api = major.Connect(s.endpoint)
			s.listen(sync.OnceFunc(func() { close(connected) }))
		case <-s.alive.Done():
		}
	}()
	select {
	case <-connected:
		return s, nil
	case <-s.alive.Done():
		return nil, context.Cause(s.alive)
	case <-ctx.Done():
		s.stop()
		return nil, context.Cause(ctx)
	}
}

func (s *server) stop() {
	s.process.stop()
	<-s.listening
}

// explain replaces the error of a request with its real cause: the end of ctx,
// or the death of the server, which a connection notices first.
func (s *server) explain(ctx context.Context, err error) error {
	if _, cut := errors.AsType[*url.Error](err); !cut && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.alive.Done():
		return context.Cause(s.alive)
	case <-time.After(2 * time.Second):
		return err
	}
}

// listen hands each event to its turn for as long as the server lives.
func (s *server) listen(connected func()) {
	for {
		err := s.api.Events(s.alive, func(event opencode.Event) {
			if event.Kind == opencode.Connected {
				connected()
			}
			for _, link := range s.audience(event) {
				link.heedSpoilage(event)
				link.turn.Observe(event)
			}
		})
		select {
		case <-s.alive.Done():
			return
		case <-time.After(50 * time.Millisecond):
			slog.Debug("reconnecting to opencode's events", "pid", s.pid, "after", err)
		}
	}
}

func (s *server) audience(event opencode.Event) (links []*serverLink) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if link := s.links[event.Session]; link != nil {
		return []*serverLink{link}
	}
	if event.Kind == opencode.Connected {
		for id, link := range s.links {
			if id == link.session.ID {
				links = append(links, link)
			}
		}
	}
	return links
}

// Handler implements [plugin.Host]. It is also how a turn learns of a sub-agent.
func (s *server) Handler(session, root string) plugin.Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	link := s.links[session]
	if link == nil {
		if link = s.links[root]; link == nil {
			return nil
		}
		s.links[session], link.subagents = link, append(link.subagents, session)
	}
	link.dir.started = link.dir.generation
	return link.turn
}

// Setup implements [plugin.Host].
func (s *server) Setup(path string) (plugin.Setup, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.directories[path]
	if dir == nil {
		// OpenCode has loaded it by itself, as when a fork moves there.
		s.directories[path] = &directory{stray: true}
	}
	if dir == nil || dir.stray {
		return plugin.Setup{}, errors.New("ocrun runs no session in " + path)
	}
	dir.generation++
	return dir.setup, nil
}

// Unloaded implements [plugin.Host].
func (s *server) Unloaded(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if dir := s.directories[path]; dir != nil {
		dir.generation++
	}
}
