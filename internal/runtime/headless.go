package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/tmux"
)

// catalogLife bounds how long a price or a default that changed without a
// trace in the user's files is missed.
const catalogLife = 24 * time.Hour

// Headless starts `opencode run` for each turn, and keeps nothing resident. It
// is the [Mode] of [ocrun.ModeHeadless].
type Headless struct {
	Site         Site
	StartTimeout time.Duration

	readings singleflight.Group // of catalogs, by file
}

// Capabilities implements [Mode].
func (h *Headless) Capabilities(_ opencode.Version, env []string) ocrun.Capabilities {
	c := ocrun.Capabilities{
		Mode:      ocrun.ModeHeadless,
		Available: true,
		Can:       []string{"free OpenCode's memory between turns", "stream text", "steer a running turn", "ask for approval"},
		Cannot:    []string{"start a turn in milliseconds"},
	}
	if _, err := tmux.Find(env); err == nil {
		c.Can = append(c.Can, "show its turns in tmux")
	} else {
		c.Cannot = append(c.Cannot, "show its turns in tmux, which is not installed")
	}
	return c
}

// Open implements [Mode]. The first message starts the process.
func (h *Headless) Open(_ context.Context, spec Spec, turn Turn) (Link, error) {
	link := &runLink{mode: h, spec: spec, turn: turn, major: majors.Of(spec.Program.Version.Major)}
	link.alive, link.die = context.WithCancelCause(context.Background())
	return link, nil
}

// Use implements [Mode], with a server that is gone when it returns.
func (h *Headless) Use(ctx context.Context, spec Spec, work func(context.Context, opencode.API) error) error {
	pool := NewPool(h.Site, h.StartTimeout, time.Hour)
	defer pool.Close()
	return pool.Use(ctx, spec, work)
}

// Catalog implements [Mode]. Reading one takes as long as a short turn, so it is
// remembered, and on disk, since the daemon too may be gone between turns.
func (h *Headless) Catalog(ctx context.Context, spec Spec, fresh bool) (catalog opencode.Catalog, err error) {
	file := h.catalogFile(spec)
	if data, err := os.ReadFile(file); !fresh && err == nil && !expired(file) && json.Unmarshal(data, &catalog) == nil {
		return catalog, nil
	}
	for {
		// Sessions that start together share one reading, which the first one's caller can cut.
		read, err, _ := h.readings.Do(file, func() (any, error) { return h.readCatalog(ctx, spec, file) })
		if !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return read.(opencode.Catalog), err
		}
	}
}

func (h *Headless) readCatalog(ctx context.Context, spec Spec, file string) (catalog opencode.Catalog, err error) {
	err = h.Use(ctx, spec, func(ctx context.Context, api opencode.API) (err error) {
		catalog, err = api.Catalog(ctx, spec.Session.Directory)
		return err
	})
	if err != nil && ctx.Err() != nil {
		return catalog, errors.Join(err, context.Canceled)
	} else if err != nil {
		return catalog, err
	}
	// OpenCode edits its configuration when it first reads it, which changes the name.
	if err := saveCatalog(h.catalogFile(spec), catalog); err != nil {
		slog.Warn("cannot remember a catalog", "file", file, "error", err)
	}
	return catalog, nil
}

// catalogFile is named after all that a catalog depends on.
func (h *Headless) catalogFile(spec Spec) string {
	name := digest(h.Site.serverKey(spec), spec.Project.Agents, spec.Native.Agents, spec.Trust, lastPicked(h.Site.Environment(spec)))
	return filepath.Join(h.Site.Layout.State, "catalogs", name+".json")
}

func expired(file string) bool {
	info, err := os.Stat(file)
	return err != nil || time.Since(info.ModTime()) > catalogLife
}

// saveCatalog need not be atomic: half a file is not JSON, and so not remembered.
func saveCatalog(file string, catalog opencode.Catalog) error {
	dir := filepath.Dir(file)
	data, err := json.Marshal(catalog)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if old := filepath.Join(dir, entry.Name()); expired(old) {
			_ = os.Remove(old) // another daemon may have been first
		}
	}
	return errors.Join(err, os.WriteFile(file, data, 0o600))
}
