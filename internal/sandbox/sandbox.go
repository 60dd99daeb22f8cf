// Package sandbox confines an agent's shell commands and sees that none of its
// processes outlives its turn.
//
//	OpenCode ── shim ──socket──▶ daemon ──lifeline──▶ keeper
//	                               │                    └─ spawner ─┬─ command   one Landlock
//	                               └──────requests──────────▶       └─ command   domain
//
// [Bounds] says what a session may touch, for commands and file tools alike. A
// [Box] runs one turn's commands within them. [ServeShim] receives those
// commands from OpenCode. A [Guard] undoes what Landlock cannot prevent.
// [Supervise] ties an unconfined process tree to the daemon's life, and
// [HostEnv] keeps such a process from running what an agent has planted.
//
// The keeper, the spawner and the shim are the running executable itself: see
// package child.
package sandbox

import "errors"

// ErrUnsupported is returned by [Open] where the system cannot confine commands.
var ErrUnsupported = errors.New("this system has no Landlock (Linux 5.13 or later) to confine commands: " +
	"to run them unconfined, set `enabled = false` under [sandbox] in config.toml")

// Support is what this system can enforce.
type Support struct {
	ABI     int      // Landlock's version; 0 when there is none
	Missing []string // what does not hold here, in plain words
}

// The Landlock versions that brought something we use.
const (
	abiRefer       = 2
	abiTruncate    = 3
	abiScopes      = 6
	abiUnixSockets = 9
)

// Probe asks the kernel what it can enforce.
func Probe() Support { return supportAt(landlockABI()) }

func supportAt(abi int) Support {
	if abi == 0 {
		return Support{Missing: []string{"commands cannot be confined at all (needs Linux 5.13 with Landlock enabled)"}}
	}
	s := Support{ABI: abi}
	for _, gap := range []struct {
		closedBy int
		text     string
	}{
		{abiRefer, "commands cannot rename or link a file into another directory, which breaks some tools (needs Linux 5.19)"},
		{abiTruncate, "commands can empty files outside the workspace (needs Linux 6.2)"},
		{abiScopes, "commands can signal your other processes and connect to abstract unix sockets (needs Linux 6.12)"},
		{abiUnixSockets, "commands can connect to your unix sockets, such as Docker's, tmux's or ssh-agent's (needs Landlock ABI 9)"},
	} {
		if abi < gap.closedBy {
			s.Missing = append(s.Missing, gap.text)
		}
	}
	return s
}
