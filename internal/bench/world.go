package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/bench/storegen"
	"github.com/ocrun/ocrun/internal/store"
	"github.com/ocrun/ocrun/ocruntest"
)

// size is how much of each input a [world] has.
type size struct {
	files, sessions, messages, outputBytes, auditEntries int
	// foreign counts the conversations in the user's own OpenCode store.
	foreign int
}

// world is a home in which to time commands, with a way in through each door.
type world struct {
	*rig
	size
	doors
	client *ocrun.Client
	dir    string
	// values fill in the {names} in a command. These are sessions:
	//
	//	edited  has really run, and changed a file
	//	tree    likewise, in a worktree
	//	long    has a long conversation, with its turns, events and audit
	//
	// The session "huge" has one large tool output.
	values map[string]string
}

// edit changes one file, differently each time.
func edit() ocruntest.Step { return ocruntest.Shell("date +%N >> pkg0/file0.go") }

func newWorld(r *rig, s size) *world {
	dir := r.repo(s.files)
	w := &world{rig: r, size: s, client: r.client(dir), dir: dir, values: map[string]string{"dir": dir, "long": "long", "needle": storegen.Needle}}
	// Every five model calls have a prompt.
	long := storegen.Spec{Major: r.major(), Directory: w.dir, Model: ocruntest.ModelID, Sessions: 1, Calls: s.messages * 5 / 6}
	huge := storegen.Spec{Directory: w.dir, Sessions: 1, Calls: 2, FirstOutputBytes: s.outputBytes}
	native := must(storegen.Write(r.ctx, r.layout.Database(r.major(), ""), long, huge)).IDs
	must(storegen.Write(r.ctx, r.userStore(), storegen.Spec{Major: r.major(), Sessions: s.foreign, Calls: 20, Seed: 1}))

	r.fill(func(tx *store.Tx) { w.addAudit(tx, long.Calls) })
	w.start("tree", ocrun.Job{Worktree: true}, ocruntest.Shell("date +%N >> pkg0/file1.go"))
	w.start("edited", ocrun.Job{}, edit())
	result := must(w.client.Wait(r.ctx, w.values["edited"]))
	r.fill(func(tx *store.Tx) {
		copies := copier(tx, w.values["edited"])
		for i := range s.sessions {
			id := fmt.Sprintf("z%09d", i)
			copies(id, "ses_"+id)
			check(tx.AddSpend(store.Spend{Session: id, Title: "Asleep", Project: w.dir, Model: ocruntest.ModelID, Time: time.Now(), Usage: result.Usage}))
		}
		copies("huge", native[1])
		copies("long", native[0])
		addTurns(tx, "long", long.Calls/5, result)
	})
	return w
}

// prompt scripts the next turn, whose prompt is then {prompt}.
func (w *world) prompt(steps ...ocruntest.Step) ocrun.Prompt {
	w.values["prompt"], _ = w.model.Prompt(append(steps, ocruntest.Text("Done."))...)
	return ocrun.Prompt{Text: w.values["prompt"]}
}

// start runs a new session, which is then {name}.
func (w *world) start(name string, job ocrun.Job, steps ...ocruntest.Step) {
	job.Prompt = w.prompt(steps...)
	w.values[name] = succeeded(w.client.Run(w.ctx, job, nil)).Session
}

// turn runs another turn of the session {name}.
func (w *world) turn(name string, steps ...ocruntest.Step) {
	succeeded(w.client.Ask(w.ctx, w.values[name], w.prompt(steps...), nil))
}

func succeeded(result ocrun.Result, err error) ocrun.Result {
	if check(err); result.Outcome != ocrun.OutcomeOK {
		check(fmt.Errorf("a turn ended as %s: %v", result.Outcome, result.Error))
	}
	return result
}

// fill writes to ocrun's store while no daemon runs.
func (r *rig) fill(change func(*store.Tx)) {
	r.ocrun("/", "daemon", "stop")
	db := must(store.Open(r.ctx, r.layout.Store()))
	check(errors.Join(db.Write(func(tx *store.Tx) error { return attempt(func() { change(tx) }) }), db.Close()))
}

// copier returns what adds copies of a session, each with another conversation.
func copier(tx *store.Tx, original string) func(id, native string) {
	sess := must(tx.Session(original))
	var spec json.RawMessage
	check(tx.Spec(original, &spec))
	return func(id, native string) {
		sess.ID, sess.NativeID = id, native
		check(tx.AddSession(sess, spec))
	}
}

// addTurns gives a session the messages and events of turns with four commands each.
func addTurns(tx *store.Tx, session string, turns int, result ocrun.Result) {
	for turn := 1; turn <= turns; turn++ {
		id := fmt.Sprint("msg_", session, turn)
		message := ocrun.Delivery{ID: id, Summary: "Fix the next failing test", Status: ocrun.DeliveryOwed, Accepted: time.Now()}
		check(errors.Join(tx.AddMessage(store.Message{Delivery: message, Session: session}, ocrun.Prompt{}), tx.Assign(id, turn),
			tx.SaveTurn(session, store.Turn{Number: turn, Message: id})))
		log := func(event ocrun.Event) int64 {
			event.Session, event.Turn = session, turn
			return must(tx.Log(event))
		}
		log(ocrun.Event{Type: ocrun.EventTurnStarted, Message: id})
		for range 4 {
			call := &ocrun.ToolCall{Name: "shell", Summary: "go test ./..."}
			log(ocrun.Event{Type: ocrun.EventText, Text: "I will run the tests."})
			log(ocrun.Event{Type: ocrun.EventToolStarted, Tool: call})
			log(ocrun.Event{Type: ocrun.EventToolEnded, Tool: call})
			log(ocrun.Event{Type: ocrun.EventUsage, Usage: &result.Usage})
		}
		result.Session, result.Turn = session, turn
		check(tx.Settle(id, ocrun.DeliveryDelivered, result.Outcome, log(ocrun.Event{Type: ocrun.EventTurnEnded, Result: &result})))
	}
	must(tx.Update(session, func(s *ocrun.Session) { s.Turns = turns }))
}

// addAudit adds a week of decisions, of which the last so many are {long}'s. Ten
// were denials, and ten are from the last hour.
func (w *world) addAudit(tx *store.Tx, ofLong int) {
	const week, few = 7 * 24 * time.Hour, 10
	first := time.Now().Add(-week - time.Hour)
	for i := range w.auditEntries {
		entry := ocrun.AuditEntry{
			Time: first.Add(week / time.Duration(w.auditEntries) * time.Duration(i)), Session: fmt.Sprintf("y%09d", i/100), Call: fmt.Sprint("call_", i),
			Tool: "shell", Capability: "shell.exec", Summary: "go test ./...", Arguments: []byte(`{"command":"go test ./..."}`),
			Rule: "workspace:1", Verdict: "allow", DecidedBy: "policy", Ended: "ok",
		}
		left := w.auditEntries - i
		if left <= ofLong {
			entry.Session = "long"
		}
		if left <= few {
			entry.Time = time.Now()
		}
		if i%(w.auditEntries/few) == 0 {
			entry.Verdict, entry.Ended = "deny", ""
		}
		check(w.ctx.Err())
		must(tx.AddAudit(entry))
	}
}
