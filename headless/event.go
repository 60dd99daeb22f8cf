package headless

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	v1 "github.com/ocrun/ocrun/internal/opencode/v1"
	v2 "github.com/ocrun/ocrun/internal/opencode/v2"
)

// EventType says what an [Event] reports.
type EventType string

// The types of event.
const (
	// EventSession names the conversation. OpenCode does so at each model call.
	EventSession EventType = "session"
	// EventMessage carries a finished piece of the assistant's Text.
	EventMessage EventType = "message"
	// EventToolStart comes only if OpenCode reports an unfinished call, which
	// 1.19 and 2.2 never do.
	EventToolStart EventType = "tool_start"
	EventToolEnd   EventType = "tool_end"
	// EventUsage ends a model call.
	EventUsage EventType = "usage"
	// EventWarning has, as its Text, something that did not end the job.
	EventWarning EventType = "warning"
	EventError   EventType = "error"
)

// Event is one thing that a job reports. Its Type says which fields are set.
type Event struct {
	Type EventType
	// Session is the conversation's id, and Message that of the assistant's
	// message, wherever OpenCode gives them.
	Session, Message string
	Text             string
	Tool             Tool
	Usage            Usage
	// Error has a kind, and for a quota perhaps the time of its reset.
	Error *ocrun.TurnError
}

// Tool is a call of a tool.
type Tool struct {
	// Name is OpenCode's own: the shell is "bash" on 1.x, and "shell" on 2.x.
	ID, Name string
	Input    json.RawMessage
	// Output is the error's text if it Failed. A command that exits with a status
	// other than 0 has not.
	Output string
	Failed bool
}

// Usage is what model calls have consumed.
type Usage struct {
	// CostUSD is 0 for a model that has no price.
	CostUSD float64
	Tokens  ocrun.Tokens
	// Finish is why the last call ended, such as "stop", "tool-calls" or "length".
	Finish string
}

// ParseEvent reads a line of the standard output, of either major. It reports
// false for any line, type or state that it does not know.
func (Adapter) ParseEvent(line []byte) (Event, bool) {
	read, ok := opencode.ReadRunLine(line)
	if !ok {
		return Event{}, false
	}
	part := &read.Part
	event := Event{Session: read.SessionID, Message: part.MessageID}
	switch read.Type {
	case opencode.RunStepStart:
		event.Type = EventSession
	case opencode.RunText:
		event.Type, event.Text = EventMessage, part.Text
	case opencode.RunStepFinish:
		event.Type, event.Usage = EventUsage, Usage{CostUSD: part.Cost, Tokens: part.Tokens.Tokens(), Finish: part.Reason}
	case opencode.RunTool:
		state := &part.State
		switch state.Status {
		case ocrun.ToolPending, ocrun.ToolRunning:
			event.Type = EventToolStart
		case ocrun.ToolCompleted, ocrun.ToolError:
			event.Type = EventToolEnd
		default:
			return Event{}, false
		}
		event.Tool = Tool{
			ID: cmp.Or(part.CallID, part.ID), Name: part.Tool, Input: state.Input,
			Output: cmp.Or(state.Error, state.Output), Failed: state.Status == ocrun.ToolError,
		}
	case opencode.RunError:
		event.Type, event.Error = EventError, explain(read.Error)
	default:
		return Event{}, false
	}
	return event, true
}

func explain(raw json.RawMessage) *ocrun.TurnError {
	form := v2.Errors
	if v1.IsFailure(raw) {
		form = v1.Errors
	}
	return cmp.Or(form.Failure(raw), &ocrun.TurnError{Kind: ocrun.KindCrashed, Message: "opencode stopped the job before its end"})
}

// ParseErrEvent reads a line of the standard error. Only an event in JSON counts,
// and the line with which OpenCode refuses a call that needs a person. Prose
// never does, whatever it says: a tool or a plugin may have written it.
func (a Adapter) ParseErrEvent(line []byte) (Event, bool) {
	if call, ok := opencode.ReadRejection(string(line)); ok {
		return Event{Type: EventWarning, Text: "refused for want of a person's approval: " + call}, true
	}
	return a.ParseEvent(line)
}

// ResultText returns the last assistant message alone: never earlier ones, nor
// reasoning. It is empty if the agent's last step said nothing.
func (Adapter) ResultText(events []Event) string {
	var last string
	for _, event := range slices.Backward(events) {
		if last = event.Message; last != "" {
			break
		}
	}
	var pieces []string
	for _, event := range events {
		if event.Type == EventMessage && event.Message == last && event.Text != "" {
			pieces = append(pieces, event.Text)
		}
	}
	return strings.Join(pieces, "\n\n")
}
