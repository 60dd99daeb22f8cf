package v1

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

type companion struct {
	opencode.Endpoint
	directory string
}

func (tui) Companion(server opencode.Endpoint, directory string) opencode.Companion {
	return companion{server, directory}
}

func (c companion) Signals(ctx context.Context, each func(opencode.Signal)) error {
	begun := map[string]string{} // the latest message of the model's, by session
	return c.Stream(ctx, "/global/event", func(data []byte) {
		if signal := signalOf(&opencode.Glean[envelope](data).Payload, begun); signal.Kind != "" {
			each(signal)
		}
	})
}

func signalOf(live *liveEvent, begun map[string]string) opencode.Signal {
	p := &live.Properties
	signal := opencode.Signal{Session: cmp.Or(p.SessionID, p.Part.SessionID)}
	switch live.Type {
	case "server.connected":
		signal.Kind = opencode.SignalConnected
	case "session.created":
		signal.Kind = opencode.SignalCreated
	case "session.status":
		signal.Kind = map[string]opencode.SignalKind{"busy": opencode.SignalBusy, "retry": opencode.SignalRetry, "idle": opencode.SignalIdle}[p.Status.Type]
		signal.Retry = translate(live, nil).Retry
	case "session.error":
		signal.Kind, signal.Failure = opencode.SignalFailed, Errors.Failure(p.Error)
	case "message.updated":
		if p.Info.Role == "assistant" {
			// The event shows the message as it is when sent, so on a busy server even
			// the first may show its end, ahead of its parts.
			if signal.Kind, signal.Message = opencode.SignalStored, p.Info.ID; p.Info.Time.Completed == 0 || begun[signal.Session] != p.Info.ID {
				signal.Kind, begun[signal.Session] = opencode.SignalBegun, p.Info.ID
			}
		}
	case "permission.asked", "permission.replied", "question.asked", "question.replied", "question.rejected":
		return opencode.Signal{Kind: opencode.SignalRequests}
	case "message.part.updated":
		switch part := &p.Part; {
		case part.Type == "tool" && (part.State.Status == "pending" || part.State.Status == "running"):
			signal.Kind = opencode.SignalTool
		case part.Time.End != 0:
		case part.Type == "reasoning":
			signal.Kind = opencode.SignalThinking
		case part.Type == "text" && part.Time.Start != 0: // a user's text has no times
			signal.Kind = opencode.SignalText
		}
	}
	return signal
}

func (c companion) Pending(ctx context.Context) (requests []ocrun.Request, err error) {
	var permissions []struct {
		ID, SessionID, Permission string
		Patterns                  []string
		Metadata                  opencode.Fields
	}
	var asked []struct {
		ID, SessionID string
		Questions     []struct {
			Question string
			Options  []struct{ Label string }
		}
	}
	if err := c.Do(ctx, http.MethodGet, in(c.directory, "/permission"), nil, &permissions); err != nil {
		return nil, err
	}
	for _, p := range permissions {
		requests = append(requests, ocrun.Request{
			ID: p.ID, Session: p.SessionID, Kind: ocrun.RequestApproval, Tool: p.Permission, Summary: strings.Join(p.Patterns, "; "),
			Detail: cmp.Or(opencode.Field[string](p.Metadata, "command"), opencode.Field[string](p.Metadata, "diff")),
		})
	}
	err = c.Do(ctx, http.MethodGet, in(c.directory, "/question"), nil, &asked)
	for _, a := range asked {
		request := ocrun.Request{ID: a.ID, Session: a.SessionID, Kind: ocrun.RequestQuestion, Tool: "question"}
		for _, q := range a.Questions {
			question := ocrun.Question{Text: q.Question}
			for _, option := range q.Options {
				question.Options = append(question.Options, option.Label)
			}
			request.Summary, request.Questions = cmp.Or(request.Summary, q.Question), append(request.Questions, question)
		}
		requests = append(requests, request)
	}
	return requests, err
}

func (c companion) post(ctx context.Context, path string, body object) error {
	return c.Do(ctx, http.MethodPost, in(c.directory, path), body, nil)
}

func (c companion) Approve(ctx context.Context, r ocrun.Request) error {
	return c.post(ctx, "/permission/"+r.ID+"/reply", object{"reply": "once"})
}

func (c companion) Deny(ctx context.Context, r ocrun.Request, reason string) error {
	if r.Kind == ocrun.RequestQuestion {
		return c.post(ctx, "/question/"+r.ID+"/reject", object{})
	}
	return c.post(ctx, "/permission/"+r.ID+"/reply", object{"reply": "reject", "message": reason})
}

func (c companion) Answer(ctx context.Context, r ocrun.Request, answers []string) error {
	var chosen [][]string
	for _, answer := range answers {
		chosen = append(chosen, []string{answer})
	}
	return c.post(ctx, "/question/"+r.ID+"/reply", object{"answers": chosen})
}

// JumpToLatest uses the command's old name, since the route drops its dotted one.
func (c companion) JumpToLatest(ctx context.Context) error {
	return c.post(ctx, "/tui/execute-command", object{"command": "messages_last"})
}
