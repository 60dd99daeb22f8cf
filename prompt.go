package ocrun

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Limits on what one message may carry.
const (
	MaxPromptBytes     = 8 << 20
	MaxAttachmentBytes = 20 << 20 // all of a message's files together
)

// Duration is a [time.Duration] that is written as text, such as "1h30m" or "7d".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if count, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		parsed = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration: write it like 90s, 10m, 1h30m or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// Limits bound one turn, together with its sub-agents. A zero field takes its
// value from the session, the settings, or the default named here.
type Limits struct {
	MaxCostUSD  float64  `json:"max_cost_usd,omitempty" minimum:"0" doc:"No cap by default."`
	MaxSteps    int      `json:"max_steps,omitempty" minimum:"0" doc:"Model calls; 1000 by default."`
	Timeout     Duration `json:"timeout,omitempty" doc:"2h by default."`
	IdleTimeout Duration `json:"idle_timeout,omitempty" doc:"10m by default."`
}

// Attachment is a file that goes with a prompt.
type Attachment struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Prompt is one message to an agent.
type Prompt struct {
	// Text reaches the model byte for byte. With Command, it is the arguments.
	Text  string       `json:"prompt,omitempty"`
	Files []Attachment `json:"files,omitempty"`
	// Command names a slash command to expand.
	Command string `json:"command,omitempty"`
	// Key makes the request safe to repeat: the same key gives the first
	// request's message, and the same key with another prompt is refused.
	Key string `json:"key,omitempty" maxLength:"256"`
	// Steer sends the message into the running turn, if there is one.
	Steer bool `json:"steer,omitempty"`
	// Schema is a JSON Schema that the answer must fit.
	Schema json.RawMessage `json:"schema,omitempty"`
	Limits
	// Env is the caller's environment. The Client fills it in. It is kept in
	// memory only; without it, the user's login shell supplies one.
	Env []string `json:"env,omitempty"`
	// Attached ties the turn to the caller, who must watch it: the turn is
	// interrupted when the watch ends. [Client.Run] and [Client.Ask] set it.
	Attached bool `json:"attached,omitempty"`
}

// Job describes a new session and its first message. A zero field takes its
// value from an OCRUN_* variable, the profile, or the settings, in that order.
type Job struct {
	// Prompt may be empty in [ModeTerminal] only.
	Prompt
	// Directory is where the agent works. The Client defaults it to the
	// current directory.
	Directory string `json:"directory"`
	Worktree  bool   `json:"worktree,omitempty" doc:"Work in a private clone, on a branch of its own."`
	Base      string `json:"base,omitempty" doc:"Where the worktree starts; HEAD by default."`
	Profile   string `json:"profile,omitempty"`
	Account   string `json:"account,omitempty" doc:"An account, or a pool of them."`
	Mode      Mode   `json:"mode,omitempty"`
	Tmux      bool   `json:"tmux,omitempty" doc:"Show the session's turns in a tmux window."`
	Model     string `json:"model,omitempty" doc:"provider/model"`
	Variant   string `json:"variant,omitempty"`
	Agent     string `json:"agent,omitempty"`
	// Policy is a preset (workspace, review, ask) or the path of a file.
	Policy          string   `json:"policy,omitempty"`
	Restrict        string   `json:"restrict,omitempty" doc:"A preset that applies on top of the policy, and so can only tighten it."`
	ApprovalTimeout Duration `json:"approval_timeout,omitempty" doc:"3m by default."`
	Check           string   `json:"check,omitempty" doc:"A command that must pass before a turn may end."`
	Declare         bool     `json:"declare,omitempty" doc:"The agent must declare why it stops."`
	Retry           int      `json:"retry,omitempty" minimum:"0" doc:"How often a turn continues after a crash, an infrastructure error or a quota reset."`
	// Without turns off what the settings would supply: "check", "declare" or "retry".
	Without []string `json:"without,omitempty" enum:"check,declare,retry"`
	// Foreground says that the caller has a terminal. In [ModeTerminal] the TUI is
	// then left to the caller, and otherwise opens in a tmux window.
	Foreground bool `json:"foreground,omitempty"`
	// Fleet puts the job on the fleet's queue, for a node that has the Labels.
	Fleet  bool     `json:"fleet,omitempty"`
	Labels []string `json:"labels,omitempty"`
}

// Receipt proves that a message is safely stored.
type Receipt struct {
	Session string `json:"session"`
	// Message is empty for a session that starts without a prompt.
	Message string `json:"message"`
	// Seq is the session's last event before the message: watch from there.
	Seq int64 `json:"seq"`
	// Repeated is set when the Key named an earlier message.
	Repeated bool     `json:"repeated,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Attend is set when the caller is to open the TUI, with [Client.Attach].
	Attend bool `json:"attend,omitempty"`
}
