package history_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/bench/storegen"
	"github.com/ocrun/ocrun/internal/history"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/store"
)

// world is a user with one session of ocrun's on 2.x, and 150 of their own on
// 1.x, of which the second is a sub-agent of the first. It plays the supervisor.
type world struct {
	*history.History
	layout    paths.Layout
	userStore string
	foreign   storegen.Summary
	sessions  []ocrun.Session
	ledger    []store.Spend
	ring      chan struct{}
}

func newWorld(t *testing.T) *world {
	env := []string{"HOME=" + t.TempDir()}
	w := &world{layout: must(paths.From(env))(t), userStore: paths.UserStore(env), ring: make(chan struct{}, 1)}
	w.History = history.New(w.layout, w, "")
	w.foreign = must(storegen.Write(t.Context(), w.userStore, storegen.Spec{Major: 1, Sessions: 150, Calls: 2, OutputBytes: 20}))(t)
	change(t, w.userStore, `UPDATE session SET parent_id = ? WHERE id = ?`, w.foreign.IDs[0], w.foreign.IDs[1])

	must(storegen.Write(t.Context(), w.layout.Database(2, ""), storegen.Spec{Major: 2, Sessions: 1, Calls: 2}))(t)
	change(t, w.layout.Database(2, ""), `UPDATE session_v2 SET id = 'ses_ours', time_updated = 1 << 42; UPDATE session_message SET session_id = 'ses_ours'`)
	w.sessions = []ocrun.Session{{ID: "k3x", NativeID: "ses_ours", Title: "Ours", Outcome: ocrun.OutcomeOK, Created: time.Now()}}
	return w
}

func (w *world) Locate(_ context.Context, id string) (ocrun.Session, string, error) {
	if i := slices.IndexFunc(w.sessions, func(s ocrun.Session) bool { return s.ID == id }); i >= 0 {
		return w.sessions[i], w.layout.Database(2, ""), nil
	}
	return ocrun.Session{}, "", ocrun.ErrNotFound.Errorf("no session %q", id)
}

func (w *world) List(context.Context, int) ([]ocrun.Session, error) {
	return slices.Clone(w.sessions), nil
}

func (w *world) Doorbell(string) (<-chan struct{}, func()) { return w.ring, func() {} }

