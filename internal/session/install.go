package session

import (
	"cmp"
	"context"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/store"
)

// Install installs OpenCode into ocrun's own directory.
func (s *Supervisor) Install(ctx context.Context, version string, env []string) (ocrun.Installation, error) {
	env, err := s.Environment(ctx, env)
	if err != nil {
		return ocrun.Installation{}, err
	}
	entry := ocrun.AuditEntry{
		Time: time.Now(), Tool: "install", Capability: "none", Summary: "opencode " + cmp.Or(version, "latest"),
		Verdict: "allow", Rule: "install", DecidedBy: "person:api",
	}
	err = s.Store.Write(func(tx *store.Tx) (err error) {
		entry.ID, err = tx.AddAudit(entry)
		return err
	})
	if err != nil {
		return ocrun.Installation{}, err
	}
	path, found, err := opencode.Install(ctx, s.Layout.OpenCode(), version, env, nil)
	if entry.Ended = "ok"; err != nil {
		entry.Ended = "error"
	}
	note(s.Store.Write(func(tx *store.Tx) error { return tx.EndAudit(entry.ID, entry.Ended) }), "audit an install", "")
	return ocrun.Installation{Path: path, Version: found.String()}, refuse(err)
}
