package v2

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
)

type api struct{ opencode.Endpoint }

type object = map[string]any

func in(directory, path string) string {
	return "/api" + path + "?" + url.Values{"location[directory]": {directory}}.Encode()
}

func at(s opencode.Session, path string) string { return "/api/session/" + s.ID + path }

// Do repeats a request that the server has put off: it waits only a few seconds
// for a directory to load, which on a busy machine takes longer.
func (a api) Do(ctx context.Context, method, path string, in, out any) error {
	for {
		err := a.Endpoint.Do(ctx, method, path, in, out)
		if refusal, ok := errors.AsType[*opencode.StatusError](err); !ok || refusal.Status != http.StatusServiceUnavailable {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// data makes a request whose reply is wrapped in {"data": ...}.
func (a api) data(ctx context.Context, method, path string, in, out any) error {
	return a.Do(ctx, method, path, in, &struct{ Data any }{out})
}

func (a api) Prove(ctx context.Context, directory string) error {
	proof := in(directory, "/agent/"+plugin.AgentPrefix+"build")
	err := a.Do(ctx, http.MethodGet, proof, nil, nil)
	if !opencode.IsNotFound(err) {
		return err
	}
	// Only the list waits for a directory to load.
	if err := a.Do(ctx, http.MethodGet, in(directory, "/agent"), nil, nil); err != nil {
		return err
	}
	if err = a.Do(ctx, http.MethodGet, proof, nil, nil); opencode.IsNotFound(err) {
		return opencode.ErrNoGate
	}
	return err
}

func (a api) Unload(ctx context.Context, directory string) error {
	return a.Do(ctx, http.MethodDelete, in(directory, "/debug/location"), nil, nil)
}

func (a api) Create(ctx context.Context, s opencode.Session) (string, error) {
	provider, id, _ := strings.Cut(s.Model, "/")
	model := object{"providerID": provider, "id": id}
	if s.Variant != "" {
		model["variant"] = s.Variant
	}
	var created struct{ ID string }
	// A session without a title would spend a model call on one.
	body := object{"title": s.Title, "agent": s.Agent, "model": model, "location": object{"directory": s.Directory}}
	if s.ID != "" {
		body["id"] = s.ID
	}
	err := a.data(ctx, http.MethodPost, "/api/session", body, &created)
	return created.ID, err
}

func (a api) Prompt(ctx context.Context, s opencode.Session, p opencode.Prompt) error {
	if p.Synthetic {
		return a.Do(ctx, http.MethodPost, at(s, "/synthetic"), object{"id": p.ID, "text": p.Text}, nil)
	}
	return a.Do(ctx, http.MethodPost, at(s, "/prompt"), promptBody(p), nil)
}

func promptBody(p opencode.Prompt) object {
	files := []object{}
	for _, file := range p.Files {
		files = append(files, object{"uri": file.DataURL(), "name": file.Name})
	}
	return object{"id": p.ID, "text": p.Text, "files": files, "delivery": "steer"}
}

func (a api) Active(ctx context.Context, _ string) ([]string, error) {
	var active map[string]struct{}
	err := a.data(ctx, http.MethodGet, "/api/session/active", nil, &active)
	return slices.Collect(maps.Keys(active)), err
}

func (a api) Abort(ctx context.Context, s opencode.Session) error {
	return a.Do(ctx, http.MethodPost, at(s, "/interrupt"), nil, nil)
}

func (a api) Fork(ctx context.Context, s opencode.Session, directory string) (string, error) {
	var fork struct{ ID string }
	err := a.data(ctx, http.MethodPost, at(s, "/fork"), object{}, &fork)
	// 2.x refuses to copy a conversation that has no message.
	if refusal, ok := errors.AsType[*opencode.StatusError](err); ok && strings.Contains(refusal.Body, `"empty_session"`) {
		s.Directory = directory
		return a.Create(ctx, s)
	}
	if err != nil || directory == s.Directory {
		return fork.ID, err
	}
	return fork.ID, a.Do(ctx, http.MethodPost, at(opencode.Session{ID: fork.ID}, "/move"), object{"directory": directory}, nil)
}

func (a api) Truncate(ctx context.Context, s opencode.Session, message string) error {
	if err := a.emptyInbox(ctx, s); err != nil {
		return err
	}
	message, err := a.servedID(ctx, s, message)
	if err == nil {
		err = a.Do(ctx, http.MethodPost, at(s, "/revert/stage"), object{"messageID": message, "files": false}, nil)
	}
	if opencode.IsNotFound(err) {
		return opencode.ErrNoMessage
	} else if err != nil {
		return err
	}
	return a.Do(ctx, http.MethodPost, at(s, "/revert/commit"), nil, nil)
}

// emptyInbox drops what an interrupt left undelivered, which would enter with the next prompt.
func (a api) emptyInbox(ctx context.Context, s opencode.Session) error {
	var waiting []struct{ ID string }
	err := a.data(ctx, http.MethodGet, at(s, "/inbox"), nil, &waiting)
	for _, item := range waiting {
		err = errors.Join(err, a.Do(ctx, http.MethodDelete, at(s, "/inbox/"+item.ID), nil, nil))
	}
	return err
}
