package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ocrun/ocrun"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withSession opens a new store that has the session "s".
func withSession(t *testing.T) *Store {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "a état?#.db"))
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	must(t, s.Write(func(tx *Tx) error { return tx.AddSession(ocrun.Session{ID: "s"}, struct{}{}) }))
	return s
}

func add(s *Store, id string, prompt ocrun.Prompt) error {
	return s.WriteDurably(func(tx *Tx) error {
		if _, err := tx.Update("s", func(sess *ocrun.Session) { sess.Owed++ }); err != nil {
			return err
		}
		if _, err := tx.Log(ocrun.Event{Session: "s", Message: id}); err != nil {
			return err
		}
		return tx.AddMessage(Message{Delivery: ocrun.Delivery{ID: id, Status: ocrun.DeliveryOwed}, Session: "s"}, prompt)
	})
}

func TestNewerStoreIsRefused(t *testing.T) {
	s := withSession(t)
	must(t, s.writer.exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`))
	must(t, s.Close())
	if _, err := Open(t.Context(), s.path); err == nil || !strings.Contains(err.Error(), "upgrade ocrun") {
		t.Fatalf("got %v, want the advice to upgrade", err)
	}
}

func TestFullDiskCorruptsNothing(t *testing.T) {
	s := withSession(t)
	must(t, s.writer.exec(`PRAGMA max_page_count = 1`)) // it stays at the present size
	big := ocrun.Prompt{Text: strings.Repeat("x", 1<<20)}
	if err := add(s, "m", big); err == nil || !strings.Contains(err.Error(), "free some space") {
		t.Fatalf("got %v, want the advice to free space", err)
	}
	must(t, s.writer.exec(`PRAGMA max_page_count = 100000`))
	must(t, add(s, "m", big))
	sess, err := s.Session("s")
	must(t, err)
	verdict, err := one(s.db, plain[string], `PRAGMA integrity_check`)
	if must(t, err); verdict != "ok" || sess.Owed != 1 {
		t.Fatalf("the store is %s, with %d owed; want ok and 1", verdict, sess.Owed)
	}
}

func TestConcurrentWritesLoseNothing(t *testing.T) {
	const writers = 20
	s := withSession(t)
	var writing sync.WaitGroup
	for i := range writers {
		writing.Go(func() {
			if err := add(s, fmt.Sprint(i), ocrun.Prompt{}); err != nil {
				t.Error(err)
			}
		})
	}
	writing.Wait()
	sess, _ := s.Session("s")
	events, _ := s.Events("s", 0, 100)
	open, _ := s.OpenMessages("s")
	if sess.Owed != writers || len(events) != writers || len(open) != writers {
		t.Fatalf("%d owed, %d events and %d messages; want %d of each", sess.Owed, len(events), len(open), writers)
	}
	for i, event := range events {
		if event.Seq != int64(i+1) || event.Message != open[i].ID {
			t.Errorf("event %d has seq %d and the message %s, but the outbox has %s there", i, event.Seq, event.Message, open[i].ID)
		}
	}
}

func TestMessageIsSettledOnce(t *testing.T) {
	s := withSession(t)
	must(t, add(s, "m", ocrun.Prompt{Text: "hello", Env: []string{"KEY=secret"}}))
	must(t, s.Write(func(tx *Tx) error {
		return errors.Join(tx.Settle("m", ocrun.DeliveryFailed, ocrun.OutcomeFailed, 7), tx.Settle("m", ocrun.DeliveryDelivered, ocrun.OutcomeOK, 8))
	}))
	if m, _ := s.Message("s", "m"); m.Status != ocrun.DeliveryFailed || m.ResultSeq != 7 {
		t.Errorf("a second Result replaced the first: %+v", m)
	}
	if err := s.Write(func(tx *Tx) error { return tx.Assign("m", 1) }); !errors.Is(err, ErrNotFound) {
		t.Errorf("giving a settled message a turn: got %v", err)
	}
	if prompt, err := s.Prompt("m"); err != nil || prompt.Text != "hello" || prompt.Env != nil {
		t.Errorf("got %+v, %v; want the undelivered text without its environment", prompt, err)
	}
}

func TestRemovalKeepsTheCost(t *testing.T) {
	s := withSession(t)
	must(t, add(s, "m", ocrun.Prompt{}))
	must(t, s.Write(func(tx *Tx) error {
		return errors.Join(tx.SaveTurn("s", Turn{Number: 1}), tx.AddSpend(Spend{Session: "s", Usage: ocrun.Usage{CostUSD: new(0.5)}}), tx.RemoveSession("s"))
	}))
	for _, table := range []string{"sessions", "specs", "messages", "turns", "events"} {
		if rows, err := one(s.db, plain[int], `SELECT count(*) FROM `+table); err != nil || rows != 0 {
			t.Errorf("%s has %d rows (%v)", table, rows, err)
		}
	}
	if spent, err := s.Spent(time.Time{}); err != nil || spent != 0.5 {
		t.Errorf("the ledger has %v (%v), want 0.5", spent, err)
	}
}

func TestListsSpanPages(t *testing.T) {
	const count = 2 * pageRows
	s := withSession(t)
	must(t, s.Write(func(tx *Tx) (err error) {
		for i := 1; i < count && err == nil; i++ {
			err = tx.AddSession(ocrun.Session{ID: fmt.Sprint(i), Title: "<é\n\u2028\"", CostUSD: new(0.1), Created: time.Now()}, nil)
		}
		return err
	}))
	for limit, want := range map[int]int{0: count, 1: 1, pageRows: pageRows, pageRows + 1: pageRows + 1, count + 1: count} {
		listed, err := s.Sessions(limit)
		if must(t, err); len(listed) != want {
			t.Fatalf("a limit of %d gives %d sessions, want %d", limit, len(listed), want)
		}
		for i, got := range listed[:min(want, count-1)] {
			stored, err := s.Session(fmt.Sprint(count - 1 - i))
			if must(t, err); !reflect.DeepEqual(got, stored) {
				t.Fatalf("session %d of the list is %+v, want %+v", i, got, stored)
			}
		}
	}
}

func TestAuditFilters(t *testing.T) {
	s := withSession(t)
	must(t, s.Write(func(tx *Tx) (err error) {
		for i, second := range []int64{10, 50, 20, 40, 30} {
			if err == nil {
				_, err = tx.AddAudit(ocrun.AuditEntry{Time: time.Unix(second, 0), Session: "s", Verdict: []string{"allow", "deny"}[i%2]})
			}
		}
		return err
	}))
	for want, filter := range map[string]ocrun.AuditFilter{
		"12345": {},
		"245":   {Since: time.Unix(30, 0)},
		"45":    {Since: time.Unix(30, 0), Last: 2},
		"2":     {Since: time.Unix(50, 0), Last: 2},
		"":      {Since: time.Unix(51, 0)},
		"24":    {Verdict: "deny"},
		"35":    {Verdict: "allow", Since: time.Unix(20, 0), Session: "s"},
		"5":     {After: 4, Last: 3},
	} {
		var got string
		for entry, err := range s.Audit(filter) {
			must(t, err)
			got += fmt.Sprint(entry.ID)
		}
		if got != want {
			t.Errorf("%+v selects the entries %s, want %s", filter, got, want)
		}
	}
}
