package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/project"
	"github.com/ocrun/ocrun/internal/runtime"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/sandbox/child"
)

// plan is what a session needs from outside to run now. It is made afresh for
// each turn, so that an edit to AGENTS.md or to a profile takes effect.
type plan struct {
	runtime.Spec
	mode     runtime.Mode
	settings config.Settings
	profile  config.Profile
	commands []project.Command
	trusted  project.Config // empty without trust
	// system joins the system prompt of the agent and its sub-agents.
	system   []string
	warnings []string
}

func failure(kind ocrun.Kind, format string, args ...any) *ocrun.TurnError {
	return &ocrun.TurnError{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (s *Supervisor) settingsAt(file string) (config.Settings, error) {
	layout := s.Layout
	layout.Settings = file
	return config.Load(layout)
}

// settingsFile is the one that a caller's environment names.
func (s *Supervisor) settingsFile(env []string, dir string) string {
	layout, err := paths.From(env)
	if err != nil {
		layout = s.Layout
	}
	return layout.Expand(dir, layout.Settings)
}

// scratchRule corrects OpenCode, which tells the model to use /tmp/opencode. It has
// no path, so that a provider can cache one system prompt for many sessions.
const scratchRule = "Put temporary files in the directory that $TMPDIR names in your shell, and in no other temporary directory."

// plan fails with a [*ocrun.TurnError] where it knows the kind.
func (s *Supervisor) plan(ctx context.Context, sess *session, env []string) (*plan, error) {
	if info, err := os.Stat(sess.Directory); err != nil || !info.IsDir() {
		return nil, failure(ocrun.KindResume, "the session's directory %s is gone: put it back, or close the session", sess.Directory)
	}
	env = sandbox.HostEnv(env)
	if err := s.checkPlace(sess); err != nil {
		return nil, err
	}
	p := &plan{mode: s.Modes[sess.Mode], system: append([]string{scratchRule}, sess.System...)}
	if p.mode == nil {
		return nil, fmt.Errorf("the mode %s is not available: use --mode server", sess.Mode)
	}
	var err error
	if p.settings, err = s.settingsAt(sess.SettingsFile); err != nil {
		return nil, err
	}
	if p.profile, err = p.settings.Named(sess.Profile); err != nil {
		return nil, failure(ocrun.KindResume, "%v", err)
	}
	if p.Program, err = s.program(ctx, p.profile, env); err != nil {
		return nil, err
	}
	if found := p.Program.Version; sess.Major != 0 && found.Major != sess.Major {
		return nil, failure(ocrun.KindResume, "this session belongs to OpenCode %d.x, but %s is %s: put %[1]d.x on PATH, or name it in OCRUN_OPENCODE",
			sess.Major, p.Program.Program[0], found)
	}
	if err := p.Program.Version.CheckDirectory(sess.Directory); err != nil {
		return nil, err
	}
	p.Env, p.Account = environ.With(env, "XDG_DATA_HOME="+sess.DataHome), sess.Account
	p.Session = sess.conversation()
	if err := s.planTrust(sess, p); err != nil {
		return nil, err
	}
	if err := s.planSeat(sess, p); err != nil {
		return nil, err
	}
	if err := s.planLogins(ctx, sess, p); err != nil {
		return nil, err
	}
	if err := p.addProject(sess.Directory); err != nil {
		return nil, err
	}
	if err := p.addProfile(s.Site.Shell); err != nil {
		return nil, err
	}
	s.offerDelegation(sess, p)
	return p, nil
}

func (sess *session) conversation() opencode.Session {
	return opencode.Session{
		ID: sess.NativeID, Directory: sess.Directory, Title: cmp.Or(sess.Title, "ocrun "+sess.ID),
		Agent: plugin.AgentPrefix + sess.Agent, Model: sess.Model, Variant: sess.Variant,
	}
}

// addProject supplies what OpenCode does not read with project config off.
func (p *plan) addProject(dir string) error {
	for _, folder := range []string{"command", "commands"} {
		own, err := project.LoadPaths(nil, nil, []string{filepath.Join(paths.XDG(p.Env, "XDG_CONFIG_HOME"), "opencode", folder)})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		p.commands = append(p.commands, own.Commands...)
	}
	load := project.Load
	if p.Trust != "" {
		load = project.LoadTrusted
	}
	content, err := load(dir)
	if err != nil {
		return err
	}
	p.commands, p.warnings = append(p.commands, content.Commands...), append(p.warnings, content.Warnings...)
	setup := plugin.Setup{Agents: content.Agents, Skills: content.Skills}
	if p.Trust != "" {
		p.Native = setup
		return nil
	}
	p.Project = setup
	for _, instruction := range content.Instructions {
		p.system = append(p.system, "Instructions from: "+instruction.Path+"\n"+instruction.Text)
	}
	return nil
}

func (p *plan) addProfile(shim string) error {
	content, err := project.LoadPaths(p.profile.Agents, p.profile.Skills, p.profile.Commands)
	if err != nil {
		return fmt.Errorf("cannot read the profile's agents, skills or commands: %w", err)
	}
	p.commands, p.warnings = append(p.commands, content.Commands...), append(p.warnings, content.Warnings...)
	p.Profile = plugin.Setup{Agents: content.Agents, Skills: content.Skills, MCP: map[string]plugin.MCPServer{}}
	for name, server := range p.profile.MCP {
		kind := "local"
		if server.URL != "" {
			kind = "remote"
		} else {
			server.Command = append([]string{shim, child.Keep, "/usr/bin/env"}, server.Command...)
		}
		p.Profile.MCP[name] = plugin.MCPServer{
			Type: kind, Command: server.Command, URL: server.URL, Environment: p.expand(server.Env), Headers: p.expand(server.Headers),
		}
	}
	if p.profile.Persona != "" {
		p.system = append(p.system, p.profile.Persona)
	}
	for _, path := range p.profile.Context {
		text, err := config.ReadFile(path)
		if err != nil {
			return fmt.Errorf("cannot read the profile's context: %w", err)
		}
		p.system = append(p.system, string(text))
	}
	return nil
}

func (p *plan) expand(values map[string]string) map[string]string {
	expanded := make(map[string]string, len(values))
	for name, value := range values {
		expanded[name] = os.Expand(value, func(variable string) string { return environ.Get(p.Env, variable) })
	}
	return expanded
}

// command returns a slash command. The profile's beats the project's, which
// beats the user's.
func (p *plan) command(name string) (project.Command, error) {
	var names []string
	for _, command := range slices.Backward(p.commands) {
		if command.Name == name {
			return command, nil
		}
		names = append(names, command.Name)
	}
	if len(names) == 0 {
		return project.Command{}, fmt.Errorf("there is no command %q: define it in .opencode/commands/%[1]s.md", name)
	}
	return project.Command{}, fmt.Errorf("there is no command %q: %s", name, choices(names))
}

// planFor is plan for a caller, who may have no environment.
func (s *Supervisor) planFor(ctx context.Context, sess *session, env []string) (*plan, error) {
	env, err := s.Environment(ctx, env)
	if err != nil {
		return nil, err
	}
	p, err := s.plan(ctx, sess, env)
	return p, refuse(err)
}
