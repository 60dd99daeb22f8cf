package opencode

import (
	"context"
	"errors"
	"time"

	"github.com/ocrun/ocrun"
)

var (
	// ErrNoSession means that a store does not hold the session.
	ErrNoSession = errors.New("no such OpenCode session")
	// ErrNoMessage means that a session does not hold the message.
	ErrNoMessage = errors.New("no such message")
	// ErrSchema means that a store has tables, records or events of a form that
	// this version does not know, so that reading on could give wrong data.
	ErrSchema = errors.New("unknown form of OpenCode store")
)

// Store reads one OpenCode database. It never writes and never blocks the
// writer, and it is safe for concurrent use. A database that OpenCode has yet
// to create holds no sessions.
type Store interface {
	// Turn reads from the user message messageID to the end of the session.
	// It fails with [ErrNoSession]; a missing message is a zero TurnRecord.
	Turn(ctx context.Context, sessionID, messageID string) (TurnRecord, error)
	Exists(ctx context.Context, sessionID string) (bool, error)
	// SavedOutput reports whether OpenCode has saved a tool's output at path for
	// the session or one of its sub-agents. Nothing that a tool prints can fake that.
	SavedOutput(ctx context.Context, sessionID, path string) (bool, error)

	Conversation(ctx context.Context, sessionID string) (Conversation, error)
	Conversations(ctx context.Context) ([]Conversation, error)
	// Read passes messages to each until it returns false. The Tail continues
	// from the very moment that they show.
	Read(ctx context.Context, sessionID string, span Span, each func(ocrun.Message) bool) (Tail, error)
	// Sift passes to each, the newest first, the messages that have a record
	// whose JSON may match. It decodes no others.
	Sift(ctx context.Context, sessionID string, may func(record []byte) bool, each func(ocrun.Message) bool) error
	// Calls passes to each the sessions' model calls that began at or after
	// since, other than those copied from another session or major.
	Calls(ctx context.Context, sessions []Conversation, since time.Time, each func(session int, call Call)) error

	Close() error
}

// Conversation is a session as OpenCode's store lists it.
type Conversation struct {
	ID string
	// Parent is the conversation of which this is a sub-agent, if it is one.
	Parent           string
	Title, Directory string
	Created, Updated time.Time
}

// Span selects a stretch of a conversation.
type Span struct {
	// After and Before are ids of messages, which are themselves left out.
	After, Before string
	Backward      bool
	// Raw asks for [ocrun.Message.Raw].
	Raw bool
}

// Tail follows a conversation. It is not safe for concurrent use.
type Tail interface {
	// Next returns at once with the messages that were added, removed or
	// perhaps changed since the last call.
	Next(ctx context.Context) ([]ocrun.Update, error)
}

// Call is one model call.
type Call struct {
	Began time.Time
	// Took includes the call's tools. It is zero if the call never ended.
	Took  time.Duration
	Model string
	// Cost is also zero for a model that has no price.
	Cost   float64
	Tokens ocrun.Tokens
}

// TurnRecord is what a store shows of one message and all that came after it.
type TurnRecord struct {
	// Stored means that the message is whole in the conversation, or waits in
	// the inbox of 2.x.
	Stored bool
	// Shown means that a model call began after it entered the conversation.
	Shown bool
	// Pending means that it, or a later user message, has had no model call yet.
	Pending bool
	// Finished means that the store shows a regular end, as a crash does not.
	Finished bool
	Aborted  bool
	// Text is the last assistant message, never reasoning or a compaction's
	// summary. An answer that went on after the length limit is joined whole.
	Text string
	// Truncated means that the answer ended on the length limit.
	Truncated bool
	Failure   *ocrun.TurnError

	// Cost, Tokens and Steps cover compactions, and sub-agents at any depth.
	Cost   float64
	Tokens ocrun.Tokens
	Steps  int
}

// Count adds a model call to the record.
func (r *TurnRecord) Count(call Call) {
	r.Cost += call.Cost
	r.Tokens = r.Tokens.Add(call.Tokens)
	r.Steps++
}
