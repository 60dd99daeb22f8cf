package gate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/patchtext"
	"github.com/ocrun/ocrun/internal/policy"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// With some arguments, a tool reaches further than what they name.

// overreach says why a call must not run, if it has such an argument.
func (t *Turn) overreach(c *call) (reason string) {
	switch {
	case c.Tool == "task":
		return t.foreign(c.Text("task_id"), c.Session)
	case c.Tool == "opencode_session_rename" && c.Text("sessionID") != c.Session:
		return t.foreign(c.Text("sessionID"), c.Session)
	case c.Tool == "grep":
		for _, request := range t.readings(c.requests) {
			// 2.x searches all that is beside a pipe or a socket.
			if info, err := os.Stat(request.Path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
				return "Only a file or a directory can be searched."
			}
		}
	case c.capability == policy.FileWrite:
		return t.overwrites(c)
	}
	return ""
}

// foreign refuses a conversation other than a sub-agent's of the caller. The tools
// would take any in the database, and one that runs has another session's bounds.
func (t *Turn) foreign(conversation, caller string) (reason string) {
	if conversation == "" {
		return ""
	}
	parent, err := t.ParentOf(conversation)
	if errors.Is(err, opencode.ErrNoSession) {
		return "" // the tool starts a new one, or fails
	}
	for err == nil && parent != "" && parent != caller {
		parent, err = t.ParentOf(parent)
	}
	if err != nil || parent != caller {
		return conversation + " is not one of your own sub-agents."
	}
	return ""
}

func (t *Turn) overwrites(c *call) (reason string) {
	for _, request := range t.readings(c.requests) {
		// 1.x makes each directory on the way, also one that it then leaves.
		if i := strings.LastIndex(request.Path, "/../"); i > 0 {
			if _, err := os.Stat(request.Path[:i]); err != nil {
				return "The path leads through a directory that does not exist: write it without \"..\"."
			}
		}
	}
	var removed []policy.Request
	for _, file := range patchtext.Split(c.Text("patchText")) {
		if file.Path != "" && (file.Action == patchtext.Delete || file.MovedTo != "") {
			removed = append(removed, policy.Request{Path: file.Path})
		}
	}
	for _, request := range t.readings(removed) {
		// It is a symlink itself that goes, wherever that leads.
		dir, name := filepath.Split(request.Path)
		if entry := filepath.Join(sandbox.Resolve(dir), name); !t.Bounds.CanWrite(entry) {
			return fmt.Sprintf("The sandbox refuses this: %s may not be removed.", entry)
		}
	}
	return ""
}

// onlyFile returns the glob that keeps a grep to its path, unless that is a
// directory. Given a file, or nothing that exists, 1.x searches all that is beside it.
func (t *Turn) onlyFile(c plugin.Call) string {
	if c.Tool != "grep" {
		return ""
	}
	path := filepath.Clean(t.absolute(c.Text("path")))
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return ""
	} else if err == nil {
		path = sandbox.Resolve(path)
	}
	glob := []rune{'/'}
	for _, r := range filepath.Base(path) {
		glob = append(glob, '\\', r)
	}
	return string(glob)
}
