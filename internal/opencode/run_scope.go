package opencode

import "github.com/ocrun/ocrun/internal/environ"

// Scope is what an agent may do in a run that has no plugin.
type Scope struct {
	// Directory is where it works, and Repository the git work tree that holds
	// that, if one does.
	Directory, Repository string
	Edit, Web             bool
	// Commands has the leading words of the shell commands that it may run, or "*".
	Commands []string
	// Readable has directories outside its own.
	Readable []string
	// Instructions has the files that join the system prompt, such as AGENTS.md.
	Instructions []string
	// MCP has servers by name, in the form that both majors read.
	MCP map[string]any
}

// ShellPatterns match the commands, with and without further arguments.
func (s Scope) ShellPatterns() (patterns []string) {
	for _, words := range s.Commands {
		if words != "*" {
			words += " *"
		}
		patterns = append(patterns, words)
	}
	return patterns
}

// Environment returns env with the project's configuration off, since that could
// replace any rule, and with edit's change to ours.
func (s Scope) Environment(env []string, edit func(config map[string]any)) ([]string, error) {
	env, err := Configure(env, func(config map[string]any) {
		for name, server := range s.MCP {
			Section(config, "mcp")[name] = server
		}
		for _, file := range s.Instructions {
			others, _ := config["instructions"].([]any)
			config["instructions"] = append(others, file)
		}
		edit(config)
	})
	return environ.With(WithoutProject(wary(env)), "OPENCODE_DISABLE_AUTOUPDATE=1"), err
}

// Section returns the object at a path in a configuration, which it adds if need be.
func Section(config map[string]any, path ...string) map[string]any {
	for _, key := range path {
		section, ok := config[key].(map[string]any)
		if !ok {
			section = map[string]any{}
			config[key] = section
		}
		config = section
	}
	return config
}

// Effect is a rule's word for whether something is allowed.
func Effect(allowed bool) string {
	if allowed {
		return "allow"
	}
	return "deny"
}

// The patterns of the files that no Scope lets an agent read, and of those that
// it may not edit because git runs what they say.
var (
	SecretFiles = [...]string{"*.env", "*.env.*"}
	GitFiles    = [...]string{".git", ".git/*", "*/.git", "*/.git/*"}
)
