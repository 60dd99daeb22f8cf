package transcript

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
)

// Render writes messages for a person to read. The result holds no control
// sequences, whatever the messages do.
func Render(messages []ocrun.Message, format Format) string {
	p := Printer{Format: format}
	for _, m := range messages {
		p.message(m, true)
	}
	return p.out.String()
}

// Printer is [Render] for a conversation that is being followed. It writes each
// part once, as soon as that can no longer change.
type Printer struct {
	Format Format

	out     strings.Builder
	speaker string
	// last is the piece that was written last.
	last    piece
	written map[piece]bool
	// unfinished is the model call that had not ended when last seen.
	unfinished *ocrun.Message
}

// piece identifies something that is written once.
type piece struct{ message, name string }

// Update returns the text that a change adds.
func (p *Printer) Update(update ocrun.Update) string {
	p.out.Reset()
	if m := update.Message; m == nil {
		if p.unfinished != nil && p.unfinished.Info.ID == update.Removed {
			p.unfinished = nil
		}
		if rewound := (piece{name: "rewound"}); p.last != rewound {
			p.last, p.speaker = rewound, ""
			p.out.WriteString("\n" + p.Format.note("some of the messages above were rewound"))
		}
	} else {
		call := m.Info.Role == ocrun.RoleAssistant
		ended := !call || !m.Info.Completed.IsZero()
		switch {
		case p.unfinished == nil:
		case p.unfinished.Info.ID == m.Info.ID:
			p.unfinished = nil
		case call && m.Info.Created.After(p.unfinished.Info.Created):
			p.flush() // a crash left it, or this one would not have begun
		}
		if !ended {
			p.unfinished = m
		}
		p.message(*m, ended)
	}
	return p.out.String()
}

// Flush returns what has been held back because it could still change.
func (p *Printer) Flush() string {
	p.out.Reset()
	p.flush()
	return p.out.String()
}

func (p *Printer) flush() {
	if p.unfinished != nil {
		p.message(*p.unfinished, true)
		p.unfinished = nil
	}
}

func (p *Printer) message(m ocrun.Message, ended bool) {
	f := p.Format
	for i, part := range m.Parts {
		if part.State != nil {
			p.tool(m.Info, part, ended)
			continue
		}
		if !ended && i == len(m.Parts)-1 {
			continue
		}
		var text string
		switch {
		case part.Type == ocrun.PartFile:
			text = f.note("attached: " + part.Name + " (" + part.MIME + ")")
		case part.Type == ocrun.PartCompaction:
			text = f.note("the conversation is compacted here")
		case part.Text == "":
		case part.Type == ocrun.PartReasoning:
			text = f.note("thinking") + f.block(part.Text, "")
		case part.Synthetic:
			text = f.note("added by OpenCode") + f.block(part.Text, "")
		default:
			text = f.prose(part.Text)
		}
		p.write(m.Info, strconv.Itoa(i), text+cutNote(f, part))
	}
	switch {
	case m.Info.Error != nil:
		p.write(m.Info, "end", f.note("failed: "+m.Info.Error.Message))
	case m.Info.Aborted:
		p.write(m.Info, "end", f.note("interrupted"))
	case m.Info.Finish == "length" && ended:
		p.write(m.Info, "end", f.note("stopped at the length limit"))
	}
}

func (p *Printer) tool(info ocrun.MessageInfo, part ocrun.Part, ended bool) {
	f, state := p.Format, part.State
	if state.Status == ocrun.ToolPending && !ended {
		return
	}
	call := f.call(part.Tool, state.Summary)
	if state.Command != "" {
		call = f.command(state.Command)
	}
	p.write(info, "call "+part.Call, call)

	done := state.Status == ocrun.ToolCompleted || state.Status == ocrun.ToolError
	if !done && !ended {
		return
	}
	var result string
	for _, edit := range state.Edits {
		result += f.note("changed "+edit.Path) + f.block(edit.Patch, "diff")
	}
	if len(state.Edits) == 0 {
		result = f.block(state.Output, "")
	}
	switch {
	case state.Error != "":
		result += f.note("error: " + state.Error)
	case !done:
		result += f.note("not finished")
	case state.Exit != nil && *state.Exit != 0:
		result += f.note(fmt.Sprint("exit ", *state.Exit))
	}
	if state.Subagent != "" {
		result += f.note("sub-agent: " + ocrun.LocatorPrefix + state.Subagent)
	}
	if result += cutNote(f, part); result != "" && p.last != (piece{info.ID, "call " + part.Call}) {
		result = call + result // something came between, as when calls run together
	}
	p.write(info, "result "+part.Call, result)
}

func cutNote(f Format, part ocrun.Part) string {
	if part.Cut == 0 {
		return ""
	}
	return f.note(fmt.Sprint(part.Cut, " bytes cut"))
}

// write adds a piece that has not been written yet, under its speaker's name.
func (p *Printer) write(info ocrun.MessageInfo, name, text string) {
	this := piece{info.ID, name}
	if text == "" || p.written[this] {
		return
	}
	speaker := string(info.Role)
	if info.Summary {
		speaker = "summary"
	}
	if info.Model != "" {
		speaker += " · " + info.Model
	}
	if speaker != p.speaker || info.Role == ocrun.RoleUser && p.last.message != info.ID {
		if p.written != nil && p.Format != Markdown {
			p.out.WriteString("\n")
		}
		p.out.WriteString(p.Format.heading(speaker + " · " + info.Created.Local().Format(time.DateTime)))
	}
	if p.written == nil {
		p.written = map[piece]bool{}
	}
	p.speaker, p.last, p.written[this] = speaker, this, true
	p.out.Grow(len(text)) // by doubling, where a write alone adds a quarter
	p.out.WriteString(text)
}
