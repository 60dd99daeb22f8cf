package runtime

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
)

const (
	// A loaded directory costs a server 10 to 50 MB.
	maxIdleDirectories = 8
	maxCatalogs        = 64
)

// directory is a server's instance for one directory.
type directory struct {
	// loading is held while the instance is replaced or its catalog is read.
	loading sync.Mutex
	version string // of what it was loaded with; empty if it is not loaded

	// These are guarded by the server's mu.
	setup plugin.Setup
	// stray marks an instance that has no plugin, as it was loaded before its setup was known.
	stray bool
	// generation counts the plugin's starts and ends here, and proved is the last
	// one in which OpenCode showed that it has the plugin.
	generation, proved int
	// started is the last generation in which a turn got as far as a model call.
	started int
	users   int
	used    time.Time
}

// enter makes a spec's directory ready. If the project's agents, skills or
// trusted configuration have changed, and no turn runs there, it is loaded afresh.
func (s *server) enter(ctx context.Context, spec Spec) (dir *directory, leave func(), err error) {
	path := spec.Session.Directory
	s.mu.Lock()
	if dir = s.directories[path]; dir == nil {
		dir = &directory{}
		s.directories[path] = dir
	}
	dir.users++
	alone := dir.users == 1
	s.mu.Unlock()
	leave = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		dir.users, dir.used = dir.users-1, time.Now()
	}

	dir.loading.Lock()
	defer dir.loading.Unlock()
	version := spec.directoryVersion()
	s.mu.Lock()
	stray := dir.stray
	s.mu.Unlock()
	if stray || dir.version != "" && dir.version != version && alone {
		if err := s.unload(ctx, path, dir); err != nil {
			leave()
			return nil, nil, err
		}
	}
	if dir.version == "" {
		dir.version = version
		s.mu.Lock()
		dir.stray, dir.setup = false, spec.Project.With(s.profile)
		s.mu.Unlock()
	}
	return dir, leave, nil
}

func (spec Spec) directoryVersion() string { return digest(spec.Project, spec.Native, spec.Trust) }

// unload needs dir.loading.
func (s *server) unload(ctx context.Context, path string, dir *directory) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := s.api.Unload(ctx, path); err != nil {
		return err
	}
	dir.version = ""
	s.Unloaded(path) // whether or not the plugin has said so yet
	return nil
}

// catalog is remembered by what it depends on. Without trust that is not the
// directory, so a session in a new worktree is accepted before that is loaded.
func (s *server) catalog(ctx context.Context, spec Spec, fresh bool) (opencode.Catalog, error) {
	key := digest(spec.Project.Agents)
	if spec.Trust != "" {
		key = spec.Session.Directory + spec.directoryVersion()
	}
	key += lastPicked(s.endpoint.Env)
	if catalog, ok := s.remembered(key); ok && !fresh {
		return catalog, nil
	}
	dir, leave, err := s.enter(ctx, spec)
	if err != nil {
		return opencode.Catalog{}, err
	}
	defer leave()
	dir.loading.Lock()
	defer dir.loading.Unlock()
	if catalog, ok := s.remembered(key); ok && !fresh {
		return catalog, nil
	}
	catalog, err := s.api.Catalog(ctx, spec.Session.Directory)
	// A turn that runs there may keep the directory at an older version.
	if err == nil && dir.version == spec.directoryVersion() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.catalogs) == maxCatalogs {
			clear(s.catalogs)
		}
		s.catalogs[key] = catalog
	}
	return catalog, err
}

func (s *server) remembered(key string) (opencode.Catalog, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	catalog, ok := s.catalogs[key]
	return catalog, ok
}

// evict unloads a directory unless a turn runs there, which ends its MCP servers.
func (s *server) evict(path string) {
	s.mu.Lock()
	dir := s.directories[path]
	s.mu.Unlock()
	if dir == nil {
		return
	}
	dir.loading.Lock()
	defer dir.loading.Unlock()
	unused := func() bool { return dir.users == 0 && s.directories[path] == dir }
	s.mu.Lock()
	idle := unused()
	s.mu.Unlock()
	if !idle {
		return
	}
	if err := s.unload(s.alive, path, dir); err != nil && s.alive.Err() == nil {
		slog.Warn("cannot unload a directory", "directory", path, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if unused() {
		delete(s.directories, path)
	}
}

// surplus returns the idle directories beyond the most recently used.
func (s *server) surplus() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var idle []string
	for path, dir := range s.directories {
		if dir.users == 0 {
			idle = append(idle, path)
		}
	}
	slices.SortFunc(idle, func(a, b string) int { return s.directories[b].used.Compare(s.directories[a].used) })
	return idle[min(len(idle), maxIdleDirectories):]
}
