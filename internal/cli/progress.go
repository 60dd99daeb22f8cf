package cli

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/termtext"
)

const (
	eraseLine = "\r\x1b[K"
	// logWidth bounds a line of progress in a log, where there is no window to fit.
	logWidth = 200
	// running starts the activity while a call runs.
	running = "running "
)

// progress shows a turn on stderr. A log gets a line for each tool call. A
// terminal also gets the model's text, and a status line below it all.
type progress struct {
	out   *stream
	quiet bool // only warnings and requests are shown
	began time.Time
	stop  func()

	mu       sync.Mutex // guards the rest, and writing to out
	activity string
	usage    ocrun.Usage
	lastCall string          // the id of the call on the last line
	said     strings.Builder // the text shown since the last tool call
	saidLast string          // the text before that call
	saidAt   time.Time
	warned   map[string]bool
	midLine  bool             // streamed text has left its line open
	listing  bool             // the last line was ours, not the model's
	drawn    bool             // the status line is on screen
	held     *strings.Builder // what is kept back while a person is asked
	stopping bool
}

func newProgress(out *stream, activity string, quiet bool) *progress {
	p := &progress{out: out, quiet: quiet, began: time.Now(), activity: activity, warned: map[string]bool{}, stop: func() {}}
	if out.redraws && !quiet {
		done := make(chan struct{})
		var animation sync.WaitGroup
		animation.Go(func() { p.animate(done) })
		p.stop = sync.OnceFunc(func() {
			close(done)
			animation.Wait()
		})
	}
	return p
}

// busy shows a status line on a terminal for as long as work takes.
func busy[T any](a *app, activity string, work func() (T, error)) (T, error) {
	defer newProgress(a.stderr, activity, false).close()
	return work()
}

// close leaves the cursor at the start of an empty line. It may be called twice.
func (p *progress) close() {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endLine()
}

func (p *progress) animate(done <-chan struct{}) {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-done:
			return
		case <-ticker.C:
			p.drawStatus(frames[frame%len(frames)])
		}
	}
}

func (p *progress) drawStatus(spinner rune) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Text that trails its call would otherwise hide the status for as long as the call runs.
	if p.held == nil && strings.HasPrefix(p.activity, running) && time.Since(p.saidAt) > time.Second {
		p.endLine()
	}
	if p.midLine || p.held != nil {
		return
	}
	activity := p.activity
	if p.stopping {
		activity = "interrupting (Ctrl-C again to stop waiting)"
	}
	text := termtext.Truncate(joined(" · ", activity, span(time.Since(p.began)), usageText(p.usage)), p.out.width()-3)
	p.out.print(eraseLine + p.out.paint(cyan, string(spinner)) + " " + p.out.paint(dim, text))
	p.drawn = true
}

func (p *progress) interrupting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopping = true
}

