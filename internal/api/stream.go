package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// feed is a stream of values.
type feed[T any] struct {
	values iter.Seq2[T, error]
	// id is a value's place, for Last-Event-ID. It may be nil.
	id func(T) int64
	// live sends each value at once, since the next may be long in coming.
	live bool
}

// Resumable is the input of a stream that can be taken up where it was cut.
type Resumable struct {
	After       int64 `query:"after" minimum:"0" doc:"Start after this id."`
	LastEventID int64 `header:"Last-Event-ID" doc:"The same, as an EventSource sends it."`
}

func (r Resumable) after() int64 { return max(r.After, r.LastEventID) }

// handleStream adds an operation that answers with server-sent events: one for
// each value, and then one named "end" or "error".
func handleStream[In, T any](a *API, op huma.Operation, open func(context.Context, *In) (feed[T], error)) {
	op.Responses = a.responses("Server-sent events, each with this as its data. The last is named end, or error with an Error.",
		"text/event-stream", reflect.TypeFor[T]())
	huma.Register(a.huma, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		f, err := open(ctx, in)
		if err != nil {
			return nil, asError(ctx, err)
		}
		return &huma.StreamResponse{Body: func(out huma.Context) {
			out.SetHeader("Content-Type", "text/event-stream")
			out.SetHeader("Cache-Control", "no-store")
			f.send(ctx, out.BodyWriter().(http.ResponseWriter))
		}}, nil
	})
}

// responses describes the reply of an operation that writes it itself.
func (a *API) responses(description, contentType string, of reflect.Type) map[string]*huma.Response {
	return map[string]*huma.Response{"200": {
		Description: description,
		Content:     map[string]*huma.MediaType{contentType: {Schema: a.huma.OpenAPI().Components.Schemas.Schema(of, true, "")}},
	}}
}

// sendBuffer is for a reply that may be long.
const sendBuffer = 32 << 10

// send needs no check of each write: a bufio.Writer keeps its first error.
func (f feed[T]) send(ctx context.Context, w http.ResponseWriter) {
	out := bufio.NewWriterSize(w, sendBuffer)
	defer out.Flush()
	encoder := json.NewEncoder(out)
	write := func(value any) error {
		_, _ = out.WriteString("data: ")
		if err := encoder.Encode(value); err != nil {
			return err
		}
		return out.WriteByte('\n')
	}
	flush := func() bool { return !f.live || out.Flush() == nil && http.NewResponseController(w).Flush() == nil }
	flush()
	for value, err := range f.values {
		if err != nil {
			_, _ = out.WriteString("event: error\n")
			_ = write(asError(ctx, err))
			return
		}
		if f.id != nil {
			_, _ = fmt.Fprintf(out, "id: %d\n", f.id(value))
		}
		if write(&value) != nil || !flush() {
			return
		}
	}
	_, _ = out.WriteString("event: end\ndata: {}\n\n")
}
