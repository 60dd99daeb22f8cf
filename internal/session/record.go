package session

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/store"
)

// Record logs an event of the turn, with what follows from it for the session.
// It implements [gate.Owner].
func (t *turn) Record(event ocrun.Event, more func(*store.Tx) error) error {
	t.stream.drain()
	return t.log(event, func(tx *store.Tx) error {
		var f facts
		t.know(func(known *facts) { known.learn(event); f = *known })
		if change := f.effect(event); change != nil {
			if _, err := tx.Update(t.sess.ID, change); err != nil {
				return err
			}
		}
		if more == nil {
			return nil
		}
		return more(tx)
	})
}

func (t *turn) log(event ocrun.Event, more func(*store.Tx) error) error {
	event.Session, event.Turn = t.sess.ID, t.number
	return t.s.Store.Write(func(tx *store.Tx) error {
		if _, err := tx.Log(event); err != nil || more == nil {
			return err
		}
		return more(tx)
	})
}

func (t *turn) warn(text string) {
	if text != "" {
		note(t.Record(ocrun.Event{Type: ocrun.EventWarning, Text: text}, nil), "log a warning", t.sess.ID)
	}
}

// learn keeps what the Result needs from an event.
func (f *facts) learn(event ocrun.Event) {
	switch event.Type {
	case ocrun.EventToolDenied:
		f.denied = append(f.denied, ocrun.Denial{Tool: event.Tool.Name, Reason: event.Text, Summary: event.Tool.Summary, Subagent: event.Subagent})
		fallthrough
	case ocrun.EventToolStarted:
		// An agent that works on has not stopped after all.
		if event.Subagent == "" && event.Tool.ID != "" {
			f.declaration = nil
		}
	case ocrun.EventDeclared:
		f.declaration = event.Declaration
	case ocrun.EventWarning:
		if !slices.Contains(f.warnings, event.Text) {
			f.warnings = append(f.warnings, event.Text)
		}
	case ocrun.EventRequestOpened:
		if f.requests = append(slices.Clip(f.requests), *event.Request); len(f.requests) == 1 {
			f.asked = time.Now()
		}
	case ocrun.EventRequestClosed:
		request := event.Request
		if f.requests = slices.DeleteFunc(slices.Clone(f.requests), func(r ocrun.Request) bool { return r.ID == request.ID }); len(f.requests) == 0 {
			f.waited += time.Since(f.asked)
		}
		if event.Text == ocrun.RequestExpired {
			f.unanswered = cmp.Or(f.unanswered, failure(ocrun.Kind(request.Kind),
				"nobody replied to the %s in time: %q. Watch `ocrun approvals` while a turn runs, or raise --approval-timeout", request.Kind, request.Summary))
		}
	}
}

// effect is how an event that has been learned changes the session, if it does.
func (f *facts) effect(event ocrun.Event) func(*ocrun.Session) {
	switch event.Type {
	case ocrun.EventToolStarted, ocrun.EventToolDenied:
		return func(s *ocrun.Session) {
			s.Activity, s.Declaration = strings.TrimSpace(event.Tool.Name+" "+event.Tool.Summary), f.declaration
		}
	case ocrun.EventUsage:
		return func(s *ocrun.Session) { s.TurnCostUSD = *cmp.Or(event.Usage.CostUSD, new(0.0)) }
	case ocrun.EventDeclared:
		return func(s *ocrun.Session) { s.Declaration = f.declaration }
	case ocrun.EventRequestOpened, ocrun.EventRequestClosed:
		var oldest ocrun.RequestKind
		if len(f.requests) > 0 {
			oldest = f.requests[0].Kind
		}
		return func(s *ocrun.Session) { needing(s, oldest) }
	}
	return nil
}

// stream gathers the model's text into an event now and then, not one a token.
type stream struct {
	flush func(ocrun.Event)

	mu       sync.Mutex // is held while flushing, which keeps the events in order
	subagent string
	text     strings.Builder
	timer    *time.Timer
	closed   bool
}

const streamInterval = 50 * time.Millisecond

func (s *stream) write(subagent, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if subagent != s.subagent {
		s.send()
	}
	s.subagent = subagent
	s.text.WriteString(text)
	if s.timer == nil {
		s.timer = time.AfterFunc(streamInterval, s.drain)
	}
}

func (s *stream) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send()
}

func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send()
	s.closed = true
}

func (s *stream) send() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	if s.text.Len() > 0 {
		s.flush(ocrun.Event{Type: ocrun.EventText, Subagent: s.subagent, Text: s.text.String()})
		s.text.Reset()
	}
}
