package api

import (
	"context"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/history"
)

// WithUserStore is the input of an operation that may read the caller's own
// OpenCode store.
type WithUserStore struct {
	Store string `query:"store" pattern:"^/" patternDescription:"an absolute path" doc:"The database of the caller's own OpenCode, if it is not in the usual place. It is only read."`
}

func (a *API) history(in WithUserStore) *history.History {
	return history.New(a.supervisor.Layout, withFleet{a.supervisor, a.Fleet}, in.Store)
}

type transcriptInput struct {
	WithUserStore
	// It is not in the path, because a locator has slashes.
	Session      string     `query:"session" required:"true" doc:"A session's id, a unique prefix, last, or opencode://session/ID."`
	View         ocrun.View `query:"view" doc:"all, conversation, answer, commands or changes."`
	Tail         int        `query:"tail" doc:"Only the last so many messages."`
	Limit        int        `query:"limit" doc:"Only the first so many messages."`
	Before       string     `query:"before" doc:"Only the messages before the one with this id."`
	After        string     `query:"after" doc:"Only the messages after the one with this id."`
	MaxBytes     int        `query:"max_bytes" doc:"Only as many messages as fit in so many bytes."`
	MaxPartBytes int        `query:"max_part_bytes" doc:"Cut each text to so many bytes."`
	Raw          bool       `query:"raw" doc:"Add OpenCode's own record of each message."`
}

func (in *transcriptInput) options() ocrun.TranscriptOptions {
	return ocrun.TranscriptOptions{
		View: in.View, Tail: in.Tail, Limit: in.Limit, Before: in.Before, After: in.After,
		MaxBytes: in.MaxBytes, MaxPartBytes: in.MaxPartBytes, Raw: in.Raw,
	}
}

// InHistory is the input of an operation on many conversations.
type InHistory struct {
	WithUserStore
	All   bool      `query:"all" doc:"Include the conversations that ocrun did not start."`
	Since time.Time `query:"since"`
}

func (a *API) addHistory() {
	handle(a, operation("transcript", "GET /v1/transcript", "Read a conversation"),
		func(ctx context.Context, in *transcriptInput) (ocrun.Transcript, error) {
			return a.history(in.WithUserStore).Transcript(ctx, in.Session, in.options())
		})

	handleStream(a, operation("follow-transcript", "GET /v1/transcript/updates", "Read a conversation, and then each change to it"),
		func(ctx context.Context, in *transcriptInput) (feed[ocrun.Update], error) {
			return feed[ocrun.Update]{values: a.history(in.WithUserStore).Follow(ctx, in.Session, in.options()), live: true}, nil
		})

	handle(a, operation("search", "GET /v1/search", "Find text in conversations"),
		func(ctx context.Context, in *struct {
			InHistory
			Text    string `query:"text" required:"true" doc:"It is matched literally, in any case."`
			Session string `query:"session" doc:"Search only this session or locator."`
			Limit   int    `query:"limit" doc:"The most matches to return: 50 by default."`
			Context int    `query:"context" doc:"Bytes on each side of a match: 80 by default."`
		}) (ocrun.Matches, error) {
			q := ocrun.SearchQuery{Text: in.Text, Session: in.Session, All: in.All, Since: in.Since, Limit: in.Limit, Context: in.Context}
			return a.history(in.WithUserStore).Search(ctx, q)
		})

	handle(a, operation("cost", "GET /v1/cost", "Report what was spent"),
		func(ctx context.Context, in *struct {
			InHistory
			By   ocrun.Grouping   `query:"by" doc:"session, day, model, project or account."`
			Also []ocrun.Grouping `query:"also,explode" doc:"Further groupings, from the same reading."`
			Zone string           `query:"zone" doc:"The time zone of days, such as Europe/Paris: the daemon's by default."`
		}) (ocrun.CostReport, error) {
			return a.history(in.WithUserStore).Cost(ctx, ocrun.CostQuery{By: in.By, Also: in.Also, Since: in.Since, All: in.All}, in.Zone)
		})
}
