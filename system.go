package ocrun

import "time"

// Status describes the running daemon.
type Status struct {
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Socket  string    `json:"socket"`
	Log     string    `json:"log"`
	Running int       `json:"running" doc:"Turns in progress."`
	Queued  int       `json:"queued" doc:"Sessions that wait for a slot."`
	Servers []Server  `json:"servers"`
	// Goroutines shows a leak in a daemon that has run for long.
	Goroutines int `json:"goroutines"`
}

// Server is a warm OpenCode process.
type Server struct {
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Account string    `json:"account,omitempty"`
	Turns   int       `json:"turns" doc:"Turns in progress."`
	Started time.Time `json:"started"`
}

// Diagnosis is what the doctor found.
type Diagnosis struct {
	OK     bool           `json:"ok"`
	Checks []Check        `json:"checks"`
	Models []string       `json:"models" doc:"Those that have credentials."`
	Modes  []Capabilities `json:"modes"`
}

// Check is one finding of a [Diagnosis].
type Check struct {
	Name   string `json:"name" doc:"settings, binary, version, profile, credentials, gate or sandbox."`
	Status string `json:"status" enum:"ok,warn,fail"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Capabilities says what a mode can and cannot do here.
type Capabilities struct {
	Mode      Mode     `json:"mode"`
	Available bool     `json:"available"`
	Can       []string `json:"can"`
	Cannot    []string `json:"cannot"`
}

// Installation is an OpenCode that ocrun installed and then probed.
type Installation struct {
	Path    string `json:"path"`
	Version string `json:"version"`
}

// Profile is the part of a `[profile.NAME]` that a person picks it by.
type Profile struct {
	Name   string `json:"name"`
	Mode   Mode   `json:"mode,omitempty"`
	Model  string `json:"model,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Policy string `json:"policy,omitempty"`
}

// Account is an OpenCode data directory with logins of its own.
type Account struct {
	Name      string `json:"name"`
	Pool      string `json:"pool,omitempty"`
	Directory string `json:"directory"`
	// ExhaustedUntil is when its quota returns. It is zero while it has some.
	ExhaustedUntil time.Time `json:"exhausted_until,omitzero" required:"false"`
}

// Launch is a program for the caller to run on its own terminal, such as
// OpenCode's login or its TUI. Env is the whole environment, and may hold secrets.
type Launch struct {
	Args []string `json:"args"`
	Env  []string `json:"env"`
	Dir  string   `json:"dir"`
}