func (w *world) Ledger(_ context.Context, since time.Time) iter.Seq2[store.Spend, error] {
	return func(yield func(store.Spend, error) bool) {
		for _, spend := range w.ledger {
			if !spend.Time.Before(since) && !yield(spend, nil) {
				return
			}
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func change(t *testing.T, path, statement string, args ...any) {
	t.Helper()
	db := must(sql.Open("sqlite3", "file:"+path+"?_pragma=foreign_keys(off)"))(t)
	defer db.Close()
	must(db.Exec(statement, args...))(t)
}

func TestTranscriptFindsItsStore(t *testing.T) {
	w := newWorld(t)
	foreign := ocrun.LocatorPrefix + w.foreign.IDs[3]
	for id, want := range map[string]string{
		"k3x":                            "k3x Ours 3",
		ocrun.LocatorPrefix + "ses_ours": "opencode://session/ses_ours Task 1 3",
		foreign:                          foreign + " Task 4 3",
		w.foreign.IDs[3]:                 foreign + " Task 4 3",
	} {
		got := must(w.Transcript(t.Context(), id, ocrun.TranscriptOptions{}))(t)
		equal(t, id, fmt.Sprint(got.Session, " ", got.Title, " ", len(got.Messages)), want)
	}
	w.sessions = append(w.sessions, ocrun.Session{ID: "new"}, ocrun.Session{ID: "lost", NativeID: "ses_lost", Outcome: ocrun.OutcomeOK})
	equal(t, "a queued session", must(w.Transcript(t.Context(), "new", ocrun.TranscriptOptions{}))(t).Messages, []ocrun.Message{})
	elsewhere := history.New(w.layout, w, filepath.Join(t.TempDir(), "opencode.db"))
	for _, id := range []string{"nope", "lost", foreign} {
		if _, err := elsewhere.Transcript(t.Context(), id, ocrun.TranscriptOptions{}); !errors.Is(err, ocrun.ErrNotFound) {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestFollowReadsWhenRungAndEndsWithTheSession(t *testing.T) {
	w := newWorld(t)
	var seen int
	for update, err := range w.Follow(t.Context(), "k3x", ocrun.TranscriptOptions{Tail: 1}) {
		if must(update, err)(t); seen == 0 {
			change(t, w.layout.Database(2, ""), `INSERT INTO session_message VALUES ('msg_new', 'ses_ours', 'user', 900, 1, 1, '{"text":"More"}')`)
		} else {
			equal(t, "the new message", update.Message.Text(), "More")
			w.sessions = nil
		}
		seen++
		w.ring <- struct{}{}
	}
	equal(t, "updates", seen, 2)
}

func TestSearch(t *testing.T) {
	w := newWorld(t)
	search := func(q ocrun.SearchQuery) (where []string) {
		found := must(w.Search(t.Context(), q))(t)
		for _, m := range found.Matches {
			where = append(where, m.Session+" "+m.Subagent)
		}
		if found.More {
			where = append(where, "more")
		}
		return where
	}
	first, last := ocrun.LocatorPrefix+w.foreign.IDs[0], ocrun.LocatorPrefix+w.foreign.IDs[149]
	equal(t, "ours", search(ocrun.SearchQuery{Text: storegen.Needle}), []string{"k3x "})
	equal(t, "all", search(ocrun.SearchQuery{Text: storegen.Needle, All: true}), []string{"k3x ", first + " "})
	equal(t, "since", search(ocrun.SearchQuery{Text: storegen.Needle, All: true, Since: time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)}), nil)
	equal(t, "limit", search(ocrun.SearchQuery{Text: "internal/p0", All: true, Limit: 2}), []string{"k3x ", last + " ", "more"})
	equal(t, "one session", search(ocrun.SearchQuery{Text: "internal/p0", Session: first}), []string{first + " " + w.foreign.IDs[1], first + " "})
	equal(t, "no limit reached", len(search(ocrun.SearchQuery{Text: "internal/p0", All: true, Limit: 151})), 151)
	w.sessions = nil
	equal(t, "closed", search(ocrun.SearchQuery{Text: storegen.Needle}), nil)
	if _, err := w.Search(t.Context(), ocrun.SearchQuery{Text: " "}); !errors.Is(err, ocrun.ErrRefused) {
		t.Errorf("a blank search: %v", err)
	}
}

func TestCostOfOwnTurns(t *testing.T) {
	w := newWorld(t)
	evening := time.Date(2027, time.January, 1, 23, 30, 0, 0, time.UTC)
	w.ledger = []store.Spend{
		{Session: "a", Model: "p/dear", Project: "/x", Time: evening, Usage: ocrun.Usage{CostUSD: new(0.1), Steps: new(2)}, Engaged: time.Second},
		{Session: "a", Model: "p/dear", Project: "/x", Time: evening.Add(time.Hour), Usage: ocrun.Usage{CostUSD: new(0.2), Steps: new(1)}, Engaged: time.Second},
		{Session: "b", Model: "p/free", Project: "/x", Account: "work", Time: evening.Add(time.Hour), Usage: ocrun.Usage{Steps: new(4)}},
	}
	rows := func(q ocrun.CostQuery, zone string) (rows []string) {
		for _, row := range must(w.Cost(t.Context(), q, zone))(t).Rows {
			cost := "unknown"
			if row.CostUSD != nil {
				cost = fmt.Sprint(*row.CostUSD)
			}
			rows = append(rows, fmt.Sprint(row.Key, " ", cost, " ", row.Steps, row.Unpriced, row.EngagedMS))
		}
		return rows
	}
	equal(t, "sessions", rows(ocrun.CostQuery{}, ""), []string{"a 0.3 3 0 2000", "b unknown 4 4 0"})
	equal(t, "models", rows(ocrun.CostQuery{By: ocrun.ByModel}, ""), []string{"p/dear 0.3 3 0 2000", "p/free unknown 4 4 0"})
	equal(t, "accounts", rows(ocrun.CostQuery{By: ocrun.ByAccount}, ""), []string{"default 0.3 3 0 2000", "work unknown 4 4 0"})
	equal(t, "projects", rows(ocrun.CostQuery{By: ocrun.ByProject, Since: evening.Add(time.Minute)}, ""), []string{"/x 0.2 5 4 1000"})
	equal(t, "days", rows(ocrun.CostQuery{By: ocrun.ByDay}, "UTC"), []string{"2027-01-01 0.1 2 0 1000", "2027-01-02 0.2 5 4 1000"})
	equal(t, "days further east", rows(ocrun.CostQuery{By: ocrun.ByDay}, "Asia/Tokyo"), []string{"2027-01-02 0.3 7 4 2000"})

	equal(t, "total", must(w.Cost(t.Context(), ocrun.CostQuery{}, ""))(t).TotalUSD, new(0.3))
	w.ledger = w.ledger[2:]
	equal(t, "an unknown total", must(w.Cost(t.Context(), ocrun.CostQuery{}, ""))(t).TotalUSD, nil)
	w.ledger = nil
	equal(t, "the total of nothing", must(w.Cost(t.Context(), ocrun.CostQuery{}, ""))(t).TotalUSD, new(0.0))
}

func TestCostOfTheUsersStore(t *testing.T) {
	w := newWorld(t)
	together := must(w.Cost(t.Context(), ocrun.CostQuery{Also: append(ocrun.Groupings(), ocrun.ByDay), All: true}, ""))(t)
	for _, by := range ocrun.Groupings() {
		report := must(w.Cost(t.Context(), ocrun.CostQuery{By: by, All: true}, ""))(t)
		equal(t, "the rows of a further grouping", together.Also[by], report.Rows)
		if math.Abs(*report.TotalUSD-w.foreign.CostUSD) > 1e-9 || report.Steps != 300 {
			t.Errorf("by %s: $%v in %d steps, want $%v in 300", by, *report.TotalUSD, report.Steps, w.foreign.CostUSD)
		}
	}
	steps := func(h *history.History) map[string]int {
		steps := map[string]int{}
		for _, row := range must(h.Cost(t.Context(), ocrun.CostQuery{All: true}, ""))(t).Rows {
			steps[row.Title] = row.Steps
		}
		return steps
	}
	equal(t, "a session with its sub-agent", steps(w.History)["Task 1"], 4)
	equal(t, "our own store named as the user's", len(steps(history.New(w.layout, w, w.layout.Database(2, "")))), 0)
	w.sessions[0].NativeID = w.foreign.IDs[2]
	equal(t, "rows, less a sub-agent and an import of ours", len(steps(w.History)), 148)

	must(0, os.WriteFile(w.userStore, []byte("This is no database, nor anything like one."), 0o600))(t)
	if _, err := w.Cost(t.Context(), ocrun.CostQuery{All: true}, ""); err == nil {
		t.Error("a damaged store counted as empty")
	}
}

func TestListAddsTheUsersSessions(t *testing.T) {
	w := newWorld(t)
	all := must(w.History.List(t.Context(), 0))(t)
	equal(t, "sessions", len(all), 150)
	var total float64
	for _, session := range all[1:] {
		total += *session.CostUSD
	}
	if math.Abs(total-w.foreign.CostUSD) > 1e-9 {
		t.Errorf("they cost %v, want %v", total, w.foreign.CostUSD)
	}
	equal(t, "the newest", []string{all[0].ID, all[1].ID}, []string{"k3x", ocrun.LocatorPrefix + w.foreign.IDs[149]})
	equal(t, "with a limit", must(w.History.List(t.Context(), 3))(t), all[:3])
}
