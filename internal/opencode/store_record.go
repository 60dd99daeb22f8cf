package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/ocrun/ocrun"
)

// StoredTokens is a count of tokens as both majors write it.
type StoredTokens struct {
	Input, Output, Reasoning int64
	Cache                    struct{ Read, Write int64 }
}

// Tokens converts the count.
func (t StoredTokens) Tokens() ocrun.Tokens {
	return ocrun.Tokens{Input: t.Input, Output: t.Output, Reasoning: t.Reasoning, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write}
}

// StoredTime is a message's times as both majors write them.
type StoredTime struct{ Created, Completed int64 }

// Times converts them. A message that has not ended has a zero completed.
func (t StoredTime) Times() (created, completed time.Time) {
	if t.Completed != 0 {
		completed = time.UnixMilli(t.Completed)
	}
	return time.UnixMilli(t.Created), completed
}

// Decode reads the stored record of a message or a part.
func Decode(id string, data []byte, record any) error {
	if err := json.Unmarshal(data, record); err != nil {
		return Unknown("the record %s: %v", id, err)
	}
	return nil
}

// WithFields puts back into a stored JSON object the names and values that
// OpenCode keeps in columns, which gives the record of its message API.
func WithFields(object []byte, pairs ...string) json.RawMessage {
	out := []byte{'{'}
	for pair := range slices.Chunk(pairs, 2) {
		value, _ := json.Marshal(pair[1]) // a string always encodes
		out = append(append(append(out, `"`+pair[0]+`":`...), value...), ',')
	}
	return append(out, bytes.TrimPrefix(bytes.TrimSpace(object), []byte("{"))...)
}

// Fields is a JSON object whose shape is up to a model or a tool, so that a
// value of an unexpected type reads as absent.
type Fields map[string]json.RawMessage

// UnmarshalJSON implements [json.Unmarshaler].
func (f *Fields) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, (*map[string]json.RawMessage)(f))
	return nil
}

// Field returns a field's value, or zero if it is absent or of another type.
func Field[T any](f Fields, name string) T {
	var value, zero T
	if raw, ok := f[name]; !ok || json.Unmarshal(raw, &value) != nil {
		return zero
	}
	return value
}

// Arguments reads a tool's input, and picks the argument that best names the call.
func Arguments(input json.RawMessage) (arguments Fields, summary string) {
	_ = arguments.UnmarshalJSON(input)
	for _, name := range []string{"command", "pattern", "filePath", "path", "url", "query", "description", "name", "id"} {
		summary = cmp.Or(summary, Field[string](arguments, name))
	}
	return arguments, summary
}

// Answer gathers the last answer of a conversation from its messages, which
// it is given the newest first.
type Answer struct {
	// Message is the last assistant message, or nil if there is none yet.
	Message *ocrun.Message
	pieces  []string
}

// Add takes the next older message, and reports whether it needs another.
func (a *Answer) Add(m ocrun.Message) (more bool) {
	switch {
	case m.Info.Role == ocrun.RoleUser:
		return a.Message == nil || !slices.ContainsFunc(m.Parts, func(p ocrun.Part) bool { return p.Type == ocrun.PartText && !p.Synthetic })
	case m.Info.Role != ocrun.RoleAssistant || m.Info.Summary:
		return true
	case len(a.pieces) == 0:
		if a.Message = cmp.Or(a.Message, &m); FailedInSilence(m) {
			return true
		}
	case m.Info.Finish != "length" || slices.ContainsFunc(m.Parts, func(p ocrun.Part) bool { return p.Type == ocrun.PartTool }):
		return false
	}
	a.pieces = append(a.pieces, m.Text())
	return true
}

// FailedInSilence reports whether a model call failed before it produced anything, so
// that the message before it is still the answer. 1.x stores one for a call that a
// limit refuses, and 2.x does not.
func FailedInSilence(m ocrun.Message) bool {
	return len(m.Parts) == 0 && (m.Info.Error != nil || m.Info.Aborted)
}

// Text is the whole answer.
func (a *Answer) Text() string {
	var text []byte
	for _, piece := range slices.Backward(a.pieces) {
		text = append(text, piece...)
	}
	return string(text)
}

// Truncated reports whether the answer ended on the length limit.
func (a *Answer) Truncated() bool { return a.Message != nil && a.Message.Info.Finish == "length" }
