package e2e

import (
	"encoding/json"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/bench/storegen"
	oc "github.com/ocrun/ocrun/ocruntest"
)

// conversation is what was said in a session, as `ocrun transcript` has it.
func (u *user) conversation(id string) string {
	u.Helper()
	var said []string
	for _, m := range ask[ocrun.Transcript](u, "transcript", id, "--view", "conversation").Messages {
		said = append(said, m.Text())
	}
	return strings.Join(said, "|")
}

func TestHistoryOfASession(t *testing.T) {
	each(t, func(u *user) {
		find, _ := model.Prompt(oc.Shell(`printf 'burrow\033[2J'`), oc.Sub(oc.Text("A Wombat's den.")), oc.Text("Found."))
		id := ask[ocrun.Result](u, "run", find).Session
		equal(u, "the conversation", u.conversation("last"), find+"|Found.")
		equal(u, "the answer", u.ok("transcript", id, "--view", "answer"), "Found.\n")
		u.contains(u.ok("transcript", id), "  $ printf", "burrow␛[2J")

		matches := ask[[]ocrun.Match](u, "search", "wombat's DEN", "--session", id)
		inChild := slices.IndexFunc(matches, func(m ocrun.Match) bool { return m.Subagent != "" && m.Session == id })
		if inChild < 0 {
			u.Fatalf("no match in the sub-agent: %+v", matches)
		}
		child := ocrun.LocatorPrefix + matches[inChild].Subagent
		u.contains(u.ok("transcript", id), child)
		equal(u, "the sub-agent's answer", u.ok("transcript", child, "--view", "answer"), "A Wombat's den.\n")
		u.contains(u.ok("search", strings.ToUpper(find)), id)

		fork := ask[ocrun.Session](u, "fork", id).ID
		dig, _ := model.Prompt(oc.Text("Deeper."))
		u.ok("send", fork, dig)
		equal(u, "the fork", u.conversation(fork), find+"|Found.|"+dig+"|Deeper.")
		u.ok("rewind", fork)
		equal(u, "the rewound fork", u.conversation(fork), find+"|Found.")
		u.ok("close", id)
		equal(u, "the closed session's cost", u.paidSteps(id), 4)
		equal(u, "the fork's cost", u.paidSteps(fork), 1)
		u.ocrun("transcript", id).refused(id)
		u.ocrun("transcript", fork, "--before", "msg_gone").refused("msg_gone")
	})
}

func TestFollowTranscript(t *testing.T) {
	each(t, func(u *user) {
		release := make(chan struct{})
		id, _ := u.detach(steps{oc.Shell("echo early"), oc.Hold(release, oc.Text("Late."))})
		follower := u.command("transcript", id, "--follow", "--json")
		follower.Stdout = nil
		stdout, err := follower.StdoutPipe()
		u.must(err)
		follower.start()
		updates := json.NewDecoder(stdout)
		until := func(holds func(ocrun.Update) bool) {
			for {
				var update ocrun.Update
				if u.must(updates.Decode(&update)); holds(update) {
					return
				}
			}
		}
		until(func(update ocrun.Update) bool {
			return slices.ContainsFunc(update.Message.Parts, func(p ocrun.Part) bool { return p.State != nil && p.State.Output == "early\n" })
		})
		close(release)
		until(func(update ocrun.Update) bool { return update.Message.Text() == "Late." })
		u.wait(id).ended("ok")
		u.ok("rewind", id)
		until(func(update ocrun.Update) bool { return update.Removed != "" })
		u.ok("close", id)
		_, err = io.Copy(io.Discard, stdout)
		u.must(err)
		equal(u, "the follower's exit code", follower.wait().code, 0)
	})
}

func TestHistoryOfTheUsersOwnOpenCode(t *testing.T) {
	t.Parallel()
	u := sharing(t, newest())
	u.ok("ls") // the daemon is not to have the variable
	database := filepath.Join(t.TempDir(), "my store.db")
	u.setenv("OPENCODE_DB=" + database)
	written, err := storegen.Write(u.ctx, database, storegen.Spec{Major: 1, Sessions: 3, Calls: 5, Directory: u.dir})
	u.must(err)
	oldest := ocrun.LocatorPrefix + written.IDs[0]

	equal(u, "ls has it", strings.Contains(u.ok("ls"), oldest), false)
	u.contains(u.ok("ls", "--all"), oldest)
	equal(u, "messages", len(ask[ocrun.Transcript](u, "transcript", oldest).Messages), 6)
	u.contains(u.ok("search", "--all", storegen.Needle), oldest)
	rows := ask[ocrun.CostReport](u, "cost", "--all", "--by", "project").Rows
	i := slices.IndexFunc(rows, func(row ocrun.CostRow) bool { return row.Key == u.dir })
	if i < 0 || math.Abs(*rows[i].CostUSD-written.CostUSD) > 1e-9 {
		u.Errorf("want $%v for %s in %+v", written.CostUSD, u.dir, rows)
	}
	u.ocrun("transcript", ocrun.LocatorPrefix+"ses_none").refused("ses_none", database)
}
