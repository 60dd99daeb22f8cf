package ocrun

import "time"

// LocatorPrefix, followed by OpenCode's own id, names any conversation: one of
// ocrun's, a sub-agent's, or one in the user's own OpenCode store.
const LocatorPrefix = "opencode://session/"

// View selects what a [Transcript] shows.
type View string

// The views of a conversation.
const (
	ViewAll          View = "all"
	ViewConversation View = "conversation" // what the user and the agent said
	ViewAnswer       View = "answer"       // the last assistant message, as a Result has it
	ViewCommands     View = "commands"     // shell commands and their output
	ViewChanges      View = "changes"      // the tool calls that changed files
)

// TranscriptOptions selects part of a conversation. The zero value selects all
// of it. A page costs what it holds, however long the conversation is.
type TranscriptOptions struct {
	View View
	// Tail keeps only the last so many messages of the view.
	Tail int
	// Before and After are ids of messages, to page from in either direction.
	Before, After string
	// Limit keeps only the first so many messages of the view.
	Limit int
	// MaxBytes bounds the messages as JSON, and MaxPartBytes each text in a part.
	// Reading goes back from the end, unless After or Limit is set.
	MaxBytes, MaxPartBytes int
	// Raw fills in [Message.Raw], for each message that was not cut.
	Raw bool
}

// Transcript is a conversation, or a stretch of one, oldest message first.
type Transcript struct {
	Session   string    `json:"session" doc:"ocrun's id for it, or else its opencode://session/ID."`
	NativeID  string    `json:"native_id"`
	Title     string    `json:"title"`
	Directory string    `json:"directory"`
	Messages  []Message `json:"messages"`
	Earlier   bool      `json:"earlier" doc:"A limit left out messages before the first."`
	Later     bool      `json:"later" doc:"A limit left out messages after the last."`
	Cut       bool      `json:"cut" doc:"A size limit shortened some part."`
}

// Update is one change to a conversation that is being followed.
type Update struct {
	// Message is new, or replaces the one with its id.
	Message *Message `json:"message,omitempty"`
	// Removed is the id of a message that a rewind took away.
	Removed string `json:"removed,omitempty"`
}

// SearchQuery looks for text in conversations and those of their sub-agents.
type SearchQuery struct {
	// Text is matched literally, whatever its case.
	Text string
	// Session confines the search to one id or locator.
	Session string
	// All adds the user's own OpenCode store.
	All   bool
	Since time.Time
	// Limit is the most matches to return: 50 by default.
	Limit int
	// Context is how many bytes to show on each side of a match: 80 by default.
	Context int
}

// Matches is what a search found, the most recently used session first.
type Matches struct {
	Matches []Match `json:"matches"`
	More    bool    `json:"more" doc:"The limit left out further matches."`
}

// Match is the first occurrence of the text in one part of a message.
type Match struct {
	Session  string    `json:"session" doc:"ocrun's id for it, or else its opencode://session/ID."`
	Title    string    `json:"title"`
	Subagent string    `json:"subagent,omitempty" doc:"The native id of the sub-agent in whose conversation it is."`
	Message  string    `json:"message"`
	Time     time.Time `json:"time"`
	Role     Role      `json:"role"`
	Part     PartType  `json:"part"`
	Tool     string    `json:"tool,omitempty"`
	Before   string    `json:"before"`
	Text     string    `json:"text"`
	After    string    `json:"after"`
}

// Grouping is what the rows of a [CostReport] stand for.
type Grouping string

// The ways to group cost.
const (
	BySession Grouping = "session"
	ByDay     Grouping = "day"
	ByModel   Grouping = "model"
	ByProject Grouping = "project"
	ByAccount Grouping = "account"
)

// Groupings lists the ways to group cost.
func Groupings() []Grouping { return []Grouping{BySession, ByDay, ByModel, ByProject, ByAccount} }

// CostQuery asks what was spent.
type CostQuery struct {
	By Grouping // BySession by default
	// Also asks for further groupings, which costs less than a report for each.
	Also  []Grouping
	Since time.Time
	// All adds the user's own OpenCode store.
	All bool
}

// CostReport is what was spent. Sub-agents count towards their session, and
// history that a fork or a migration copied counts once.
type CostReport struct {
	By Grouping `json:"by"`
	// TotalUSD sums the costs that are known. It is nil if there were model
	// calls and none has a price.
	TotalUSD *float64 `json:"total_usd"`
	Consumption
	// Rows are in order of date for [ByDay], and otherwise the dearest first.
	Rows []CostRow `json:"rows"`
	// Also has the rows of the further groupings that were asked for.
	Also map[Grouping][]CostRow `json:"also,omitempty"`
	// Missing says what the figures may lack, and why. It is empty if they are whole.
	Missing []string `json:"missing,omitempty" doc:"What the figures may lack, such as the spending on a node of the fleet that does not answer."`
}

// CostRow is one session, day, model, project or account of a [CostReport].
type CostRow struct {
	Key   string `json:"key" doc:"Empty when it is not known."`
	Title string `json:"title,omitempty"`
	// CostUSD is nil if none of the row's model calls has a price.
	CostUSD *float64 `json:"cost_usd"`
	Consumption
}

// Consumption is what a [CostReport] counts besides money.
type Consumption struct {
	Tokens    Tokens `json:"tokens"`
	Steps     int    `json:"steps" doc:"Model calls."`
	Unpriced  int    `json:"unpriced_steps" doc:"Model calls whose cost is not known, and so not in the sum."`
	EngagedMS int64  `json:"engaged_ms" doc:"Time that agents spent working."`
}
