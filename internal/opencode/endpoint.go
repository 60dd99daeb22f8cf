package opencode

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tmaxmax/go-sse"
)

// An event may carry a whole message with its attachments.
const maxEventBytes = 128 << 20

// Endpoint is where a server listens.
type Endpoint struct {
	URL, Password string
	// Env is the server's environment.
	Env    []string
	Client *http.Client
}

// StatusError is a server's refusal of a request.
type StatusError struct {
	Status        int
	Request, Body string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("opencode answered %s with %d: %s", e.Request, e.Status, e.Body)
}

// IsNotFound reports whether a server answered 404.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && refusal.Status == http.StatusNotFound
}

// Do sends in as JSON and decodes the reply into out. Either may be nil.
func (e Endpoint) Do(ctx context.Context, method, path string, in, out any) error {
	body, err := e.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(data, out)
}

// Stream passes on the data of each server-sent event. It never returns nil.
func (e Endpoint) Stream(ctx context.Context, path string, each func(data []byte)) error {
	body, err := e.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
		if err != nil {
			return err
		}
		each([]byte(event.Data))
	}
	return io.ErrUnexpectedEOF
}

// Glean decodes what it can of a live event. Other events use the same names for
// other types, and the rest still decodes.
func Glean[T any](data []byte) *T {
	event := new(T)
	_ = json.Unmarshal(data, event)
	return event
}

func (e Endpoint) open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var payload bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&payload).Encode(in); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, e.URL+path, &payload)
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth("opencode", e.Password)
	req.Header.Set("Content-Type", "application/json")
	resp, err := e.Client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 2000))
	return nil, &StatusError{Status: resp.StatusCode, Request: method + " " + req.URL.Path, Body: string(text)}
}

// DataURL carries the file's bytes, so that OpenCode reads no path for it.
func (f File) DataURL() string {
	return "data:" + f.MIME + ";base64," + base64.StdEncoding.EncodeToString(f.Data)
}
