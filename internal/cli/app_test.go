package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ocrun/ocrun"
)

// rig is an app with buffers for streams and canned replies for a daemon, to
// test what the CLI alone decides. The suite in e2e has the real daemon.
type rig struct {
	*app
	t        *testing.T
	out, err bytes.Buffer
	api      *http.ServeMux
	job      ocrun.Job // the last one submitted
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, api: http.NewServeMux()}
	r.app = &app{
		stdin:  strings.NewReader(""),
		stdout: &stream{to: &r.out},
		stderr: &stream{to: &r.err},
		client: &ocrun.Client{Env: []string{"HOME=/home/u"}, Dir: t.TempDir(), Transport: r},
	}
	r.api.HandleFunc("POST /v1/sessions", func(w http.ResponseWriter, req *http.Request) {
		if err := json.NewDecoder(req.Body).Decode(&r.job); err != nil {
			t.Error(err)
		}
		_ = json.NewEncoder(w).Encode(ocrun.Receipt{Session: "s1", Message: "m1"})
	})
	return r
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	r.api.ServeHTTP(recorder, req)
	return recorder.Result(), req.Context().Err()
}

func (r *rig) replies(pattern string, value any) {
	r.api.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		if failure, ok := value.(*ocrun.Error); ok {
			w.WriteHeader(failure.GetStatus())
		}
		_ = json.NewEncoder(w).Encode(value)
	})
}

// lists lays sessions out as the daemon does, one a line.
func (r *rig) lists(sessions ...ocrun.Session) {
	r.api.HandleFunc("GET /v1/sessions", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "[")
		for i, session := range sessions {
			data, _ := json.Marshal(session)
			_, _ = fmt.Fprintf(w, "%s\n%s", ","[:min(i, 1)], data)
		}
		_, _ = io.WriteString(w, "\n]\n")
	})
}

func streams[T any](r *rig, pattern string, values ...T) {
	r.api.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		for _, value := range values {
			data, _ := json.Marshal(value)
			_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		}
		_, _ = io.WriteString(w, "event: end\ndata: {}\n\n")
	})
}

// turn makes the next turn consist of events and end with result.
func (r *rig) turn(result ocrun.Result, events ...ocrun.Event) {
	streams(r, "GET /v1/sessions/s1/messages/m1/events", append(events, ocrun.Event{Type: ocrun.EventTurnEnded, Result: &result})...)
}

func (r *rig) exits(want int, args ...string) {
	r.t.Helper()
	r.exitsIn(r.t.Context(), want, args...)
}

func (r *rig) exitsIn(ctx context.Context, want int, args ...string) {
	r.t.Helper()
	if got := r.execute(ctx, args); got != want {
		r.t.Errorf("ocrun %.100q exited %d, want %d\nstderr: %s", args, got, want, &r.err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func contains(t *testing.T, text *bytes.Buffer, want string) {
	t.Helper()
	if !strings.Contains(text.String(), want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}
