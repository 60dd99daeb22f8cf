package v1

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
)

type api struct{ opencode.Endpoint }

type object = map[string]any

func in(directory, path string) string { return path + "?directory=" + url.QueryEscape(directory) }

func at(s opencode.Session, path string) string { return in(s.Directory, "/session/"+s.ID+path) }

func (a api) Prove(ctx context.Context, directory string) error {
	agents, err := a.agents(ctx, directory)
	if err == nil && !slices.ContainsFunc(agents, func(a agent) bool { return strings.HasPrefix(a.Name, plugin.AgentPrefix) }) {
		return opencode.ErrNoGate
	}
	return err
}

// Unload waits for the event: 1.x answers first, and until it has finished, it
// serves requests from an instance that has lost its plugins.
func (a api) Unload(ctx context.Context, directory string) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	var refusal error
	lost := a.Stream(watching, "/global/event", func(data []byte) {
		switch event := opencode.Glean[envelope](data); {
		case event.Payload.Type == "server.connected":
			if refusal = a.Do(ctx, http.MethodPost, in(directory, "/instance/dispose"), nil, nil); refusal != nil {
				stop()
			}
		case event.Payload.Type == "server.instance.disposed" && event.Directory == directory:
			stop()
		}
	})
	if watching.Err() == nil || ctx.Err() != nil {
		return lost
	}
	return refusal
}

func (a api) Create(ctx context.Context, s opencode.Session) (string, error) {
	var created struct{ ID string }
	// A session without a title would spend a model call on one.
	err := a.Do(ctx, http.MethodPost, in(s.Directory, "/session"), object{"title": s.Title, "agent": s.Agent}, &created)
	return created.ID, err
}

func (a api) Prompt(ctx context.Context, s opencode.Session, p opencode.Prompt) error {
	return a.Do(ctx, http.MethodPost, at(s, "/prompt_async"), promptBody(s, p), nil)
}

func promptBody(s opencode.Session, p opencode.Prompt) object {
	// Parts are stored one by one. With fixed ids, sending again completes a
	// message that a crash cut, and adds nothing to a whole one. The text goes
	// last, since the store's reader takes it as the proof of a whole message.
	var parts []object
	for _, file := range p.Files {
		parts = append(parts, object{"type": "file", "mime": file.MIME, "filename": file.Name, "url": file.DataURL()})
	}
	parts = append(parts, object{"type": "text", "text": p.Text, "synthetic": p.Synthetic})
	for i, part := range parts {
		part["id"] = "prt_" + strings.TrimPrefix(p.ID, "msg_") + strconv.Itoa(1000+i)
	}
	provider, model, _ := strings.Cut(s.Model, "/")
	body := object{"messageID": p.ID, "agent": s.Agent, "model": object{"providerID": provider, "modelID": model}, "parts": parts}
	if s.Variant != "" {
		body["variant"] = s.Variant
	}
	return body
}

func (a api) Active(ctx context.Context, directory string) ([]string, error) {
	var active map[string]struct{}
	err := a.Do(ctx, http.MethodGet, in(directory, "/session/status"), nil, &active)
	return slices.Collect(maps.Keys(active)), err
}

func (a api) Abort(ctx context.Context, s opencode.Session) error {
	return a.Do(ctx, http.MethodPost, at(s, "/abort"), nil, nil)
}

func (a api) Fork(ctx context.Context, s opencode.Session, directory string) (string, error) {
	var fork struct{ ID, Directory string }
	if err := a.Do(ctx, http.MethodPost, at(s, "/fork"), object{}, &fork); err != nil || fork.Directory == directory {
		return fork.ID, err
	}
	move := object{"sessionID": fork.ID, "destination": object{"directory": directory}}
	return fork.ID, a.Do(ctx, http.MethodPost, "/experimental/control-plane/move-session", move, nil)
}

// Truncate deletes the messages itself. A revert would compare ids, and ours do
// not sort.
func (a api) Truncate(ctx context.Context, s opencode.Session, message string) error {
	type entry struct{ Info struct{ ID string } }
	var messages []entry
	if err := a.Do(ctx, http.MethodGet, at(s, "/message"), nil, &messages); err != nil {
		return err
	}
	from := slices.IndexFunc(messages, func(m entry) bool { return m.Info.ID == message })
	if from < 0 {
		return opencode.ErrNoMessage
	}
	for _, m := range slices.Backward(messages[from:]) {
		if err := a.Do(ctx, http.MethodDelete, at(s, "/message/"+m.Info.ID), nil, nil); err != nil {
			return err
		}
	}
	return nil
}
