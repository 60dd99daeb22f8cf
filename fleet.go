package ocrun

import "time"

// Node is a machine in the fleet.
type Node struct {
	Name   string   `json:"name"`
	Labels []string `json:"labels" doc:"A job may also ask for its name as a label."`
	// Capacity is 0 for a machine that only submits and watches.
	Capacity int  `json:"capacity" doc:"How many sessions may work at once before it stops taking jobs."`
	Busy     int  `json:"busy" doc:"Its fleet sessions that are in a turn, or about to be."`
	Draining bool `json:"draining"`
	// Liveness is online, unknown if it does not answer, or offline if it has
	// left or been revoked.
	Liveness Liveness  `json:"liveness"`
	Self     bool      `json:"self" doc:"It is this machine."`
	Version  string    `json:"version"`
	Started  time.Time `json:"started"`
}

// Membership is how a machine joins a fleet.
type Membership struct {
	Invitation string   `json:"invitation" doc:"From ocrun fleet invite. It is a secret."`
	Labels     []string `json:"labels,omitempty"`
	Capacity   int      `json:"capacity" minimum:"0" maximum:"10000"`
}

// FleetJob is a [Job] as it travels on the fleet's queue. It names no file of
// any machine, and has no environment. Its zero fields are the node's to choose.
type FleetJob struct {
	Prompt
	Remote string `json:"remote"`
	Commit string `json:"commit"`
	// Subdir is where in the repository the agent works.
	Subdir string `json:"subdir,omitempty"`

	Model   string `json:"model,omitempty"`
	Variant string `json:"variant,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// System joins the system prompt: the profile's persona and context.
	System []string `json:"system,omitempty"`
	// Presets and PolicyText apply on top of the node's own policy.
	Presets         []string `json:"presets,omitempty"`
	PolicyText      string   `json:"policy_text,omitempty"`
	ApprovalTimeout Duration `json:"approval_timeout,omitempty"`
	Setup           string   `json:"setup,omitempty"`
	Check           string   `json:"check,omitempty"`
	Declare         bool     `json:"declare,omitempty"`
	Retry           int      `json:"retry,omitempty"`
	// Without turns off what the node's profile would supply, as in [Job].
	Without []string `json:"without,omitempty"`
}
