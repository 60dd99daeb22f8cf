package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// What the tests look at, beyond a command's own output.

func (u *user) detail(session string) ocrun.Detail {
	u.Helper()
	detail, err := u.client().Session(u.ctx, session)
	u.must(err)
	return detail
}

func (u *user) stateOf(session string) string {
	u.Helper()
	detail := u.detail(session)
	return fmt.Sprint(detail.State, "/", detail.Liveness)
}

// said returns the texts of a role's messages in OpenCode's store.
func (u *user) said(session string, role ocrun.Role) (texts []string) {
	u.Helper()
	for _, message := range ask[ocrun.Transcript](u, "transcript", session).Messages {
		if message.Info.Role == role && message.Text() != "" {
			texts = append(texts, message.Text())
		}
	}
	return texts
}

func (u *user) audit(session string) []ocrun.AuditEntry {
	u.Helper()
	return ask[[]ocrun.AuditEntry](u, "audit", session)
}

// paidSteps is what `ocrun cost` has for a session, in the model's steps.
func (u *user) paidSteps(id string) float64 {
	u.Helper()
	for _, row := range ask[ocrun.CostReport](u, "cost", "--since", "1h").Rows {
		if row.Key == id {
			return inSteps(*row.CostUSD)
		}
	}
	return 0
}

func (u *user) daemonPID() int { return ask[ocrun.Status](u, "daemon", "status").PID }

// keptSecret checks that no file of ocrun's holds a secret.
func (u *user) keptSecret(secret string) {
	u.Helper()
	u.must(filepath.WalkDir(u.layout.State, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && bytes.Contains(data, []byte(secret)) {
			u.Errorf("%s has the secret %s", path, secret)
		}
		return nil
	}))
}

// noResidue checks that nothing outside the stores bears a closed session's id.
func (u *user) noResidue(id string) {
	u.Helper()
	for _, root := range []string{u.layout.State, u.layout.Data, u.dir} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error { // other tests' files come and go
			if strings.Contains(filepath.Base(path), id) {
				u.Errorf("%s outlives its session", path)
			}
			return nil
		})
	}
	equal(u, "its branch", u.git("branch", "--list", "*"+id), "")
	equal(u, "a process of it is running", u.running(id), false)
	u.ocrun("show", id).refused(id)
}

// inSteps counts a cost in the model's steps, rounding away only the error of its sum.
func inSteps(usd float64) float64 { return math.Round(usd/oc.StepCost*1e6) / 1e6 }
