package runtime

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

// A Program is an OpenCode that has been found and probed.
type Program struct {
	opencode.Launcher
	Version opencode.Version
	// Stamp changes when the file is replaced.
	Stamp string
	// Installed marks the one that `ocrun install` fetched, which is not on PATH.
	Installed bool
}

// Programs finds OpenCode, and remembers the version of each file.
type Programs struct {
	// InstallDir is where `ocrun install` puts it.
	InstallDir string
	// CacheDir keeps versions for the next daemon: a probe takes 1.x half a second.
	CacheDir string

	probes   singleflight.Group
	versions sync.Map // by stamp
}

// Find returns the program that a launcher names. An empty launcher means
// OCRUN_OPENCODE, or else the opencode on env's PATH.
func (p *Programs) Find(ctx context.Context, launcher opencode.Launcher, env []string) (Program, error) {
	if len(launcher.Program) == 0 {
		launcher.Program = []string{environ.Get(env, "OCRUN_OPENCODE")}
	}
	env = environ.With(env, launcher.Env...)
	path, err := opencode.Find(launcher.Program[0], env, p.InstallDir)
	if err != nil {
		return Program{}, err
	}
	launcher.Program = append([]string{path}, launcher.Program[1:]...)
	stamp := fmt.Sprint(launcher.Program, launcher.Env, fileStamp(path))
	version, ok := p.versions.Load(stamp)
	if !ok {
		version, err, _ = p.probes.Do(stamp, func() (any, error) {
			// Others may wait for this probe, which has a deadline of its own.
			return p.probe(context.WithoutCancel(ctx), launcher.Program, env, stamp)
		})
		if err != nil {
			return Program{Launcher: launcher}, err
		}
		p.versions.Store(stamp, version)
	}
	return Program{Launcher: launcher, Version: version.(opencode.Version), Stamp: stamp, Installed: path == opencode.InstalledPath(p.InstallDir)}, nil
}

func (p *Programs) probe(ctx context.Context, program, env []string, stamp string) (opencode.Version, error) {
	// A small file is a wrapper, behind which OpenCode can change unseen.
	const smallestOpenCode = 50 << 20
	if info, err := os.Stat(program[0]); err != nil || info.Size() < smallestOpenCode || len(program) > 1 {
		return opencode.Probe(ctx, program, env)
	}
	cache := filepath.Join(p.CacheDir, digest(stamp))
	remembered, _ := os.ReadFile(cache)
	version, err := opencode.ParseVersion(string(remembered))
	if err == nil {
		return version, nil
	}
	if version, err = opencode.Probe(ctx, program, env); err == nil && os.MkdirAll(p.CacheDir, 0o700) == nil {
		_ = os.WriteFile(cache, []byte(version.String()), 0o600) // or the next daemon probes again
	}
	return version, err
}

func fileStamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
