package opencode

import (
	"encoding/json"
	"fmt"

	"github.com/ocrun/ocrun/internal/environ"
)

// Configure returns env with a change to the configuration that rides in it,
// which starts as the user's own.
func Configure(env []string, edit func(config map[string]any)) ([]string, error) {
	config := map[string]any{}
	if own := environ.Get(env, "OPENCODE_CONFIG_CONTENT"); own != "" {
		if err := json.Unmarshal([]byte(own), &config); err != nil || config == nil {
			return nil, fmt.Errorf("OPENCODE_CONFIG_CONTENT is not a JSON object (%v): correct it, or unset it", err)
		}
	}
	edit(config)
	content, err := json.Marshal(config)
	return environ.With(env, "OPENCODE_CONFIG_CONTENT="+string(content)), err
}

// Environment returns env with what both majors need to be governed, and with
// edit's change to the configuration.
func (g Governance) Environment(env []string, edit func(config map[string]any)) ([]string, error) {
	env, err := Configure(env, func(config map[string]any) {
		config["shell"] = g.Shell
		edit(config)
	})
	if err != nil {
		return nil, err
	}
	env = environ.Without(env, func(name string) bool { return name == "OPENCODE_PURE" })
	env = environ.With(WithPassword(wary(env), g.Password),
		"OPENCODE_DB="+g.Database,
		"OPENCODE_DISABLE_AUTOUPDATE=1",
		"OPENCODE_DISABLE_FFF=1", // the file finder indexes each directory for the TUI's sake
	)
	if !g.Trusted {
		env = WithoutProject(env)
	}
	return env, nil
}

// WithoutProject returns env with a project's configuration off. 2.x has a second
// name for that, which wins.
func WithoutProject(env []string) []string {
	return environ.With(env, "OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_CONFIG_PROJECT_DISABLE=1")
}

// wary returns env for the git and hg that OpenCode runs in a workspace, unconfined.
// git would fetch a missing commit from a remote of the agent's choosing, and hg
// would run the hooks in .hg/hgrc.
func wary(env []string) []string { return environ.With(env, "GIT_NO_LAZY_FETCH=1", "HGRCSKIPREPO=1") }
