package ocrun

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"time"
)

// stream yields the values of one stream of server-sent events. The daemon ends
// each with an "end" or an "error" event, so a cut is told from a finish.
func stream[T any](ctx context.Context, c *Client, path string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := readStream(ctx, c, path, func(value T) bool { return yield(value, nil) }); err != nil {
			var zero T
			yield(zero, err)
		}
	}
}

func readStream[T any](ctx context.Context, c *Client, path string, each func(T) bool) error {
	return readEvents(ctx, c, http.MethodGet, path, nil, each)
}

func readEvents[T any](ctx context.Context, c *Client, method, path string, in any, each func(T) bool) error {
	var name string
	return c.readLines(ctx, method, path, in, func(line []byte) (more bool, err error) {
		switch field, data, _ := bytes.Cut(line, []byte(": ")); {
		case string(field) == "event":
			name = string(data)
		case string(field) != "data":
		case name == "end":
			return false, io.EOF
		case name == "error":
			failure := new(Error)
			if err := json.Unmarshal(data, failure); err != nil {
				return false, err
			}
			return false, failure
		default:
			var value T
			err := c.decode(data, &value)
			return err == nil && each(value), err
		}
		return true, nil
	})
}

// readLines passes each line of a reply to each, which returns [io.EOF] for the
// last. A reply that ends before then was cut.
func (c *Client) readLines(ctx context.Context, method, path string, in any, each func(line []byte) (more bool, err error)) error {
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	lines := bufio.NewReaderSize(body, 32<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			var rest []byte
			line = bytes.Clone(line)
			rest, err = lines.ReadBytes('\n')
			line = append(line, rest...)
		}
		if err != nil {
			return lost(ctx, err)
		}
		if more, err := each(line[:len(line)-1]); errors.Is(err, io.EOF) {
			_, _ = io.Copy(io.Discard, lines) // frees the connection for the next call
			return nil
		} else if !more {
			return err
		}
	}
}

// persist repeats a call that is safe to repeat while the daemon is lost to a
// crash or an upgrade. The repeat starts the next daemon.
func (c *Client) persist(ctx context.Context, attempt func() error) error {
	const tries, healthyAfter = 10, 5 * time.Second
	for failures := 0; ; failures++ {
		began := time.Now()
		err := attempt()
		if time.Since(began) > healthyAfter {
			failures = 0
		}
		if !errors.Is(err, ErrUnavailable) || c.NoStart || failures == tries {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Duration(failures) * 25 * time.Millisecond):
		}
	}
}
