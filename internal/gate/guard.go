package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun/internal/sandbox"
)

// sharedGuard is one baseline for all the turns in a workspace. With one each,
// a turn could take what another had just planted for the user's own.
type sharedGuard struct {
	*sandbox.Guard
	users int // guarded by the Gate's guarding
}

func baselineFile(private string) string { return filepath.Join(private, "guard.json") }

// startGuard takes the baseline before the first command, and saves it for a
// daemon that has to finish the job after a crash.
func (t *Turn) startGuard() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.guard != nil || t.Bounds.Off || t.Bounds.ReadOnly {
		return nil
	}
	guard, err := t.gate.shareGuard(t.Bounds.Workspace, t.Directory)
	if err != nil {
		return err
	}
	baseline, err := json.Marshal(guard.Guard)
	if err == nil {
		err = errors.Join(os.MkdirAll(t.Private, 0o700), os.WriteFile(baselineFile(t.Private), baseline, 0o600))
	}
	if err != nil {
		t.gate.unshareGuard(t.Bounds.Workspace)
		return err
	}
	t.guard = guard
	return nil
}

func (g *Gate) shareGuard(workspace, start string) (*sharedGuard, error) {
	g.guarding.Lock()
	defer g.guarding.Unlock()
	if g.guards[workspace] == nil {
		guard, err := sandbox.NewGuardFrom(workspace, start)
		if err != nil {
			return nil, err
		}
		put(&g.guards, workspace, &sharedGuard{Guard: guard})
	}
	g.guards[workspace].users++
	return g.guards[workspace], nil
}

func (g *Gate) unshareGuard(workspace string) {
	g.guarding.Lock()
	defer g.guarding.Unlock()
	if g.guards[workspace].users--; g.guards[workspace].users == 0 {
		delete(g.guards, workspace)
	}
}

// restore undoes what commands have left to run unconfined, and says so to the
// user. It returns the same words, for the model.
func (t *Turn) restore() (note string) {
	t.mu.Lock()
	guard := t.guard
	t.mu.Unlock()
	if guard != nil {
		note = undo(guard.Guard, t.Private)
	}
	if note != "" {
		t.warn(note)
	}
	return note
}

func (t *Turn) stopGuard() error {
	t.restore()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.guard == nil {
		return nil
	}
	t.guard = nil
	t.gate.unshareGuard(t.Bounds.Workspace)
	return os.Remove(baselineFile(t.Private))
}

func undo(guard *sandbox.Guard, private string) (note string) {
	kept := filepath.Join(private, "undone")
	undone, err := guard.Restore(kept)
	if len(undone) > 0 {
		note = fmt.Sprintf("ocrun undid changes to %s, which could run code outside the sandbox. They are kept in %s.", strings.Join(undone, ", "), kept)
	}
	if err != nil {
		note += fmt.Sprintf(" Files that could run code outside the sandbox may have changed, and could not be restored: %v", err)
	}
	return strings.TrimSpace(note)
}

// Recover does for a turn that a crash cut what its Close would have, and
// returns a warning for the user, if there is one.
func Recover(private string) (warning string, err error) {
	baseline, err := os.ReadFile(baselineFile(private))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// No command runs until the baseline is whole.
	if guard := new(sandbox.Guard); json.Unmarshal(baseline, guard) == nil {
		warning = undo(guard, private)
	}
	return warning, os.Remove(baselineFile(private))
}
