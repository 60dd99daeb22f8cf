package v1

import (
	"cmp"
	"path/filepath"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
)

// Restrict implements [opencode.Runner]. An agent's own rules beat all others.
// The last match wins, and JSON sorts the keys, so the widest come first. Each
// tool is named, which replaces any rule that the user's agent has for it.
func (Major) Restrict(env []string, agent string, scope opencode.Scope) ([]string, error) {
	read, shell, outside := object{"*": "allow"}, object{"*": "deny"}, object{"*": "deny"}
	for _, pattern := range opencode.SecretFiles {
		read[pattern] = "deny"
	}
	for _, pattern := range scope.ShellPatterns() {
		shell[pattern] = "allow"
	}
	for _, dir := range scope.Readable {
		outside[filepath.Join(dir, "*")] = "allow"
	}
	rules := object{
		"*": "deny", "task": "deny", "question": "deny", "glob": "allow", "grep": "allow", "skill": "allow", "todowrite": "allow",
		"read": read, "edit": editRules(scope), "bash": shell, "external_directory": outside,
		"webfetch": opencode.Effect(scope.Web), "websearch": opencode.Effect(scope.Web),
	}
	for name := range scope.MCP {
		rules[name+"_*"] = "allow"
	}
	return scope.Environment(environ.With(env, impatientNPM), func(config object) { opencode.Section(config, "agent", agent)["permission"] = rules })
}

// editRules match paths from the top of the repository, or without one from the root.
func editRules(scope opencode.Scope) any {
	if !scope.Edit {
		return "deny"
	}
	inside, _ := filepath.Rel(cmp.Or(scope.Repository, "/"), scope.Directory) // both are absolute
	rules := object{"*": "deny", "../*": "deny"}
	rules[filepath.Join(inside, "*")] = "allow"
	for _, pattern := range opencode.GitFiles {
		rules[filepath.Join(inside, pattern)] = "deny"
	}
	return rules
}
