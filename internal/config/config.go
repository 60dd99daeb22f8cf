// Package config reads the settings: config.toml and the OCRUN_* variables.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/hooks"
	"github.com/ocrun/ocrun/internal/paths"
)

const maxFileBytes = 1 << 20

// Settings is config.toml. Its paths are absolute.
type Settings struct {
	// Profile holds the top-level keys, which apply where the chosen profile is silent.
	Profile
	DefaultProfile string             `toml:"default_profile"`
	Profiles       map[string]Profile `toml:"profile"`
	// DailyBudgetUSD caps what all sessions spend from local midnight; 0 is no cap.
	DailyBudgetUSD float64  `toml:"daily_budget"`
	Sandbox        Sandbox  `toml:"sandbox"`
	Hooks          []Hook   `toml:"hook"`
	Notify         []Notify `toml:"notify"`
	ClaudeSettings []string `toml:"claude_settings"`
	Daemon         Daemon   `toml:"daemon"`
	Fleet          Fleet    `toml:"fleet"`

	path    string
	missing bool // there is no such file
}

// Sandbox is the [sandbox] table.
type Sandbox struct {
	Enabled bool     `toml:"enabled"`
	Network bool     `toml:"network"`
	Write   []string `toml:"write"`
	Read    []string `toml:"read"`
	PassEnv []string `toml:"pass_env"`
}

// Daemon is the [daemon] table, which is read when the daemon starts.
type Daemon struct {
	MaxRunning     int            `toml:"max_running"`
	IdleExit       ocrun.Duration `toml:"idle_exit"`
	ServerIdleExit ocrun.Duration `toml:"server_idle_exit"`
	StartTimeout   ocrun.Duration `toml:"start_timeout"`
	// Retention is how long the audit of a closed session is kept; 0 is for ever.
	Retention ocrun.Duration `toml:"retention"`
}

// DefaultDaemon returns the defaults of the [daemon] table.
func DefaultDaemon() Daemon {
	return Daemon{
		MaxRunning:     64,
		IdleExit:       ocrun.Duration(15 * time.Minute),
		ServerIdleExit: ocrun.Duration(10 * time.Minute),
		StartTimeout:   ocrun.Duration(time.Minute),
		Retention:      ocrun.Duration(365 * 24 * time.Hour),
	}
}

// Hook is a [[hook]] table.
type Hook struct {
	Event   string `toml:"event"`
	Command string `toml:"command"`
	Matcher string `toml:"matcher"`
	// Timeout is a duration, or seconds as in Claude Code's settings.
	Timeout any `toml:"timeout"`
}

// Load reads the settings of a layout. A missing file gives the defaults.
func Load(layout paths.Layout) (Settings, error) {
	s := Settings{
		Sandbox: Sandbox{Enabled: true, Network: true},
		Daemon:  DefaultDaemon(),
		path:    layout.Settings,
	}
	data, err := ReadFile(s.path)
	if s.missing = errors.Is(err, fs.ErrNotExist); s.missing {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&s); err != nil {
		return s, locate(s.path, data, err)
	}
	s.expand(func(path string) string { return layout.Expand(filepath.Dir(s.path), path) })
	if err := cmp.Or(s.readAsWritten(data), s.validate()); err != nil {
		return s, fmt.Errorf("%s: %w", s.path, err)
	}
	return s, nil
}

// ReadFile reads a small file that a person wrote, without its byte-order mark.
func ReadFile(path string) ([]byte, error) {
	// Opening a FIFO would block for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && path != os.DevNull {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", path)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

func (s *Settings) expand(absolute func(string) string) {
	s.Profile.expand(absolute)
	for name, profile := range s.Profiles {
		profile.expand(absolute)
		s.Profiles[name] = profile
	}
	expandAll(s.ClaudeSettings, absolute)
	expandHome(s.Fleet.Remotes, absolute)
}

// expandHome is for a list in which only a leading ~ shows that an entry is a path.
func expandHome(list []string, absolute func(string) string) {
	for i, entry := range list {
		if strings.HasPrefix(entry, "~/") {
			list[i] = absolute(entry)
		}
	}
}

func expandAll(list []string, absolute func(string) string) {
	for i, path := range list {
		list[i] = absolute(path)
	}
}

func (s *Settings) validate() error {
	for _, notify := range s.Notify {
		if err := notify.validate(); err != nil {
			return err
		}
	}
	if s.Daemon.MaxRunning < 1 {
		return errors.New("daemon.max_running must be at least 1")
	}
	if !(s.DailyBudgetUSD >= 0) {
		return errors.New("daily_budget must be an amount of dollars, such as 20.0")
	}
	return s.Fleet.validate()
}

// AllHooks returns the [[hook]] tables, and those of the Claude Code settings
// files that are named.
func (s Settings) AllHooks() ([]hooks.Hook, error) {
	var all []hooks.Hook
	for _, h := range s.Hooks {
		var timeout ocrun.Duration
		if h.Timeout != nil {
			text, isDuration := h.Timeout.(string)
			if !isDuration {
				text = fmt.Sprint(h.Timeout, "s")
			}
			if err := timeout.UnmarshalText([]byte(text)); err != nil {
				return nil, fmt.Errorf("%s: a hook's timeout: %w", s.path, err)
			}
		}
		all = append(all, hooks.Hook{Event: h.Event, Command: h.Command, Matcher: h.Matcher, Timeout: time.Duration(timeout)})
	}
	if _, err := hooks.New(all); err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	for _, path := range s.ClaudeSettings {
		more, err := hooks.FromClaudeSettings(path)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}
