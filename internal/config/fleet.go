package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ocrun/ocrun"
)

// Fleet is the [fleet] table: what a node lets the fleet's jobs do.
type Fleet struct {
	// Profile is the one under which jobs run, in place of default_profile.
	Profile string `toml:"profile"`
	// Remotes are globs of the repositories that a job may name. Without any,
	// it may name every network address, and no path of this machine.
	Remotes []string `toml:"remotes"`
	// FetchTimeout bounds the fetch of a job's repository and its submodules. Zero means 30 minutes.
	FetchTimeout ocrun.Duration `toml:"fetch_timeout"`
}

func (f Fleet) validate() error {
	for _, pattern := range f.Remotes {
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%q in fleet.remotes is not a pattern: close its [ or {", pattern)
		}
	}
	return nil
}

// CheckRemote fails unless a job may name this repository.
func (f Fleet) CheckRemote(remote string) error {
	climbs := strings.Contains(remote, "%") || slices.Contains(strings.FieldsFunc(remote, func(r rune) bool { return r == '/' || r == ':' }), "..")
	allowed := !filepath.IsAbs(remote) && !strings.HasPrefix(strings.ToLower(remote), "file:")
	if len(f.Remotes) > 0 {
		allowed = slices.ContainsFunc(f.Remotes, func(pattern string) bool {
			return pattern == remote || !climbs && doublestar.MatchUnvalidated(pattern, remote)
		})
	}
	if !allowed {
		return fmt.Errorf("it does not take jobs for the remote %q: its owner can add that to `remotes` under [fleet] in its settings", remote)
	}
	return nil
}
