package api

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"iter"
	"log/slog"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ocrun/ocrun"
)

type listInput struct {
	WithUserStore
	All   bool `query:"all" doc:"Include the conversations that ocrun did not start."`
	Fleet bool `query:"fleet" doc:"Include the sessions that are queued on the fleet, or on its other nodes."`
	Limit int  `query:"limit" minimum:"0" doc:"Only the newest so many."`
}

func (a *API) addList() {
	op := operation("list", "GET /v1/sessions", "List the sessions, the newest first")
	op.Responses = a.responses("An array with a session on each line.", "application/json", reflect.TypeFor[[]ocrun.Session]())
	huma.Register(a.huma, op, func(ctx context.Context, in *listInput) (*huma.StreamResponse, error) {
		sessions, err := a.list(ctx, in)
		if err != nil {
			return nil, asError(ctx, err)
		}
		return &huma.StreamResponse{Body: func(out huma.Context) {
			out.SetHeader("Content-Type", "application/json")
			writeArray(out.BodyWriter(), sessions)
		}}, nil
	})
}

// list yields each session as JSON. Unless there are others to sort in, that is
// what the store holds, so the daemon neither decodes a long list nor keeps it.
func (a *API) list(ctx context.Context, in *listInput) (_ iter.Seq2[string, error], err error) {
	var others []ocrun.Session
	if in.Fleet {
		if others, err = a.Fleet.Elsewhere(ctx); err != nil {
			return nil, err
		}
	}
	if !in.All && len(others) == 0 {
		return a.supervisor.Store.Summaries(in.Limit), nil
	}
	list := a.supervisor.List
	if in.All {
		list = a.history(in.WithUserStore).List
	}
	own, err := list(ctx, in.Limit)
	return func(yield func(string, error) bool) {
		for _, session := range newest(own, others, in.Limit) {
			if encoded, err := json.Marshal(session); !yield(string(encoded), err) {
				return
			}
		}
	}, err
}

// newest merges two lists. A job that this machine has just taken may be in both.
func newest(own, others []ocrun.Session, limit int) []ocrun.Session {
	listed := make(map[string]bool, len(own))
	for _, session := range own {
		listed[session.ID] = true
	}
	all := append(own, slices.DeleteFunc(others, func(s ocrun.Session) bool { return listed[s.ID] })...)
	slices.SortStableFunc(all, func(a, b ocrun.Session) int { return b.Created.Compare(a.Created) })
	if limit > 0 {
		return all[:min(len(all), limit)]
	}
	return all
}

// writeArray puts each element on a line of its own. It leaves the array open
// after a failure, so that no reader takes a part for the whole.
func writeArray(w io.Writer, elements iter.Seq2[string, error]) {
	out := bufio.NewWriterSize(w, sendBuffer)
	defer out.Flush()
	_ = out.WriteByte('[') // a bufio.Writer keeps its first error
	separator := "\n"
	for element, err := range elements {
		if err != nil {
			slog.Error("cannot list the sessions", "error", err)
			return
		}
		_, _ = out.WriteString(separator)
		if _, err := out.WriteString(element); err != nil {
			return
		}
		separator = ",\n"
	}
	_, _ = out.WriteString("\n]\n")
}
