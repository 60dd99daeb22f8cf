package paths

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// InstanceVariable names a private daemon, in place of the user's. It has its own
// sessions, and shares the settings, the logins and OpenCode's databases.
const InstanceVariable = "OCRUN_INSTANCE"

const instances = "instances"

// For returns the layout of an instance, which is "" for the user's daemon.
func (l Layout) For(instance string) Layout {
	l.Instance = instance
	// XDG_RUNTIME_DIR is not used: cron lacks it, and must find the same daemon.
	if l.Run = filepath.Join(l.Records(), "run"); len(l.Run) > longestRunDir {
		sum := sha256.Sum256([]byte(l.Records()))
		l.Run = fmt.Sprintf("/tmp/ocrun-%d-%x", os.Getuid(), sum[:8])
	}
	return l
}

// Instances has a directory for each private daemon.
func (l Layout) Instances() string { return filepath.Join(l.State, instances) }

// Records is the part of State that is this daemon's alone.
func (l Layout) Records() string { return l.own(l.State) }

// Workplaces is the part of Data that is this daemon's alone.
func (l Layout) Workplaces() string { return l.own(l.Data) }

// AgentPlaces holds the worktrees and the temporary files of every daemon's sessions.
func (l Layout) AgentPlaces() []string {
	l.Instance = ""
	return []string{l.Worktree(""), l.Scratch(""), filepath.Join(l.Data, instances)}
}

func (l Layout) own(shared string) string {
	if l.Instance == "" {
		return shared
	}
	return filepath.Join(shared, instances, l.Instance)
}