func (p *progress) observe(event ocrun.Event) {
	if event.Type == ocrun.EventWarning {
		p.warn(event.Text)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.quiet {
		return
	}
	switch event.Type {
	case ocrun.EventState:
		if event.State == ocrun.StateQueued {
			p.activity = "queued"
		}
	case ocrun.EventTurnStarted:
		p.activity = "thinking"
	case ocrun.EventUsage:
		p.usage = *cmp.Or(event.Usage, &p.usage)
	case ocrun.EventText:
		if p.out.terminal && event.Subagent == "" {
			p.text(event.Text)
		}
	case ocrun.EventToolStarted:
		p.activity = running + event.Tool.Name
		p.step(event, cell{"●", cyan}, event.Tool.Name, event.Tool.Summary)
		p.lastCall = event.Tool.ID
	case ocrun.EventToolDenied:
		p.denied(event)
	case ocrun.EventToolEnded:
		p.activity = "thinking"
		p.ended(event)
	case ocrun.EventRetry:
		p.step(event, cell{"↻", yellow}, "retry", retryText(event))
	case ocrun.EventContinued:
		p.step(event, cell{"↻", yellow}, "continue", event.Text)
	case ocrun.EventDeclared:
		p.step(event, cell{"◆", green}, "declared", declarationText(event.Declaration))
	}
}

func retryText(event ocrun.Event) string {
	retry := event.Retry
	return fmt.Sprintf("%d in %s: %s", retry.Attempt, span(retry.At.Sub(event.Time)), retry.Cause)
}

// ended shows only a call that went wrong, and only on a terminal.
func (p *progress) ended(event ocrun.Event) {
	switch call := event.Tool; {
	case !p.out.terminal:
	case call.Status == "ok" || call.Status == "":
		// The gate can report a call before the text that introduced it, which must not run into the next.
		if event.Subagent == "" {
			p.endParagraph()
		}
	case call.ID == p.lastCall:
		p.detail(event, yellow, call.Status)
	default:
		p.step(event, cell{"!", yellow}, call.Status, joined(" ", call.Name, call.Summary))
	}
}

func (p *progress) denied(event ocrun.Event) {
	call := event.Tool
	if !p.out.terminal {
		p.step(event, cell{}, "denied", joined(": ", joined(" ", call.Name, termtext.Truncate(call.Summary, logWidth/2)), event.Text))
		return
	}
	if call.ID == "" || call.ID != p.lastCall {
		p.step(event, cell{"✗", red}, call.Name, call.Summary)
	}
	p.detail(event, red, joined(": ", "denied", event.Text))
}

// step shows one thing that happened, on a line of its own.
func (p *progress) step(event ocrun.Event, mark cell, name, rest string) {
	name = termtext.Line(name)
	if !p.out.terminal {
		if event.Subagent != "" {
			name = "sub-agent " + name
		}
		p.line(termtext.Truncate("["+name+"] "+rest, logWidth))
		return
	}
	p.endParagraph()
	head := indent(event) + p.out.paint(mark.style, mark.text) + " " + p.out.paint(bold, name) + " "
	p.line(head + termtext.Truncate(rest, p.out.width()-ansi.StringWidth(head)))
}

// detail adds to the step above it.
func (p *progress) detail(event ocrun.Event, with style, text string) {
	margin := indent(event) + "  └ "
	wrapped := ansi.Wrap(termtext.Truncate(text, 2*logWidth), p.out.width()-ansi.StringWidth(margin), "")
	for line := range strings.SplitSeq(wrapped, "\n") {
		p.line(p.out.paint(dim, margin) + p.out.paint(with, line))
		margin = indent(event) + "    "
	}
}

func (p *progress) endParagraph() {
	if p.said.Len() > 0 {
		p.line("")
		p.saidLast = p.said.String()
		p.said.Reset()
		p.listing = false
	}
}

func indent(event ocrun.Event) string {
	if event.Subagent != "" {
		return "  "
	}
	return ""
}

func (p *progress) text(piece string) {
	if p.said.Len() == 0 {
		piece = strings.TrimLeft(piece, "\r\n")
	}
	if piece == "" {
		return
	}
	if p.listing {
		p.line("")
	}
	p.said.WriteString(piece)
	p.saidAt = time.Now()
	p.write(termtext.Clean(strings.TrimSuffix(piece, "\r"))) // its \n is in the next piece
	p.midLine, p.listing, p.lastCall = !strings.HasSuffix(piece, "\n"), false, ""
}

// endedWith reports whether the last text shown was this answer, whole.
func (p *progress) endedWith(answer string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.HasSuffix(strings.TrimSpace(cmp.Or(p.said.String(), p.saidLast)), strings.TrimSpace(answer))
}

// warn shows each warning once: a Receipt, an event and a Result may all carry it.
func (p *progress) warn(warnings ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, warning := range warnings {
		if !p.warned[warning] {
			p.warned[warning] = true
			p.line(warningLine(p.out, warning))
		}
	}
}

// notice shows a line that -q does not silence.
func (p *progress) notice(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.line(line)
}

// hold leaves the terminal to the caller, and keeps back what happens until release.
func (p *progress) hold() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endLine()
	p.held, p.lastCall = new(strings.Builder), ""
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.out.print(p.held.String())
		p.held = nil
	}
}

func (p *progress) line(text string) {
	p.endLine()
	p.write(text + "\n")
	p.lastCall, p.listing = "", true
}

func (p *progress) endLine() {
	if p.midLine {
		p.write("\n")
	}
	p.write("")
	p.midLine = false
}

func (p *progress) write(text string) {
	if p.drawn {
		text, p.drawn = eraseLine+text, false
	}
	if p.held != nil {
		p.held.WriteString(text)
	} else {
		p.out.print(text)
	}
}
