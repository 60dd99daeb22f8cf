// Package paths says where ocrun keeps its files.
package paths

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun/internal/environ"
)

// Layout is one user's set of directories.
type Layout struct {
	Home string
	// Settings is the path of config.toml.
	Settings string
	// State holds the stores, the token and the accounts. No agent may read it.
	State string
	// Data holds what agents use: worktrees, the shim and ocrun's own OpenCode.
	Data string
	// Run holds the daemon's sockets.
	Run string
	// Instance is the value of [InstanceVariable].
	Instance string
}

// A unix socket's path may have 103 bytes on macOS; this leaves room for a name.
const longestRunDir = 88

// From returns the layout that an environment describes.
func From(env []string) (Layout, error) {
	home := environ.Get(env, "HOME")
	if !filepath.IsAbs(home) {
		return Layout{}, errors.New("HOME is not set to an absolute path: ocrun keeps its state under it")
	}
	l := Layout{
		Home:     filepath.Clean(home),
		Settings: environ.Get(env, "OCRUN_CONFIG"),
		State:    filepath.Join(XDG(env, "XDG_STATE_HOME"), "ocrun"),
		Data:     filepath.Join(XDG(env, "XDG_DATA_HOME"), "ocrun"),
	}
	if l.Settings == "" {
		l.Settings = filepath.Join(XDG(env, "XDG_CONFIG_HOME"), "ocrun", "config.toml")
	}
	instance := environ.Get(env, InstanceVariable)
	if strings.ContainsAny(instance, "/.") {
		return Layout{}, fmt.Errorf("%s is %q, which is not the name of an instance: unset it", InstanceVariable, instance)
	}
	return l.For(instance), nil
}

// XDG returns the value of an XDG base directory variable, or its default.
func XDG(env []string, name string) string {
	if dir := environ.Get(env, name); filepath.IsAbs(dir) {
		return filepath.Clean(dir)
	}
	below := ".cache"
	switch name {
	case "XDG_CONFIG_HOME":
		below = ".config"
	case "XDG_DATA_HOME":
		below = ".local/share"
	case "XDG_STATE_HOME":
		below = ".local/state"
	}
	return filepath.Join(environ.Get(env, "HOME"), below)
}

// Expand makes a path as a person wrote it absolute: ~ is their home, and a
// relative path starts at base.
func (l Layout) Expand(base, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(l.Home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// Socket is where the daemon serves its API.
func (l Layout) Socket() string { return filepath.Join(l.Run, "api.sock") }

// Token is the file that holds the API's bearer token.
func (l Layout) Token() string { return filepath.Join(l.Records(), "token") }

// Lock is the file that the one daemon keeps locked.
func (l Layout) Lock() string { return filepath.Join(l.Records(), "daemon.lock") }

// Log is the daemon's log.
func (l Layout) Log() string { return filepath.Join(l.Records(), "daemon.log") }

// Store is ocrun's own SQLite file.
func (l Layout) Store() string { return filepath.Join(l.Records(), "ocrun.db") }

// Account is the XDG_DATA_HOME of a named account.
func (l Layout) Account(name string) string { return filepath.Join(l.State, "accounts", name) }

// Conversations is the directory of ocrun's own OpenCode databases.
func (l Layout) Conversations() string { return filepath.Join(l.State, "opencode") }

// Database is the OpenCode database of a major version and an account, which
// is "" for the user's own logins.
func (l Layout) Database(major int, account string) string {
	return filepath.Join(l.Conversations(), strings.TrimSuffix(fmt.Sprintf("v%d-%s", major, account), "-")+".db")
}

// Private is the directory of a session's files that its agent may not see.
func (l Layout) Private(session string) string {
	return filepath.Join(l.Records(), "sessions", session)
}

// Scratch is a session's TMPDIR.
func (l Layout) Scratch(session string) string { return filepath.Join(l.Workplaces(), "tmp", session) }

// Worktree is where a session's clone goes.
func (l Layout) Worktree(session string) string {
	return filepath.Join(l.Workplaces(), "worktrees", session)
}

// OpenCode is where `ocrun install` puts OpenCode.
func (l Layout) OpenCode() string { return filepath.Join(l.Data, "opencode") }

// Versions remembers which version each OpenCode file is.
func (l Layout) Versions() string { return filepath.Join(l.State, "versions") }

// Exposed has a file for each project that an agent has been let into.
func (l Layout) Exposed() string { return filepath.Join(l.State, "exposed") }

// Plugins holds the plugin, which like the shim must outlast an upgrade.
func (l Layout) Plugins() string { return filepath.Join(l.Data, "plugins") }

// Libexec holds the copies of the executable.
func (l Layout) Libexec() string { return filepath.Join(l.Data, "libexec") }
