package v2

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Run implements [opencode.Runner]. Without --standalone it would start a
// background service, or use one that ignores our configuration.
func (Major) Run(s opencode.Session, env []string) (args, runEnv []string, err error) {
	// The variant is a part of the model's name.
	s.Model, s.Variant = strings.TrimSuffix(s.Model+"#"+s.Variant, "#"), ""
	args = append([]string{"run", "--standalone", "--format", "json"}, s.RunFlags()...)
	// PWD wins over the real directory.
	return args, environ.With(env, "PWD="+s.Directory), nil
}

// LacksAgent implements [opencode.Runner].
func (Major) LacksAgent(failure json.RawMessage) bool {
	return bytes.Contains(failure, []byte("Agent not found"))
}

// Relay implements [opencode.Runner].
func (Major) Relay(_ opencode.Session, p opencode.Prompt) any {
	var metadata relayed
	metadata.Ocrun.ID, metadata.Ocrun.Synthetic = p.ID, p.Synthetic
	body := promptBody(p)
	body["metadata"] = metadata
	return body
}

// Translator implements [opencode.Runner].
func (Major) Translator() func(data []byte) opencode.Event {
	return func(data []byte) opencode.Event { return translate(opencode.Glean[liveEvent](data)) }
}
