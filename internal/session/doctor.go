package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/sandbox"
)

type diagnosis ocrun.Diagnosis

// add records a check, and reports whether it passed. An error's remedy is what
// follows its last colon, unless that is the system's word on a file.
func (d *diagnosis) add(name, detail string, err error) bool {
	if err == nil {
		d.Checks = append(d.Checks, ocrun.Check{Name: name, Status: "ok", Detail: detail})
		return true
	}
	detail = refuse(err).Error()
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		d.fail(name, detail, "put "+file.Path+" right, or what names it")
	} else if i := strings.LastIndex(detail, ": "); i >= 0 {
		d.fail(name, detail[:i], detail[i+2:])
	} else {
		d.fail(name, detail, "")
	}
	return false
}

func (d *diagnosis) fail(name, detail, remedy string) {
	d.OK, d.Checks = false, append(d.Checks, ocrun.Check{Name: name, Status: "fail", Detail: detail, Remedy: remedy})
}

// Doctor goes through what a session with a profile would need.
func (s *Supervisor) Doctor(ctx context.Context, name string, env []string) (ocrun.Diagnosis, error) {
	env, err := s.Environment(ctx, env)
	if err != nil {
		return ocrun.Diagnosis{}, err
	}
	d := &diagnosis{OK: true, Models: []string{}, Modes: []ocrun.Capabilities{}}
	file := s.settingsFile(env, s.Layout.Home)
	settings, profile, err := s.profileFor(ocrun.Job{Profile: name}, env)
	if err == nil {
		_, err = settings.AllHooks()
	}
	if err == nil {
		_, _, err = s.rules(profile, s.Layout.Libexec())
	}
	if err != nil {
		d.fail("settings", refuse(err).Error(), "correct "+file+", or the file that it names")
		return ocrun.Diagnosis(*d), nil
	}
	d.add("settings", file, nil)
	sess := &session{
		Session: ocrun.Session{Mode: profile.Mode, Profile: cmp.Or(name, settings.DefaultProfile), Model: profile.Model, Agent: profile.Agent},
		spec:    spec{SettingsFile: file, DataHome: paths.XDG(env, "XDG_DATA_HOME"), Sandbox: settings.Sandbox},
	}
	s.examineOpenCode(ctx, d, sess, profile, env)
	examineSandbox(d, sess)
	return ocrun.Diagnosis(*d), nil
}

func (s *Supervisor) examineOpenCode(ctx context.Context, d *diagnosis, sess *session, profile config.Profile, env []string) {
	program, err := s.program(ctx, profile, env)
	if len(program.Program) == 0 {
		d.add("binary", "", err)
		return
	}
	d.add("binary", strings.Join(program.Program, " "), nil)
	if !d.add("version", program.Version.String(), err) {
		return
	}
	for _, mode := range slices.Sorted(maps.Keys(s.Modes)) {
		d.Modes = append(d.Modes, s.Modes[mode].Capabilities(program.Version, env))
	}

	// An empty directory stands in for a project.
	defer s.locks.lock("doctor")() // against gc
	sess.Directory = s.Layout.Scratch("doctor")
	sess.adoptChoices(program.Launcher)
	var p *plan
	if sess.Account, err = s.pickAccount(profile.Account); err == nil {
		err = os.MkdirAll(sess.Directory, 0o700)
	}
	if err == nil {
		p, err = s.plan(ctx, sess, env)
	}
	if err != nil {
		d.add("profile", "", err)
		return
	}
	catalog, err := p.mode.Catalog(ctx, p.Spec, true)
	if err != nil {
		d.add("gate", "", err)
		return
	}
	for name, model := range catalog.Models {
		if !model.Public && len(model.NeedsKey) == 0 {
			d.Models = append(d.Models, name)
		}
	}
	slices.Sort(d.Models)
	err = p.explainAuth(choose(sess, catalog), cmp.Or(sess.Model, catalog.DefaultModel))
	d.add("credentials", fmt.Sprintf("%d models; the default is %s", len(d.Models), sess.Model), err)
	if err = p.mode.Use(ctx, p.Spec, func(ctx context.Context, api opencode.API) error { return api.Prove(ctx, sess.Directory) }); err != nil {
		err = asFailure(err)
	}
	d.add("gate", "the plugin is loaded, and answers", err)
}

func examineSandbox(d *diagnosis, sess *session) {
	support := sandbox.Probe()
	if !d.add("sandbox", fmt.Sprintf("Landlock ABI %d", support.ABI), checkSandbox(sess)) {
		return
	}
	switch check := &d.Checks[len(d.Checks)-1]; {
	case !sess.Sandbox.Enabled:
		check.Status, check.Detail, check.Remedy = "warn", "turned off: commands run unconfined", "remove `enabled = false` from [sandbox]"
	case len(support.Missing) > 0:
		check.Status, check.Remedy = "warn", "use a newer kernel"
		check.Detail += ", which does not enforce: " + strings.Join(support.Missing, "; ")
	}
}
