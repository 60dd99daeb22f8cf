package ocrun

import "time"

// Mode is the way in which a session drives OpenCode.
type Mode string

// The modes of a session.
const (
	ModeServer   Mode = "server"   // a warm `opencode serve`, shared between sessions
	ModeHeadless Mode = "headless" // one `opencode run` for each turn
	ModeTerminal Mode = "terminal" // ModeServer with the native TUI
)

// State is what a session is doing. It is independent of its [Liveness].
type State string

// The states of a session.
const (
	StateQueued   State = "queued" // a message waits for a free slot
	StateRunning  State = "running"
	StateIdle     State = "idle"
	StateAsking   State = "asking"   // it needs a person
	StateAwaiting State = "awaiting" // it proposes a merge or a close
	StateParked   State = "parked"
	StateError    State = "error"
)

// Liveness says whether a session can be reached.
type Liveness string

// The degrees of liveness.
const (
	LivenessStarting Liveness = "starting"
	LivenessOnline   Liveness = "online"  // running, or asleep and able to wake
	LivenessOffline  Liveness = "offline" // stopped
	LivenessUnknown  Liveness = "unknown"
)

// Session is a conversation with an agent. It sleeps between turns.
type Session struct {
	ID        string   `json:"id"`
	NativeID  string   `json:"native_id" doc:"OpenCode's id for the conversation."`
	Title     string   `json:"title" doc:"The start of the first prompt."`
	Mode      Mode     `json:"mode"`
	State     State    `json:"state"`
	Liveness  Liveness `json:"liveness"`
	Directory string   `json:"directory" doc:"Where the agent works."`
	Project   string   `json:"project" doc:"Where it was started. With a worktree, this differs from directory."`
	Branch    string   `json:"branch"`
	// CostUSD covers every turn that has ended. It is nil if the model has no price.
	CostUSD *float64 `json:"cost_usd"`
	Model   string   `json:"model,omitempty"`
	Agent   string   `json:"agent,omitempty"`
	Policy  string   `json:"policy,omitempty"`
	Profile string   `json:"profile,omitempty"`
	Account string   `json:"account,omitempty"`
	Parent  string   `json:"parent,omitempty" doc:"The session whose agent created this one."`
	Node    string   `json:"node,omitempty" doc:"The fleet node that holds it, if that is another machine."`
	Turns   int      `json:"turns"`
	Owed    int      `json:"owed" doc:"Accepted messages whose turn has not ended."`
	Outcome Outcome  `json:"outcome,omitempty" doc:"How the last turn ended."`
	// Activity is the running turn's latest tool call.
	Activity string `json:"activity,omitempty"`
	// TurnCostUSD is what the running turn has cost so far, on top of CostUSD.
	TurnCostUSD float64 `json:"turn_cost_usd,omitempty"`
	// Needs is the kind of the oldest request that waits for a person.
	Needs       RequestKind  `json:"needs,omitempty"`
	Declaration *Declaration `json:"declaration,omitempty"`
	Created     time.Time    `json:"created"`
	Updated     time.Time    `json:"updated"`
}

// Detail is a session with its messages and its last Result.
type Detail struct {
	Session
	Seq      int64      `json:"seq" doc:"Its last event: follow from there."`
	Messages []Delivery `json:"messages"`
	Result   *Result    `json:"result,omitempty"`
}

// DeliveryStatus is how far an accepted message has come.
type DeliveryStatus string

// The stages of an accepted message.
const (
	DeliveryOwed      DeliveryStatus = "owed"      // OpenCode's store does not show it yet
	DeliveryDelivered DeliveryStatus = "delivered" // it is part of the conversation
	DeliveryFailed    DeliveryStatus = "failed"    // it could not be delivered
	DeliveryWithdrawn DeliveryStatus = "withdrawn" // it was interrupted before its turn
)

// Delivery is the fate of one accepted message.
type Delivery struct {
	ID       string         `json:"id"`
	Summary  string         `json:"summary" doc:"The start of its text."`
	Status   DeliveryStatus `json:"status"`
	Steer    bool           `json:"steer,omitempty"`
	Turn     int            `json:"turn,omitempty" doc:"Absent until its turn starts."`
	Outcome  Outcome        `json:"outcome,omitempty"`
	Accepted time.Time      `json:"accepted"`
}

// Intent is what an agent declares when it stops.
type Intent string

// The intents of a [Declaration].
const (
	IntentDone Intent = "done"
	IntentAsk  Intent = "ask"
	IntentPark Intent = "park"
)

// The proposals that may come with [IntentDone].
const (
	ProposeMerge = "merge"
	ProposeClose = "close"
)

// Declaration is an agent's own word on why it stopped.
type Declaration struct {
	Intent  Intent `json:"intent" enum:"done,ask,park"`
	Propose string `json:"propose,omitempty" enum:"merge,close"`
	Note    string `json:"note,omitempty" maxLength:"4000"`
}

// Diff is what an agent changed, its uncommitted edits included.
type Diff struct {
	Files []FileChange `json:"files"`
	Patch string       `json:"patch"`
	// Truncated means that Patch lacks its end. Files is whole.
	Truncated bool `json:"truncated,omitempty"`
}

// FileChange is one file of a [Diff].
type FileChange struct {
	Path      string `json:"path"`
	Status    string `json:"status"`
	Additions int    `json:"additions"`
	Deletions int    `json:"deletions"`
}

// Merged says where a session's work went.
type Merged struct {
	Branch string `json:"branch"`
	Into   string `json:"into"`
	Commit string `json:"commit"`
	// UpToDate means that Into had all of the work already.
	UpToDate bool `json:"up_to_date,omitempty"`
}

// Rewound says what a rewind undid.
type Rewound struct {
	Turns    int      `json:"turns" doc:"How many turns remain."`
	Restored []string `json:"restored" doc:"The files that were put back."`
	Notes    []string `json:"notes,omitempty"`
}

// Collected says which sessions a garbage collection closed, and which it kept.
type Collected struct {
	Closed []string          `json:"closed"`
	Kept   map[string]string `json:"kept" doc:"The reason, by session id."`
}
