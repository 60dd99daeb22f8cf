package v1

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

// envelope is how a server sends an event. The plugin relays the Payload alone.
type envelope struct {
	Directory string
	Payload   liveEvent
}

type liveEvent struct {
	Type       string
	Properties struct {
		SessionID, PartID, Delta string
		Error                    json.RawMessage
		Status                   struct {
			Type, Message string
			Attempt       int
			Next          int64
		}
		Info struct {
			ID, Role string
			Time     opencode.StoredTime
		}
		Part struct {
			ID, SessionID, Type, CallID string
			State                       struct{ Status string }
			Time                        struct{ Start, End int64 }
			Cost                        float64
			Tokens                      opencode.StoredTokens
		}
	}
}

func (a api) Events(ctx context.Context, each func(opencode.Event)) error {
	// A delta does not say whether its part is text or reasoning.
	openText := map[string]string{} // the part, by session
	return a.Stream(ctx, "/global/event", func(data []byte) {
		if event := translate(&opencode.Glean[envelope](data).Payload, openText); event.Session != "" || event.Kind == opencode.Connected {
			each(event)
		}
	})
}

func translate(live *liveEvent, openText map[string]string) opencode.Event {
	p := &live.Properties
	event := opencode.Event{Session: cmp.Or(p.SessionID, p.Part.SessionID)}
	switch live.Type {
	case "server.connected":
		event.Kind = opencode.Connected
	case "session.error":
		event.Kind, event.Failure = opencode.Idle, Errors.Failure(p.Error)
	case "session.idle":
		event.Kind = opencode.Idle
		delete(openText, event.Session)
	case "session.status":
		if p.Status.Type == "retry" {
			// The event has no status code, but only a rate limit asks for a long wait.
			next := time.UnixMilli(p.Status.Next)
			event.Kind, event.Retry = opencode.Retrying, ocrun.Retry{Attempt: p.Status.Attempt, Cause: p.Status.Message, At: next}
			event.Failure = opencode.ProviderError{Kind: ocrun.KindQuota, Message: p.Status.Message}.TurnError()
			event.Failure.ResetAt = next
		}
	case "message.part.delta":
		if openText[event.Session] == p.PartID {
			event.Kind, event.Text = opencode.Text, p.Delta
		}
	case "message.part.updated":
		switch part := &p.Part; {
		case part.Type == "text" && part.Time.End == 0:
			openText[event.Session] = part.ID
		case part.Type == "step-finish":
			event.Kind, event.Cost, event.Tokens = opencode.StepEnded, part.Cost, part.Tokens.Tokens()
		case part.Type == "tool" && part.State.Status == "error":
			event.Kind, event.Call = opencode.ToolFailed, part.CallID
		}
	}
	return event
}
