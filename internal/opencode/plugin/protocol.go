package plugin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/ocrun/ocrun/internal/project"
)

const maxRequestBytes = 64 << 20

// Setup is what the plugin adds to OpenCode in one directory.
type Setup struct {
	Agents []project.Agent      `json:"agents,omitempty"`
	Skills []project.Skill      `json:"skills,omitempty"`
	MCP    map[string]MCPServer `json:"mcp,omitempty"`
	// Relay is set by a Host that is a [Relay].
	Relay bool `json:"relay,omitempty"`
}

// With returns a project's Setup together with a profile's.
func (s Setup) With(profile Setup) Setup {
	return Setup{Agents: slices.Concat(s.Agents, profile.Agents), Skills: slices.Concat(s.Skills, profile.Skills), MCP: profile.MCP}
}

// MCPServer is an MCP server as both majors configure it.
type MCPServer struct {
	Type        string            `json:"type"` // local or remote
	Command     []string          `json:"command,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

// Call is a model call or a tool call, before or after it is made.
type Call struct {
	// Session is the native id of the agent or sub-agent that makes it.
	Session string         `json:"session"`
	ID      string         `json:"id"`
	Tool    string         `json:"tool"`
	Input   map[string]any `json:"input"`
	// Servers names the directory's MCP servers.
	Servers []string `json:"servers"`
	// Worktree is what 1.x took for the repository's root when it loaded the
	// directory, or "/" if it found none.
	Worktree string `json:"worktree"`

	// Output and Failed are set after a tool call.
	Output string `json:"output"`
	Failed bool   `json:"failed"`
}

// Text returns an argument that is a string, and "" for any other.
func (c Call) Text(argument string) string {
	value, _ := c.Input[argument].(string)
	return value
}

// Reply is the daemon's answer. The zero Reply refuses.
type Reply struct {
	Allow bool `json:"allow,omitempty"`
	// Reason is what the model reads in place of a refused call's result.
	Reason string `json:"reason,omitempty"`
	// Ticket lets the shim run an allowed shell command.
	Ticket string `json:"ticket,omitempty"`
	// Only is a glob for the one file that an allowed grep may search.
	Only string `json:"only,omitempty"`
	// System joins the system prompt of an allowed model call.
	System []string `json:"system,omitempty"`
	// Note is added to a tool's result.
	Note string `json:"note,omitempty"`
}

// A Handler governs one turn and its sub-agents. Its methods are called
// concurrently, and may block until ctx ends.
type Handler interface {
	Step(ctx context.Context, call Call) Reply
	Before(ctx context.Context, call Call) Reply
	After(ctx context.Context, call Call) Reply
}

// A Host is one OpenCode process.
type Host interface {
	// Setup is called when the plugin starts in a directory, and Unloaded when it
	// ends there in a server.
	Setup(directory string) (Setup, error)
	Unloaded(directory string)
	// Handler returns the Handler of a native session, or nil. The plugin then
	// asks once more, with root: the session's top ancestor, or else itself.
	Handler(session, root string) Handler
}

// Server answers the plugins of every Host. Serve it on Socket.
type Server struct {
	Socket string
	hosts  sync.Map // by token
}

// Register returns the variables with which a Host's plugin reaches the Server.
func (s *Server) Register(host Host) (env []string, unregister func()) {
	token := rand.Text()
	s.hosts.Store(token, host)
	return []string{"OCRUN_GATE_SOCKET=" + s.Socket, "OCRUN_GATE_TOKEN=" + token}, func() { s.hosts.Delete(token) }
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host, ok := s.hosts.Load(r.Header.Get("Authorization"))
	if !ok {
		http.Error(w, "unknown token", http.StatusForbidden)
		return
	}
	reply, err := answer(r.Context(), host.(Host), r.URL.Path, http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(reply) // a lost reply is a refusal
}

func answer(ctx context.Context, host Host, operation string, body io.Reader) (any, error) {
	var request struct {
		Call
		Root      string `json:"root"`
		Directory string `json:"directory"`
	}
	// Reading to the end lets net/http notice a plugin that has gone.
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if operation, ok := strings.CutPrefix(operation, "/relay/"); ok {
		return answerRelay(ctx, host, operation, data)
	}
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	switch operation {
	case "/setup":
		return host.Setup(request.Directory)
	case "/unloaded":
		host.Unloaded(request.Directory)
		return Reply{}, nil
	}
	handler := host.Handler(request.Session, request.Root)
	switch {
	case handler == nil:
		return map[string]bool{"unknown": true}, nil
	case operation == "/step":
		return handler.Step(ctx, request.Call), nil
	case operation == "/before":
		return handler.Before(ctx, request.Call), nil
	case operation == "/after":
		return handler.After(ctx, request.Call), nil
	}
	return nil, fmt.Errorf("unknown operation %s", operation)
}
