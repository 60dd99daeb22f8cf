package v2

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

type liveEvent struct {
	Type string
	Data struct {
		SessionID, ID, Delta string
		AssistantMessageID   string
		Attempt              int
		At                   int64
		Error                json.RawMessage
		Cost                 float64
		Tokens               opencode.StoredTokens
	}
}

func (a api) Events(ctx context.Context, each func(opencode.Event)) error {
	return a.Stream(ctx, "/api/event", func(data []byte) {
		if event := translate(opencode.Glean[liveEvent](data)); event.Session != "" || event.Kind == opencode.Connected {
			each(event)
		}
	})
}

func translate(live *liveEvent) opencode.Event {
	d := &live.Data
	event := opencode.Event{Session: d.SessionID}
	switch live.Type {
	case "server.connected":
		event.Kind = opencode.Connected
	case "session.text.delta":
		event.Kind, event.Text = opencode.Text, d.Delta
	case "session.step.ended":
		event.Kind, event.Cost, event.Tokens = opencode.StepEnded, d.Cost, d.Tokens.Tokens()
	case "session.tool.failed":
		event.Kind, event.Call = opencode.ToolFailed, d.ID
	case "session.execution.succeeded", "session.execution.interrupted":
		event.Kind = opencode.Idle
	case "session.execution.failed":
		event.Kind, event.Failure = opencode.Idle, Errors.Failure(d.Error)
	case "session.retry.scheduled":
		var cause struct{ Message string }
		_ = json.Unmarshal(d.Error, &cause) // the cause is only shown
		event.Kind, event.Failure = opencode.Retrying, Errors.Failure(d.Error)
		event.Retry = ocrun.Retry{Attempt: d.Attempt - 1, Cause: cause.Message, At: time.UnixMilli(d.At)}
	}
	return event
}
