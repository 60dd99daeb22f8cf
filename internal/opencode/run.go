package opencode

import "encoding/json"

// A Runner knows a major's `opencode run`.
type Runner interface {
	// Run returns the arguments, from "run" on, and the environment of one run of
	// a session. It must start in the session's directory, with the prompt on
	// its standard input. A session without an ID is created.
	Run(s Session, env []string) (args, runEnv []string, err error)
	// Restrict returns env with the rules that hold an agent to a scope. It
	// defines the agent if there is none of that name.
	Restrict(env []string, agent string, scope Scope) ([]string, error)
	// LacksAgent reports whether a run's first error is that of an unknown agent.
	LacksAgent(failure json.RawMessage) bool
	// Relay returns a message in the form in which the plugin submits it.
	Relay(s Session, p Prompt) any
	// Translator returns a reader of the events that one process's plugin relays.
	Translator() func(data []byte) Event
}

// RunFlags returns the flags of `opencode run` that name a session, and how it runs.
func (s Session) RunFlags() (flags []string) {
	for _, flag := range [][2]string{{"session", s.ID}, {"title", s.Title}, {"agent", s.Agent}, {"model", s.Model}, {"variant", s.Variant}} {
		if flag[1] != "" {
			flags = append(flags, "--"+flag[0]+"="+flag[1])
		}
	}
	return flags
}

// RunLine is a line that `opencode run --format json` prints. 2.x keeps the
// format of 1.x, apart from the form of an error and the name of a call's id.
type RunLine struct {
	Type      RunLineType
	SessionID string
	Error     json.RawMessage
	Part      struct {
		MessageID, Text  string
		Tool, ID, CallID string
		State            struct {
			Status, Output, Error string
			Input                 json.RawMessage
		}
		Reason string
		Cost   float64
		Tokens StoredTokens
	}
}

// RunLineType says what a [RunLine] reports.
type RunLineType string

// The types of line that ocrun reads.
const (
	RunStepStart  RunLineType = "step_start"
	RunStepFinish RunLineType = "step_finish"
	RunText       RunLineType = "text"
	RunTool       RunLineType = "tool_use"
	RunError      RunLineType = "error"
)

// ReadRunLine reports false for prose, and for JSON that is not OpenCode's.
func ReadRunLine(data []byte) (line RunLine, ok bool) {
	var envelope struct{ Timestamp *float64 }
	if json.Unmarshal(data, &envelope) != nil || envelope.Timestamp == nil {
		return line, false
	}
	_ = json.Unmarshal(data, &line) // a later release may use a name for another type, and the rest still decodes
	return line, line.Type != ""
}
