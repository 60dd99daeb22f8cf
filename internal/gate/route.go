package gate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/patchtext"
	"github.com/ocrun/ocrun/internal/policy"
)

// The routes that are no capability of the policy.
const (
	// inert tools touch nothing but the conversation.
	inert policy.Capability = "none"
	// question is put to a person.
	question policy.Capability = "question"
	// forbidden tools would take a session out of ocrun's hands.
	forbidden policy.Capability = "forbidden"
)

// Route returns the capability of a tool of either major. Servers names the MCP
// servers, whose tools are called SERVER_TOOL.
func Route(tool string, servers []string) policy.Capability {
	switch tool {
	case "bash", "shell":
		return policy.ShellExec
	case "read", "glob", "grep", "lsp":
		return policy.FileRead
	case "write", "edit", "patch", "apply_patch":
		return policy.FileWrite
	case "webfetch", "websearch":
		return policy.NetFetch
	case "task", "subagent":
		return policy.AgentSpawn
	case "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource", "opencode_list_mcp_resources", "opencode_read_mcp_resource":
		return policy.ConnectorCall
	case "question":
		return question
	// The calls that code in `execute` makes come to the gate one by one.
	case "execute", "todowrite", "skill", "invalid", "opencode_models", "opencode_session_rename", "opencode_worktree_list":
		return inert
	case "opencode_session_move", "opencode_worktree_create", "opencode_worktree_remove", "plan_enter", "plan_exit":
		return forbidden
	}
	if strings.HasPrefix(tool, "opencode_schedule_") {
		return forbidden
	}
	if slices.ContainsFunc(servers, func(server string) bool { return strings.HasPrefix(tool, toolName(server)+"_") }) {
		return policy.ConnectorCall
	}
	return policy.Unknown
}

// toolName is a server's name as OpenCode writes it in the names of its tools.
func toolName(server string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, server)
}

// action is what a call would do.
type action struct {
	capability policy.Capability
	// summary is its command, path or address.
	summary string
	// requests are what the policy must allow, every one.
	requests []policy.Request
	// searches marks a read of everything below the paths.
	searches bool
}

func describe(c plugin.Call) action {
	a := action{capability: Route(c.Tool, c.Servers)}
	request := policy.Request{Capability: a.capability, Tool: c.Tool}
	switch a.capability {
	case policy.FileRead, policy.FileWrite:
		// The majors name the path differently, and a model may send both names.
		paths := slices.DeleteFunc(append(patchtext.Paths(c.Text("patchText")), c.Text("filePath"), c.Text("path")), func(path string) bool { return path == "" })
		a.summary, a.searches = strings.Join(paths, " "), c.Tool == "glob" || c.Tool == "grep"
		// 2.x's glob takes two words for no path.
		if len(paths) == 0 || a.searches && slices.Contains([]string{"", "null", "undefined"}, c.Text("path")) {
			paths = append(paths, ".")
		}
		if a.searches {
			a.summary = strings.TrimSpace(c.Text("pattern") + " " + a.summary)
		}
		for _, path := range paths {
			request.Path = path
			a.requests = append(a.requests, request)
		}
		return a
	case policy.ShellExec:
		request.Command, request.Dir, a.summary = c.Text("command"), c.Text("workdir"), c.Text("command")
	case policy.NetFetch:
		if a.summary = c.Text("query"); c.Tool != "websearch" {
			request.URL, a.summary = c.Text("url"), c.Text("url")
		}
	case policy.AgentSpawn:
		request.Agent = c.Text("agent")
		if c.Tool == "task" {
			request.Agent = c.Text("subagent_type")
		}
		request.Agent = strings.TrimPrefix(request.Agent, plugin.AgentPrefix)
		a.summary = request.Agent + ": " + c.Text("description")
	case policy.Unknown:
		a.summary = c.Text("path")
	case inert, question, forbidden:
		a.summary = cmp.Or(c.Text("name"), c.Text("id"), c.Text("tool"))
		return a
	}
	a.requests = []policy.Request{request}
	return a
}
