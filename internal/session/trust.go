package session

import (
	"cmp"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/project"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// Inspect shows what a repository's own OpenCode configuration would run.
func (s *Supervisor) Inspect(dir string) (ocrun.Trust, error) {
	config, err := project.Inspect(dir)
	if err != nil {
		return ocrun.Trust{}, refuse(err)
	}
	trust := ocrun.Trust{Root: config.Root, Hash: config.Hash, Findings: []ocrun.Finding{}}
	for _, finding := range config.Findings {
		trust.Findings = append(trust.Findings, ocrun.Finding(finding))
	}
	trust.Trusted, err = s.Store.Trusted(config.Root, config.Hash)
	return trust, err
}

// Trust records the hash that a person has been shown. An empty one withdraws
// the trust.
func (s *Supervisor) Trust(dir, hash string) (ocrun.Trust, error) {
	trust, err := s.Inspect(dir)
	if err != nil {
		return trust, err
	}
	if hash != "" && hash != trust.Hash {
		return trust, ocrun.ErrConflict.Errorf("the configuration has changed since it was shown: run `ocrun trust` again")
	}
	trust.Trusted = hash != ""
	return trust, s.Store.WriteDurably(func(tx *store.Tx) error { return tx.Trust(trust.Root, hash) })
}

// inspect returns the configuration in a session's directory. A worktree's is
// trusted while a trusted origin's covers it.
func (s *Supervisor) inspect(sess *session) (config project.Config, trusted bool, err error) {
	if config, err = project.Inspect(sess.Directory); err != nil || config.Hash == "" {
		return config, false, err
	}
	origin := config
	if sess.Directory != sess.Project {
		if origin, err = project.Inspect(sess.Project); err != nil || !origin.Covers(config) {
			return config, false, nil //nolint:nilerr // an origin that cannot be read vouches for nothing
		}
	}
	trusted, err = s.Store.Trusted(origin.Root, origin.Hash)
	return config, trusted, err
}

func (s *Supervisor) planTrust(sess *session, p *plan) error {
	config, trusted, err := s.inspect(sess)
	switch err := cmp.Or(err, sandbox.CheckProjectID(sess.Directory)); {
	case err != nil:
		return failure(ocrun.KindGate, "%v", err)
	case trusted:
		p.Trust, p.trusted = config.Hash, config
	case p.Program.Version.Major == 1 && len(config.Plugins) > 0:
		return untrustedPlugins(config)
	case config.Hash != "":
		p.warnings = append(p.warnings, "This repository's OpenCode configuration is not trusted, so it is off. `ocrun trust` shows what it would run.")
	}
	return nil
}

// checkPlugins runs before every prompt: 1.x imports a project's plugins then,
// whatever the flags say.
func (s *Supervisor) checkPlugins(sess *session) error {
	if sess.Major != 1 {
		return nil
	}
	// A directory that cannot be read fails the turn's plan.
	if config, trusted, _ := s.inspect(sess); !trusted && len(config.Plugins) > 0 {
		return untrustedPlugins(config)
	}
	return nil
}

// checkReload runs before OpenCode loads the directory again within a turn. The
// agent has been at work since the plan, and no guard undoes a skill that it writes.
func (t *turn) checkReload() error {
	if err := sandbox.CheckProjectID(t.sess.Directory); err != nil {
		return failure(ocrun.KindGate, "%v", err)
	}
	if t.sess.Major != 1 && t.plan.Trust == "" {
		return nil
	}
	switch config, trusted, err := t.s.inspect(t.sess); {
	case err != nil:
		return failure(ocrun.KindGate, "%v", err)
	case trusted:
	case t.plan.Trust != "" && config.Hash != "":
		return failure(ocrun.KindGate, "the repository's OpenCode configuration has changed during the turn: review it with `ocrun trust`, or `ocrun send` to go on without it")
	case len(config.Plugins) > 0:
		return untrustedPlugins(config)
	}
	return nil
}

func untrustedPlugins(config project.Config) error {
	return failure(ocrun.KindGate, "OpenCode 1.x would load this repository's own code or links (%s), which is not trusted: review it with `ocrun trust`, or use OpenCode 2.x",
		strings.Join(config.Plugins, ", "))
}
