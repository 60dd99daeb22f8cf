package v1

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

// messageRecord is a row of the message table.
type messageRecord struct {
	Role                ocrun.Role
	ParentID, Agent     string
	ProviderID, ModelID string
	Time                opencode.StoredTime
	Finish              string
	Cost                float64
	Tokens              *opencode.StoredTokens
	Error               json.RawMessage
	// Summary is true on a compaction's summary; on a user message it holds diffs.
	Summary isTrue
}

type isTrue bool

func (b *isTrue) UnmarshalJSON(data []byte) error {
	*b = string(data) == "true"
	return nil
}

func decodeMessage(id string, data []byte) (messageRecord, error) {
	var r messageRecord
	if err := opencode.Decode(id, data, &r); err != nil {
		return r, err
	}
	if r.Role != ocrun.RoleUser && (r.Role != ocrun.RoleAssistant || r.Tokens == nil) {
		return r, opencode.Unknown("%s is neither a user's message nor a model call with tokens (its role is %q)", id, r.Role)
	}
	return r, nil
}

func (r messageRecord) call() opencode.Call {
	return opencode.NewCall(r.Time, r.ProviderID+"/"+r.ModelID, r.Cost, r.Tokens.Tokens())
}

func (r messageRecord) info(session, id string) ocrun.MessageInfo {
	info := ocrun.MessageInfo{ID: id, Session: session, Role: r.Role, Agent: r.Agent, Finish: r.Finish, Summary: bool(r.Summary)}
	info.Created, info.Completed = r.Time.Times()
	if r.Role == ocrun.RoleAssistant {
		r.call().Describe(&info)
		info.Error, info.Aborted = Errors.At(r.Error, cmp.Or(info.Completed, info.Created))
	}
	return info
}

// partRecord is a row of the part table.
type partRecord struct {
	Type, Text, Prompt string
	Synthetic          bool
	Filename, Mime     string
	Tool, CallID       string
	State              struct {
		Status, Output, Error string
		Input                 json.RawMessage
		Metadata              opencode.Fields
	}
}

// assemble decodes a message and reads its parts.
func assemble(s opencode.Snapshot, session, id string, data []byte, raw bool) (ocrun.Message, error) {
	record, err := decodeMessage(id, data)
	if err != nil {
		return ocrun.Message{}, err
	}
	message := ocrun.Message{Info: record.info(session, id), Parts: []ocrun.Part{}}
	var originals [][]byte
	var partID string
	var partData sql.RawBytes
	err = s.Each(`SELECT id, CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id`, []any{id}, []any{&partID, &partData}, func() error {
		if raw {
			originals = append(originals, opencode.WithFields(partData, "id", partID, "sessionID", session, "messageID", id))
		}
		part, shown, err := decodePart(partID, partData)
		if shown {
			message.Parts = append(message.Parts, part)
		}
		return err
	})
	if raw {
		message.Raw = fmt.Appendf(nil, `{"info":%s,"parts":[%s]}`, opencode.WithFields(data, "id", id, "sessionID", session), bytes.Join(originals, []byte(",")))
	}
	return message, err
}

func decodePart(id string, data []byte) (part ocrun.Part, shown bool, err error) {
	var r partRecord
	if err := opencode.Decode(id, data, &r); err != nil {
		return part, false, err
	}
	switch r.Type {
	case "text", "reasoning":
		return ocrun.Part{Type: ocrun.PartType(r.Type), Text: r.Text, Synthetic: r.Synthetic}, true, nil
	case "subtask": // a slash command that runs as a sub-agent
		return ocrun.Part{Type: ocrun.PartText, Text: r.Prompt}, true, nil
	case "file":
		return ocrun.Part{Type: ocrun.PartFile, Name: r.Filename, MIME: r.Mime}, true, nil
	case "tool":
		return ocrun.Part{Type: ocrun.PartTool, Tool: r.Tool, Call: r.CallID, State: r.toolState()}, true, nil
	case "compaction":
		return ocrun.Part{Type: ocrun.PartCompaction}, true, nil
	case "step-start", "step-finish", "snapshot", "patch", "agent", "retry": // bookkeeping
		return part, false, nil
	default:
		return part, false, opencode.Unknown("the part %s is of type %q", id, r.Type)
	}
}

func (r partRecord) toolState() *ocrun.ToolState {
	arguments, summary := opencode.Arguments(r.State.Input)
	metadata := r.State.Metadata
	state := &ocrun.ToolState{Status: r.State.Status, Input: r.State.Input, Output: r.State.Output, Error: r.State.Error, Summary: summary}
	switch r.Tool {
	case "bash":
		state.Command, state.Exit = summary, opencode.Field[*int](metadata, "exit")
		if state.Output == "" { // until it ends, and after a crash
			state.Output = opencode.Field[string](metadata, "output")
		}
	case "task":
		state.Summary, state.Subagent = opencode.Field[string](arguments, "description"), opencode.Field[string](metadata, "sessionId")
	case "write", "edit":
		if state.Status == ocrun.ToolCompleted {
			state.Edits = []ocrun.Edit{{Path: summary, Patch: opencode.Field[string](metadata, "diff")}}
		}
	case "apply_patch":
		for _, file := range opencode.Field[[]struct{ FilePath, MovePath, Patch string }](metadata, "files") {
			state.Edits = append(state.Edits, ocrun.Edit{Path: cmp.Or(file.MovePath, file.FilePath), Patch: file.Patch})
		}
	}
	return state
}
