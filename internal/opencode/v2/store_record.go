package v2

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

// record is a decoded row of any type.
type record struct {
	row
	Time   opencode.StoredTime
	Agent  string
	Model  struct{ ProviderID, ID string }
	Finish string
	Cost   float64
	Tokens *opencode.StoredTokens
	Error  json.RawMessage

	Text    string                        // user, synthetic, system, skill
	Files   []struct{ Name, Mime string } // user
	Content []contentRecord               // assistant
	Summary string                        // compaction
	Status  string                        // compaction, shell
	Outcome string                        // idle

	Metadata relayed // user

	ShellID, Command string // shell: a command that the user ran
	Exit             json.RawMessage
	Output           struct{ Output string }
}

type contentRecord struct {
	Type, Text string
	ID, Name   string
	State      struct {
		Status   string
		Input    json.RawMessage
		Content  []struct{ Text string }
		Error    struct{ Message string }
		Metadata opencode.Fields
	}
}

func (r row) decode() (record, error) {
	decoded := record{row: r}
	switch r.kind {
	case "agent-switched", "model-switched", "location-switched":
		return decoded, nil
	case "user", "synthetic", "system", "skill", "shell", "assistant", "compaction", "idle":
	default:
		return decoded, opencode.Unknown("the message %s is of type %q", r.id, r.kind)
	}
	if err := opencode.Decode(r.id, r.data, &decoded); err != nil {
		return decoded, err
	}
	// 2.2 has a table of parts that it does not use yet. Once it does, reading
	// only this record would show every answer as empty.
	if r.kind == "assistant" && decoded.Content == nil {
		return decoded, opencode.Unknown("the message %s does not hold its content", r.id)
	}
	for _, content := range decoded.Content {
		if content.Type != "text" && content.Type != "reasoning" && content.Type != "tool" {
			return decoded, opencode.Unknown("the message %s has content of type %q", r.id, content.Type)
		}
	}
	return decoded, nil
}

func (r record) isCall() bool {
	return r.kind == "assistant" || r.kind == "compaction" && r.Tokens != nil
}

func (r record) call() opencode.Call {
	var model string
	if r.Model.ID != "" {
		model = r.Model.ProviderID + "/" + r.Model.ID
	}
	return opencode.NewCall(r.Time, model, r.Cost, cmp.Or(r.Tokens, &opencode.StoredTokens{}).Tokens())
}

// open reports whether OpenCode may still change the row.
func (r record) open() bool {
	return r.Status == "running" || r.kind == "assistant" && r.Time.Completed == 0
}

// message converts the record. It is nil for bookkeeping.
func (r record) message() *ocrun.Message {
	m := &ocrun.Message{Info: ocrun.MessageInfo{ID: r.id, Session: r.session, Agent: r.Agent, Finish: r.Finish}, Parts: []ocrun.Part{}}
	info := &m.Info
	info.Created, info.Completed = r.Time.Times()
	info.Error, info.Aborted = Errors.At(r.Error, cmp.Or(info.Completed, info.Created))
	if r.isCall() {
		r.call().Describe(info)
	}
	switch r.kind {
	case "user", "synthetic", "skill":
		info.Role = ocrun.RoleUser
		m.Parts = append(m.Parts, ocrun.Part{Type: ocrun.PartText, Text: r.Text, Synthetic: r.kind != "user" || r.Metadata.Ocrun.Synthetic})
		for _, file := range r.Files {
			m.Parts = append(m.Parts, ocrun.Part{Type: ocrun.PartFile, Name: file.Name, MIME: file.Mime})
		}
	case "system":
		info.Role = ocrun.RoleSystem
		m.Parts = append(m.Parts, ocrun.Part{Type: ocrun.PartText, Text: r.Text, Synthetic: true})
	case "shell":
		info.Role = ocrun.RoleUser
		state := &ocrun.ToolState{Status: ocrun.ToolCompleted, Summary: r.Command, Command: r.Command, Output: r.Output.Output}
		state.Exit = opencode.Field[*int](opencode.Fields{"exit": r.Exit}, "exit")
		if r.open() {
			state.Status = ocrun.ToolRunning
		}
		m.Parts = append(m.Parts, ocrun.Part{Type: ocrun.PartTool, Tool: "shell", Call: r.ShellID, State: state})
	case "compaction":
		info.Role, info.Summary = ocrun.RoleAssistant, true
		if !r.open() {
			info.Completed = info.Created // no other time is recorded
		}
		m.Parts = append(m.Parts, ocrun.Part{Type: ocrun.PartText, Text: r.Summary})
	case "assistant":
		info.Role = ocrun.RoleAssistant
		for _, content := range r.Content {
			m.Parts = append(m.Parts, content.part())
		}
	default:
		return nil
	}
	return m
}

func (c contentRecord) part() ocrun.Part {
	if c.Type != "tool" {
		return ocrun.Part{Type: ocrun.PartType(c.Type), Text: c.Text}
	}
	var outputs []string
	for _, content := range c.State.Content {
		if content.Text != "" {
			outputs = append(outputs, content.Text)
		}
	}
	_, summary := opencode.Arguments(c.State.Input)
	metadata := c.State.Metadata
	state := &ocrun.ToolState{Status: c.State.Status, Input: c.State.Input, Output: strings.Join(outputs, "\n"), Error: c.State.Error.Message, Summary: summary}
	if state.Status == "streaming" { // its input is a string of unfinished JSON
		state.Status, state.Input = ocrun.ToolPending, nil
	}
	// A session that came from 1.x keeps that major's names.
	switch c.Name {
	case "shell", "bash":
		state.Command, state.Exit = summary, opencode.Field[*int](metadata, "exit")
	case "subagent", "task":
		state.Subagent = cmp.Or(opencode.Field[string](metadata, "sessionID"), opencode.Field[string](metadata, "sessionId"))
	case "write", "edit", "patch", "apply_patch":
		if state.Status != ocrun.ToolCompleted {
			break
		}
		for _, file := range opencode.Field[[]struct{ File, FilePath, Patch string }](metadata, "files") {
			state.Edits = append(state.Edits, ocrun.Edit{Path: cmp.Or(file.File, file.FilePath), Patch: file.Patch})
		}
		if state.Edits == nil {
			state.Edits = []ocrun.Edit{{Path: summary, Patch: opencode.Field[string](metadata, "diff")}}
		}
	}
	return ocrun.Part{Type: ocrun.PartTool, Tool: c.Name, Call: c.ID, State: state}
}
