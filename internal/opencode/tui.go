package opencode

import (
	"context"
	"net/http"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
)

// A TUI is a major's terminal interface, which is only a client of its server.
type TUI interface {
	// Args open it on a server, and on s.ID if that is set. The password goes by
	// the environment: see [WithPassword]. With s.Directory, it may move there.
	Args(url string, s Session) []string
	// Companion returns a second client of the server on which a TUI works in a directory.
	Companion(server Endpoint, directory string) Companion

	// Route tells a Front what each of the TUI's requests means.
	Route(mux *http.ServeMux, f *Front)
	// Raise and Lower return the events that open and close a dialog, and Toast
	// the one that shows an error for a while.
	Raise(directory string, d Dialog) []any
	Lower(directory string, d Dialog) any
	Toast(directory, text string) any
}

// WithPassword returns env with the password on which a server and its TUI agree.
func WithPassword(env []string, password string) []string {
	env = environ.Without(env, func(name string) bool { return name == "OPENCODE_SERVER_USERNAME" })
	return environ.With(env, "OPENCODE_SERVER_PASSWORD="+password, "OPENCODE_PASSWORD="+password)
}

// A Desk carries out what a person does in a TUI. Conversations go by their
// native ids, and an error is shown to the person.
type Desk interface {
	// Session is what the TUI was opened on.
	Session() Session
	// Commands are the slash commands that Say can expand.
	Commands() []Command
	// Dialogs returns what waits for the person.
	Dialogs() []Dialog
	// Shows reports whether the TUI may read a conversation.
	Shows(ctx context.Context, conversation string) bool

	// Open creates a conversation, under id if the TUI has chosen one.
	Open(ctx context.Context, id string) (string, error)
	// Choose sets the agent, or the model and its variant, or both.
	Choose(ctx context.Context, choice Session) error
	// Say accepts a message, under its id if the TUI has chosen one.
	Say(ctx context.Context, conversation, message string, prompt ocrun.Prompt) error
	Interrupt(ctx context.Context, conversation string) error
	Reply(ctx context.Context, request string, reply ocrun.Reply) error
}

// Command is a slash command as a TUI lists it.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// A Dialog is one of the gate's requests, as a TUI shows it.
type Dialog struct {
	ocrun.Request
	// Conversation is where it appears: a sub-agent's request does so in its root's.
	Conversation string
}
