package transcript

import (
	"strings"

	"github.com/ocrun/ocrun/internal/termtext"
)

// Format is a way to write a conversation down. In both, stored text is set in
// from the margin, so that it cannot pass for another speaker's.
type Format string

// The formats. The zero Format is Text.
const (
	Text     Format = "text"
	Markdown Format = "markdown"
)

func (f Format) heading(title string) string {
	if f == Markdown {
		return "## " + escape(title) + "\n\n"
	}
	return termtext.Line(title) + "\n"
}

// prose is what somebody said.
func (f Format) prose(text string) string {
	switch {
	case f != Markdown:
		return indent(text, "  ")
	case active(text):
		return f.block(text, "")
	default:
		return indent(text, "> ") + "\n"
	}
}

// active reports whether Markdown might run or fetch something when it is shown.
func active(text string) bool {
	for _, after := range strings.Split(text, "<")[1:] {
		if after != "" && !strings.ContainsAny(after[:1], " \t\n=-0123456789") {
			return true
		}
	}
	return strings.Contains(text, "![") || strings.Contains(strings.ToLower(text), "javascript:")
}

// block is text to be shown exactly.
func (f Format) block(text, language string) string {
	switch {
	case strings.TrimSpace(text) == "":
		return ""
	case f != Markdown:
		return indent(text, "    │ ")
	}
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + indent(text, "") + fence + "\n\n"
}

func (f Format) command(line string) string {
	if f == Markdown {
		return f.block("$ "+line, "console")
	}
	return "  $ " + strings.TrimPrefix(indent(line, "    "), "    ")
}

func (f Format) call(tool, summary string) string {
	if f == Markdown {
		return strings.TrimSpace("**"+escape(tool)+"** "+escape(summary)) + "\n\n"
	}
	return "  → " + termtext.Line(tool+" "+summary) + "\n"
}

// note is a remark of our own.
func (f Format) note(text string) string {
	if f == Markdown {
		return "*(" + escape(text) + ")*\n\n"
	}
	return "    (" + termtext.Line(text) + ")\n"
}

func indent(text, margin string) string {
	var indented strings.Builder
	indented.Grow(len(text) + (strings.Count(text, "\n")+1)*len(margin) + 1)
	for line := range strings.SplitSeq(strings.TrimRight(termtext.Clean(text), "\n"), "\n") {
		if line == "" {
			indented.WriteString(strings.TrimRight(margin, " "))
		} else {
			indented.WriteString(margin)
			indented.WriteString(line)
		}
		indented.WriteByte('\n')
	}
	return indented.String()
}

// escape puts text on one line on which Markdown sees no markup.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range termtext.Line(text) {
		if strings.ContainsRune("\\`*_[]<>&~|#$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
