package hooks

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/policy"
)

// A matcher is a list of exact names, or a regular expression that may match anywhere. The zero matcher matches all.
type matcher struct {
	names   []string
	pattern *regexp.Regexp
}

func newMatcher(text string) (matcher, error) {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_- ,|"
	if text == "" || text == "*" {
		return matcher{}, nil
	}
	if strings.Trim(text, plain) == "" {
		return matcher{names: strings.FieldsFunc(text, func(r rune) bool { return r == '|' || r == ',' || r == ' ' })}, nil
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return matcher{}, fmt.Errorf("its matcher must be names such as \"Edit|Write\", or a regular expression without lookaround: %w", err)
	}
	return matcher{pattern: pattern}, nil
}

func (m matcher) matches(name string) bool {
	if m.pattern != nil {
		return m.pattern.MatchString(name)
	}
	return len(m.names) == 0 || slices.Contains(m.names, name)
}

// A condition is a hook's `if`: a tool, and perhaps a pattern for its main argument.
type condition struct {
	tool string
	// argument denies the calls that the pattern might match. If nil, the hook sees every call to the tool.
	argument   *policy.Policy
	capability policy.Capability
}

func newCondition(text string) (*condition, error) {
	tool, pattern, narrowed := strings.Cut(text, "(")
	pattern, closed := strings.CutSuffix(pattern, ")")
	if tool == "" || narrowed && !closed {
		return nil, fmt.Errorf("its condition %q must be a tool with an optional pattern, such as \"Bash(git *)\"", text)
	}
	c := &condition{tool: tool}
	var key string
	switch tool {
	case "Bash":
		c.capability, key, pattern = policy.ShellExec, "command", strings.TrimSuffix(pattern, ":*")
		if strings.Contains(strings.TrimSuffix(pattern, "*"), "*") { // in Claude's patterns it may span words
			return c, nil
		}
	case "Read", "Edit", "Write":
		c.capability, key = policy.FileRead, "path"
		if strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "//") { // one slash is the project's root
			pattern = "." + pattern
		}
	case "WebFetch":
		c.capability, key, pattern = policy.NetFetch, "host", strings.TrimPrefix(pattern, "domain:")
	default:
		return c, nil
	}
	rule := map[string]any{"capability": c.capability, key: pattern, "effect": policy.Deny}
	file, err := toml.Marshal(map[string]any{"default": policy.Allow, "rule": []map[string]any{rule}})
	if err != nil {
		return nil, err
	}
	// Like Claude, run the hook when the pattern cannot be applied.
	c.argument, _ = policy.Compile(policy.Spec{{Name: "if", Text: string(file)}})
	return c, nil
}

func (c *condition) holds(session Session, use toolUse) bool {
	if c == nil {
		return true
	}
	if !slices.ContainsFunc(use.names, c.covers) {
		return false
	}
	if c.argument == nil {
		return true
	}
	scope := policy.Scope{Workspace: session.Dir, Home: environ.Get(session.Env, "HOME")}
	request := policy.Request{Capability: c.capability, Command: use.text("command"), Path: use.text("file_path"), URL: use.text("url")}
	return c.argument.Decide(scope, request).Effect != policy.Allow
}

// covers follows Claude's permission rules, where Edit stands for every change to a file, and a server for its tools.
func (c *condition) covers(name string) bool {
	matched, _ := path.Match(c.tool, name)
	return matched || c.tool == "Edit" && name == "Write" || strings.HasPrefix(name, c.tool+"__")
}
