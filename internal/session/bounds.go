package session

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// bounds is what a session's commands and file tools may touch.
func (s *Supervisor) bounds(sess *session, env []string) sandbox.Bounds {
	b := sandbox.NewBounds(sess.root(), s.Layout.Scratch(sess.ID), env)
	b.Off, b.Offline = !sess.Sandbox.Enabled, !sess.Sandbox.Network
	// Other sessions' worktrees and temporary files are under Data.
	b.Hidden = []string{s.Layout.State, s.Layout.Run, s.Layout.Data, sess.SettingsFile, filepath.Join(sess.DataHome, "opencode")}
	b.Sockets = []string{s.Layout.Socket()}
	for _, path := range sess.Sandbox.Write {
		b.Write = append(b.Write, s.Layout.Expand(b.Workspace, path))
	}
	// OpenCode sends the model to these for the user's own skills.
	config := filepath.Join(paths.XDG(env, "XDG_CONFIG_HOME"), "opencode")
	b.Read = append(slices.Clone(sess.Sandbox.Read), filepath.Join(config, "skill"), filepath.Join(config, "skills"))
	if sess.Worktree != nil {
		b.Read = append(b.Read, sess.Worktree.Path, sess.Worktree.Repo) // the latter lends its objects
	}
	return b
}

// commandEnv is the environment of a session's commands.
func (s *Supervisor) commandEnv(sess *session, env []string) []string {
	path := cmp.Or(environ.Get(env, "PATH"), sandbox.SystemPath)
	// The agent's `ocrun declare` must be of the daemon's version.
	return environ.With(sandbox.Scrub(env, sess.Sandbox.PassEnv), "PATH="+s.Bin+":"+path, "OCRUN_SESSION="+sess.ID, "AGENT=1", "OPENCODE=1")
}

// confined runs ocrun's own work in a directory that an agent could write to.
func (s *Supervisor) confined(sess *session, env []string, work func(*sandbox.Box) error) error {
	if err := s.checkUnlinked(sess.root()); err != nil {
		return refuse(err)
	}
	if len(env) == 0 {
		env = s.Env
	}
	box, err := sandbox.Open(s.bounds(sess, env), s.commandEnv(sess, env))
	if err != nil {
		return err
	}
	return errors.Join(work(box), box.Close())
}
