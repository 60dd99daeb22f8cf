package v2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
)

type companion struct {
	api
	directory string
}

func (tui) Companion(server opencode.Endpoint, directory string) opencode.Companion {
	return companion{api{server}, directory}
}

func (c companion) Signals(ctx context.Context, each func(opencode.Signal)) error {
	return c.Stream(ctx, "/api/event", func(data []byte) {
		if signal := signalOf(opencode.Glean[liveEvent](data)); signal.Kind != "" {
			each(signal)
		}
	})
}

func signalOf(live *liveEvent) opencode.Signal {
	signal := opencode.Signal{Session: live.Data.SessionID, Message: live.Data.AssistantMessageID}
	switch live.Type {
	case "server.connected":
		signal.Kind = opencode.SignalConnected
	case "session.created":
		signal.Kind = opencode.SignalCreated
	case "session.execution.started":
		signal.Kind = opencode.SignalBusy
	case "session.step.started":
		signal.Kind = opencode.SignalBegun
	case "session.retry.scheduled":
		signal.Kind, signal.Retry = opencode.SignalRetry, translate(live).Retry
	case "session.reasoning.started":
		signal.Kind = opencode.SignalThinking
	case "session.text.started":
		signal.Kind = opencode.SignalText
	case "session.tool.input.started":
		signal.Kind = opencode.SignalTool
	case "session.step.ended", "session.step.failed":
		signal.Kind = opencode.SignalStored
	case "session.execution.succeeded", "session.execution.interrupted", "session.execution.failed":
		signal.Kind, signal.Failure = opencode.SignalIdle, translate(live).Failure
	case "permission.asked", "permission.replied", "form.created", "form.replied", "form.cancelled":
		return opencode.Signal{Kind: opencode.SignalRequests}
	}
	return signal
}

type form struct {
	ID, SessionID string
	Fields        []struct {
		Key, Type, Title, Description string
		Options                       []struct{ Value string }
	}
}

func (c companion) Pending(ctx context.Context) (requests []ocrun.Request, err error) {
	var permissions []struct {
		ID, SessionID, Action string
		Resources             []string
		Metadata              opencode.Fields
	}
	if err := c.data(ctx, http.MethodGet, in(c.directory, "/permission/request"), nil, &permissions); err != nil {
		return nil, err
	}
	for _, p := range permissions {
		request := ocrun.Request{ID: p.ID, Session: p.SessionID, Kind: ocrun.RequestApproval, Tool: p.Action, Summary: strings.Join(p.Resources, "; ")}
		for _, file := range opencode.Field[[]struct{ Patch string }](p.Metadata, "files") {
			request.Detail += file.Patch
		}
		requests = append(requests, request)
	}
	var forms []form
	err = c.data(ctx, http.MethodGet, in(c.directory, "/form"), nil, &forms)
	for _, f := range forms {
		request := ocrun.Request{ID: f.ID, Session: f.SessionID, Kind: ocrun.RequestQuestion, Tool: "question"}
		for _, field := range f.Fields {
			question := ocrun.Question{Text: cmp.Or(field.Description, field.Title)}
			for _, option := range field.Options {
				question.Options = append(question.Options, option.Value)
			}
			request.Summary, request.Questions = cmp.Or(request.Summary, question.Text), append(request.Questions, question)
		}
		requests = append(requests, request)
	}
	return requests, err
}

func requestPath(r ocrun.Request, kind string) string {
	return "/api/session/" + r.Session + "/" + kind + "/" + r.ID
}

func (c companion) Approve(ctx context.Context, r ocrun.Request) error {
	return c.Do(ctx, http.MethodPost, requestPath(r, "permission")+"/reply", object{"decision": "once"}, nil)
}

func (c companion) Deny(ctx context.Context, r ocrun.Request, reason string) error {
	if r.Kind == ocrun.RequestQuestion {
		return c.Do(ctx, http.MethodDelete, requestPath(r, "form"), nil, nil)
	}
	return c.Do(ctx, http.MethodPost, requestPath(r, "permission")+"/reply", object{"decision": "reject", "message": reason}, nil)
}

func (c companion) Answer(ctx context.Context, r ocrun.Request, answers []string) error {
	var asked form
	if err := c.data(ctx, http.MethodGet, requestPath(r, "form"), nil, &asked); err != nil {
		return err
	}
	values := object{}
	for i, field := range asked.Fields[:min(len(asked.Fields), len(answers))] {
		if values[field.Key] = answers[i]; field.Type == "multiselect" {
			values[field.Key] = answers[i : i+1]
		}
	}
	return c.Do(ctx, http.MethodPost, requestPath(r, "form")+"/reply", object{"answer": values}, nil)
}

func (companion) JumpToLatest(context.Context) error {
	return fmt.Errorf("the server of OpenCode 2.x passes no commands to its TUI: %w", errors.ErrUnsupported)
}
