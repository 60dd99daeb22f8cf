// Package v2 speaks to OpenCode 2.x.
package v2

import (
	"encoding/json"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Major implements [opencode.Major].
type Major struct{}

// Govern implements [opencode.Major].
func (Major) Govern(env []string, g opencode.Governance) ([]string, error) {
	env, err := g.Environment(env, func(config map[string]any) {
		others, _ := config["plugins"].([]any)
		config["plugins"] = append(others, g.Plugin)
		config["snapshots"] = false // ocrun takes its own, more cheaply
		config["warming"] = false   // its model calls pass no limit, and are in no store
	})
	return environ.With(env, "OPENCODE_DISABLE_FILEWATCHER=1"), err
}

// ServeArgs implements [opencode.Major]. With --stdio the server ends when its
// standard input does, and resumes no session by itself.
func (Major) ServeArgs() []string {
	return []string{"serve", "--stdio", "--hostname", "127.0.0.1", "--port", "0"}
}

// Address implements [opencode.Major].
func (Major) Address(line string) (string, bool) {
	var ready struct{ URL string }
	err := json.Unmarshal([]byte(line), &ready)
	return ready.URL, err == nil && ready.URL != ""
}

// Connect implements [opencode.Major].
func (Major) Connect(server opencode.Endpoint) opencode.API { return api{server} }

// OpenStore implements [opencode.Major].
func (Major) OpenStore(path string) (opencode.Store, error) { return OpenStore(path) }
