package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
)

// Profile returns a profile in a caller's settings, or their default for "".
func (s *Supervisor) Profile(name string, env []string) (ocrun.Profile, error) {
	p, name, err := s.named(name, env)
	return ocrun.Profile{Name: name, Mode: p.Mode, Model: p.Model, Agent: p.Agent, Policy: p.Policy}, err
}

func (s *Supervisor) named(name string, env []string) (config.Profile, string, error) {
	settings, err := s.settingsAt(s.settingsFile(env, s.Layout.Home))
	if err != nil {
		return config.Profile{}, "", refuse(err)
	}
	name = cmp.Or(name, settings.DefaultProfile)
	profile, err := settings.Named(name)
	return profile, name, refuse(err)
}

// SetProfile writes a profile's mode and model into a caller's settings. What
// does not change is not written, so the profile goes on inheriting it.
func (s *Supervisor) SetProfile(ctx context.Context, name string, change ocrun.ProfileChange) (ocrun.Profile, error) {
	file := s.settingsFile(change.Env, s.Layout.Home)
	defer s.locks.lock(file)()
	profile, name, err := s.named(name, change.Env)
	if err != nil {
		return ocrun.Profile{}, err
	}
	values := map[string]string{}
	if change.Mode != "" && change.Mode != profile.Mode {
		values["mode"] = string(change.Mode)
	}
	if change.Model != nil && *change.Model != profile.Model {
		values["model"] = *change.Model
	}
	if err = s.canRun(ctx, profile, cmp.Or(change.Mode, profile.Mode), change.Env); err == nil && len(values) > 0 {
		err = config.SetProfile(file, name, values)
	}
	if err != nil {
		return ocrun.Profile{}, refuse(err)
	}
	return s.Profile(name, change.Env)
}

// canRun fails unless a session of the profile could run in a mode.
func (s *Supervisor) canRun(ctx context.Context, profile config.Profile, mode ocrun.Mode, env []string) error {
	if s.Modes[mode] == nil {
		return ocrun.ErrRefused.Errorf("there is no mode %q here: `ocrun doctor` lists them", mode)
	}
	env, err := s.Environment(ctx, env)
	if err != nil {
		return err
	}
	program, err := s.program(ctx, profile, env)
	if err != nil {
		return err
	}
	if found := s.Modes[mode].Capabilities(program.Version, env); !found.Available {
		return ocrun.ErrRefused.Errorf("the mode %s is not available here: it cannot %s", mode, strings.Join(found.Cannot, ", or "))
	}
	return nil
}

// Profiles lists the profiles in a caller's settings.
func (s *Supervisor) Profiles(env []string) ([]ocrun.Profile, error) {
	settings, err := s.settingsAt(s.settingsFile(env, s.Layout.Home))
	profiles := []ocrun.Profile{}
	for _, name := range slices.Sorted(maps.Keys(settings.Profiles)) {
		p, _ := settings.Named(name) // it is there
		profiles = append(profiles, ocrun.Profile{Name: name, Mode: p.Mode, Model: p.Model, Agent: p.Agent, Policy: p.Policy})
	}
	return profiles, refuse(err)
}
