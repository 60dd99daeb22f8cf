package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/policy"
)

// DelegationServer names the MCP server that announces the tools of delegation.
// Sessions share it, so it has no authority and does nothing: once a call has
// been allowed and has returned from there, [Config.Delegate] performs it.
const DelegationServer = "delegate"

// delegated returns a delegation tool's own name, and "" for any other tool.
func (t *Turn) delegated(tool string) string {
	name, ok := strings.CutPrefix(tool, DelegationServer+"_")
	inFamily := func(family string) bool { return strings.HasPrefix(name, family) }
	if t.Delegate == nil || !ok || !slices.ContainsFunc([]string{"orchestration_", "agent_management_", "agent_transcript_"}, inFamily) {
		return ""
	}
	return name
}

// describe routes handing over work like a sub-agent's start. The other tools of
// delegation reach only what the agent has started.
func (t *Turn) describe(c plugin.Call) action {
	switch t.delegated(c.Tool) {
	case "":
		return describe(c)
	case "orchestration_create_agent":
		request := policy.Request{Capability: policy.AgentSpawn, Tool: c.Tool, Agent: c.Text("agent")}
		if request.Agent == "" {
			request.Agent = t.Agent
		}
		return action{capability: policy.AgentSpawn, summary: request.Agent + ": " + c.Text("prompt"), requests: []policy.Request{request}}
	}
	return action{capability: inert, summary: c.Text("sessionId") + c.Text("path")}
}

// perform runs a delegation call as it was judged, and returns its true result.
func (t *Turn) perform(ctx context.Context, c *call, result plugin.Call) plugin.Call {
	var err error
	if result.Output, err = t.Delegate(ctx, t.delegated(c.Tool), c.Input); err != nil {
		result.Output, result.Failed = "Error: "+err.Error(), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c.notes = slices.Insert(c.notes, 0, result.Output)
	return result
}
