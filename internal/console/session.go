package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
)

// heading is the top of every page of one session.
type heading struct {
	ocrun.Detail
	Tab   string
	Place string
}

// Busy reports whether a turn is running or about to.
func (h heading) Busy() bool { return h.Owed > 0 && h.Liveness != ocrun.LivenessOffline }

// InWorktree reports whether there is a branch to merge.
func (h heading) InWorktree() bool { return h.Branch != "" && h.Directory != h.Project }

func (c *Console) sessionView(r *http.Request, tab string) (view, heading, error) {
	detail, err := c.client.Session(r.Context(), r.PathValue("id"))
	v := view{template: tab, Title: cmp.Or(detail.Title, detail.ID), Section: "board"}
	return v, heading{Detail: detail, Tab: tab, Place: c.tilde(detail.Project)}, err
}

type sessionData struct {
	Heading      heading
	Conversation conversation
	// Unreadable says why there is no Conversation. The controls still work.
	Unreadable error
	// Draft is what the model is saying, which OpenCode has not stored yet.
	Draft    string
	Owed     []ocrun.Delivery
	Requests []card
}

func (c *Console) session(r *http.Request) (view, error) {
	ctx := r.Context()
	v, h, err := c.sessionView(r, "session")
	if err != nil {
		return v, err
	}
	data := &sessionData{Heading: h}
	v.data, v.Follows = data, h.ID
	data.Conversation, data.Unreadable = c.conversation(ctx, h.ID, r.URL.Query())
	data.Owed = slices.DeleteFunc(h.Messages, func(m ocrun.Delivery) bool {
		return m.Status != ocrun.DeliveryOwed || m.Turn != 0 && data.Conversation.hasPromptSince(m.Accepted)
	})
	if h.Busy() && !data.Conversation.Later {
		if data.Draft, err = c.draft(ctx, h.ID, h.Seq); err != nil {
			return v, err
		}
		if data.Conversation.endsWith(data.Draft) {
			data.Draft = ""
		}
	}
	requests, err := c.client.Requests(ctx, h.ID)
	for _, request := range requests {
		data.Requests = append(data.Requests, card{Request: request, Elsewhere: request.Session != h.ID})
	}
	return v, err
}

// draft returns what the model has said since it last did anything else.
func (c *Console) draft(ctx context.Context, id string, seq int64) (string, error) {
	for window := int64(64); ; window *= 8 {
		events, err := collect(c.client.Events(ctx, id, max(0, seq-window), false))
		var text strings.Builder
		whole := window >= seq
		for _, event := range events {
			switch event.Type {
			case ocrun.EventText:
				if event.Subagent == "" {
					text.WriteString(event.Text)
				}
			case ocrun.EventTurnStarted, ocrun.EventTurnEnded, ocrun.EventContinued, ocrun.EventRetry,
				ocrun.EventToolStarted, ocrun.EventToolDenied, ocrun.EventToolEnded:
				text.Reset()
				whole = true
			}
		}
		if whole || err != nil {
			return text.String(), err
		}
	}
}

// foreignConversation shows a sub-agent's conversation, or one that ocrun did not start.
func (c *Console) foreignConversation(r *http.Request) (view, error) {
	shown, err := c.conversation(r.Context(), ocrun.LocatorPrefix+r.PathValue("id"), r.URL.Query())
	return view{template: "foreign", data: shown, Title: shown.Title, Section: "board"}, err
}

// diff is not live: each look runs git.
func (c *Console) diff(r *http.Request) (view, error) {
	v, h, err := c.sessionView(r, "diff")
	if err != nil {
		return v, err
	}
	data := struct {
		Heading              heading
		Diff                 ocrun.Diff
		Additions, Deletions int
		Unreadable           error
	}{Heading: h}
	data.Diff, data.Unreadable = c.client.Diff(r.Context(), h.ID)
	for _, file := range data.Diff.Files {
		data.Additions += file.Additions
		data.Deletions += file.Deletions
	}
	v.data = data
	return v, nil
}

func (c *Console) send(ctx context.Context, f form) (done, error) {
	receipt, err := c.client.Send(ctx, f.path("id"), ocrun.Prompt{Text: f.Get("prompt"), Steer: f.Has("steer")})
	return done{Notice: strings.Join(receipt.Warnings, " ")}, err
}

func (c *Console) control(ctx context.Context, f form) (done, error) {
	switch id := f.path("id"); f.path("verb") {
	case "interrupt":
		_, err := c.client.Interrupt(ctx, id)
		return done{Notice: "Interrupted."}, err
	case "stop":
		_, err := c.client.Stop(ctx, id)
		return done{Notice: "Stopped. Everything is kept."}, err
	case "resume":
		_, err := c.client.Resume(ctx, id)
		return done{Notice: "Resumed."}, err
	case "fork":
		fork, err := c.client.Fork(ctx, id)
		return done{Notice: "This is a fork of " + id + ".", Next: sessionPage(fork.ID)}, err
	case "merge":
		merged, err := c.client.Merge(ctx, id)
		if merged.UpToDate {
			return done{Notice: fmt.Sprintf("Nothing to merge: %s has all of %s.", merged.Into, merged.Branch)}, err
		}
		return done{Notice: fmt.Sprintf("Merged %s into %s at %.8s.", merged.Branch, merged.Into, merged.Commit)}, err
	case "close":
		_, err := c.client.CloseSession(ctx, id, f.Has("force"))
		return done{Notice: "Closed " + id + ".", Next: "."}, err
	default:
		return done{}, ocrun.ErrNotFound.Errorf("there is no such action")
	}
}
