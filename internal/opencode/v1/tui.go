package v1

import (
	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

type tui struct{}

// TUI implements [opencode.Major].
func (Major) TUI() opencode.TUI { return tui{} }

func (tui) Args(url string, s opencode.Session) []string {
	args := []string{"attach", url}
	if s.Directory != "" {
		args = append(args, "--dir", s.Directory)
	}
	if s.ID != "" {
		args = append(args, "--session", s.ID)
	}
	return args
}

func globalEvent(directory, kind string, properties object) object {
	return object{"directory": directory, "payload": object{"type": kind, "properties": properties}}
}

func (tui) Toast(directory, text string) any {
	return globalEvent(directory, "tui.toast.show", object{"title": "ocrun", "message": text, "variant": "error", "duration": opencode.ToastMillis})
}

func (tui) Raise(directory string, d opencode.Dialog) []any {
	if d.Kind == ocrun.RequestQuestion {
		questions := []object{}
		for _, q := range d.Questions {
			options := []object{}
			for _, option := range q.Options {
				options = append(options, object{"label": option, "description": ""})
			}
			questions = append(questions, object{"question": q.Text, "header": "Question", "options": options})
		}
		return []any{globalEvent(directory, "question.asked", object{"id": "que_" + d.ID, "sessionID": d.Conversation, "questions": questions})}
	}

	request := object{
		"id": "per_" + d.ID, "sessionID": d.Conversation, "patterns": []string{}, "metadata": object{},
		// The button cannot be left out, and this is what its confirmation lists.
		"always": []string{"nothing but this one call: ocrun's policy does not change"},
	}
	var events []any
	switch command, diff, call := d.Content(); {
	case call != "":
		request["permission"] = call
	case command == "":
		request["permission"], request["metadata"] = "edit", object{"filepath": d.Summary, "diff": diff}
	default:
		// The dialog takes the command from the call's part, which the TUI lacks if it
		// came late or the call is a sub-agent's. One that is in no message is never drawn.
		message := "msg_" + d.ID
		events = append(events, globalEvent(directory, "message.part.updated", object{"sessionID": d.Conversation, "part": object{
			"id": "prt_" + d.ID, "sessionID": d.Conversation, "messageID": message, "type": "tool", "tool": "bash", "callID": d.ID,
			"state": object{"status": "running", "input": object{"command": command}},
		}}))
		request["permission"], request["tool"] = "bash", object{"messageID": message, "callID": d.ID}
	}
	return append(events, globalEvent(directory, "permission.asked", request))
}

func (tui) Lower(directory string, d opencode.Dialog) any {
	if d.Kind == ocrun.RequestQuestion {
		return globalEvent(directory, "question.replied", object{"requestID": "que_" + d.ID, "sessionID": d.Conversation})
	}
	return globalEvent(directory, "permission.replied", object{"requestID": "per_" + d.ID, "sessionID": d.Conversation})
}
