// Package v1 speaks to OpenCode 1.x, from 1.18 on.
package v1

import (
	"net/url"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

// With any plugin, the first request waits for an npm install: 70 s when offline.
const impatientNPM = "npm_config_fetch_retries=0"

// Major implements [opencode.Major].
type Major struct{}

// Govern implements [opencode.Major].
func (Major) Govern(env []string, g opencode.Governance) ([]string, error) {
	env, err := g.Environment(env, func(config map[string]any) {
		others, _ := config["plugin"].([]any)
		// The last plugin sees the arguments that the tool will get.
		config["plugin"] = append(others, (&url.URL{Scheme: "file", Path: g.Plugin}).String())
		config["snapshot"] = false // ocrun takes its own, more cheaply
	})
	return environ.With(env, "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER=1", impatientNPM), err
}

// ServeArgs implements [opencode.Major].
func (Major) ServeArgs() []string { return []string{"serve", "--hostname", "127.0.0.1", "--port", "0"} }

// Address implements [opencode.Major].
func (Major) Address(line string) (string, bool) {
	return strings.CutPrefix(strings.TrimSpace(line), "opencode server listening on ")
}

// LoginArgs implements [opencode.Major]. The login goes into the data directory's auth.json.
func (Major) LoginArgs() []string { return []string{"auth", "login"} }

// Connect implements [opencode.Major].
func (Major) Connect(server opencode.Endpoint) opencode.API { return api{server} }

// OpenStore implements [opencode.Major].
func (Major) OpenStore(path string) (opencode.Store, error) { return OpenStore(path) }
