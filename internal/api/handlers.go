package api

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/ocrun/ocrun"
)

// Serve and Answer are handlers that stand in front of an operation, and so must
// answer as it would.

// Serve is a handler that may fail. An error that wraps [http.ErrAbortHandler]
// says that it has answered already.
type Serve func(http.ResponseWriter, *http.Request) error

func (serve Serve) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := serve(w, r); err != nil && !errors.Is(err, http.ErrAbortHandler) {
		WriteError(w, asError(r.Context(), err))
	}
}

// Answer is a handler that gives one JSON value.
type Answer func(*http.Request) (any, error)

func (answer Answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := answer(r)
	if err != nil {
		WriteError(w, asError(r.Context(), err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the caller has left
}

// Decode reads a request's body.
func Decode[T any](r *http.Request) (value T, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxPromptBody)).Decode(&value); err != nil {
		return value, ocrun.ErrRefused.Errorf("cannot read the request: %v", err)
	}
	return value, nil
}
