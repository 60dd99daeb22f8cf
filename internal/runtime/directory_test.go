package runtime

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ocrun/ocrun/internal/opencode"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestAnEditedAgentNeedsANewServer(t *testing.T) {
	config := t.TempDir()
	spec := Spec{Env: []string{"XDG_CONFIG_HOME=" + config}}
	for file, counts := range map[string]bool{"agent/poet.md": true, "agents/team/poet.md": true, "agents/.git/index": false} {
		write(t, filepath.Join(config, "opencode", file), "Rhyme.")
		before := Site{}.serverKey(spec)
		write(t, filepath.Join(config, "opencode", file), "Never rhyme.")
		if changed := (Site{}).serverKey(spec) != before; changed != counts {
			t.Errorf("an edit of %s changes the key: %t, want %t", file, changed, counts)
		}
	}
}

type countedCatalogs struct {
	opencode.API
	readings int
}

func (c *countedCatalogs) Catalog(context.Context, string) (opencode.Catalog, error) {
	c.readings++
	return opencode.Catalog{}, nil
}

func TestACatalogIsSharedUntilAModelIsPicked(t *testing.T) {
	state, api := t.TempDir(), &countedCatalogs{}
	s := &server{
		api: api, endpoint: opencode.Endpoint{Env: []string{"XDG_STATE_HOME=" + state}},
		directories: map[string]*directory{}, catalogs: map[string]opencode.Catalog{},
	}
	readIn := func(dir string, want int) {
		t.Helper()
		if _, err := s.catalog(t.Context(), Spec{Session: opencode.Session{Directory: dir}}, false); err != nil || api.readings != want {
			t.Errorf("after %s the catalog has been read %d times (%v), want %d", dir, api.readings, err, want)
		}
	}
	readIn("/a", 1)
	readIn("/b", 1)
	write(t, filepath.Join(state, "opencode", "model.json"), "{}")
	readIn("/c", 2)
}
