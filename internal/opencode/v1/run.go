package v1

import (
	"encoding/json"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Run implements [opencode.Runner].
func (Major) Run(s opencode.Session, env []string) (args, runEnv []string, err error) {
	args = append([]string{"run", "--format", "json"}, s.RunFlags()...)
	// For an agent that does not exist, it warns and runs the default one.
	env, err = opencode.Configure(env, func(config object) { config["default_agent"] = s.Agent })
	// PWD wins over the real directory.
	return args, environ.With(env, "PWD="+s.Directory), err
}

// LacksAgent implements [opencode.Runner]. 1.x gives no detail.
func (Major) LacksAgent(failure json.RawMessage) bool { return failureName(failure) == "UnknownError" }

// Relay implements [opencode.Runner].
func (Major) Relay(s opencode.Session, p opencode.Prompt) any { return promptBody(s, p) }

// Translator implements [opencode.Runner].
func (Major) Translator() func(data []byte) opencode.Event {
	openText := map[string]string{}
	return func(data []byte) opencode.Event { return translate(opencode.Glean[liveEvent](data), openText) }
}
