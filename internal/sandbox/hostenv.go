package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
)

// searchPaths are the variables that list where to find code.
var searchPaths = []string{"PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH"}

// SystemPath stands in for an empty PATH, which would mean the working directory.
const SystemPath = "/usr/local/bin:/usr/bin:/bin"

// Expose records that an agent is about to be let into dir, and so into the
// repository around it, for [HostEnv]. Call it before anything runs for that
// agent. The record outlasts the session, as what the agent plants does.
func Expose(layout paths.Layout, dir string) error {
	dir, home := Resolve(dir), Resolve(layout.Home)
	for _, exposed := range []string{dir, workTreeAround(dir, home)} {
		mark := filepath.Join(layout.Exposed(), markOf(exposed))
		if within(home, exposed) || exists(mark) {
			continue
		}
		if err := errors.Join(os.MkdirAll(layout.Exposed(), 0o700), os.WriteFile(mark, []byte(exposed+"\n"), 0o600)); err != nil {
			return fmt.Errorf("recording that an agent works in %s: %w", dir, err)
		}
	}
	return nil
}

func markOf(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return hex.EncodeToString(sum[:16])
}

// HostEnv returns env for a program that runs unconfined. Its PATH, and the
// like for libraries, lack the entries in which any agent could have planted
// code: relative ones, and those that lead through a build cache, a worktree
// or a project given to [Expose], such as an activated .venv/bin.
//
// Whoever starts such a program calls it then, and looks the program up in the
// result: an environment that was kept may name a project exposed since.
func HostEnv(env []string) []string {
	reach := agentsReach(env)
	for _, name := range searchPaths {
		value := environ.Get(env, name)
		safe := strings.Join(slices.DeleteFunc(filepath.SplitList(value), reach.covers), ":")
		switch {
		case safe == "" && name == "PATH":
			env = environ.With(env, "PATH="+SystemPath)
		case safe != value:
			env = environ.With(env, name+"="+safe)
		}
	}
	return env
}

// A reach is all that agents have been able to write, with default settings.
type reach struct {
	resolver
	records []string        // the directories in which Expose leaves its marks
	known   map[string]bool // whether a directory lies in reach
}

func agentsReach(env []string) reach {
	r := reach{resolver: resolver{}, known: map[string]bool{"/": false, "/dev/shm": true}}
	// A caller's environment need not say where this process keeps its state.
	for _, env := range [][]string{env, os.Environ()} {
		layout, err := paths.From(env)
		if err != nil || slices.Contains(r.records, layout.Exposed()) {
			continue
		}
		r.records = append(r.records, layout.Exposed())
		home := r.resolve(layout.Home)
		for _, dir := range append(places{home: home, env: env}.possibleCaches(), layout.AgentPlaces()...) {
			if dir = r.resolve(dir); !within(home, dir) {
				r.known[dir] = true
			}
		}
	}
	return r
}

func (r reach) covers(entry string) bool {
	if !filepath.IsAbs(entry) {
		return true
	}
	dir, links := r.links(entry)
	return slices.ContainsFunc(append(links, dir), r.holds)
}

func (r reach) holds(path string) bool {
	held, ok := r.known[path]
	if !ok {
		held = r.holds(filepath.Dir(path)) || slices.ContainsFunc(r.records, func(record string) bool { return exists(record + "/" + markOf(path)) })
		r.known[path] = held
	}
	return held
}
