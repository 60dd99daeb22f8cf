package cli

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/ocrun/ocrun/internal/termtext"
)

// table prints aligned columns under a header on a terminal, and bare
// tab-separated rows on a pipe, which it need not keep. Its cells may hold
// untrusted text.
type table struct {
	out    *stream
	buffer *bufio.Writer // needs no check of each write: out remembers a failure
	header []string
	rows   [][]cell
}

type cell struct {
	text  string
	style style
}

func newTable(out *stream, header ...string) *table {
	return &table{out: out, buffer: out.buffered(), header: header}
}

func (t *table) add(row ...cell) {
	if t.out.terminal {
		t.rows = append(t.rows, slices.Clone(row))
	} else {
		t.write(row, nil)
	}
}

func (t *table) write(row []cell, widths []int) {
	_, _ = t.buffer.Write(t.out.appendRow(t.buffer.AvailableBuffer(), row, widths))
}

// printTable prints t, or tells a person that it is empty.
func (a *app) printTable(t *table, empty string) {
	if len(t.rows) == 0 && t.out.terminal {
		a.note("%s", empty)
	}
	t.print()
}

func (t *table) print() {
	if len(t.rows) > 0 {
		widths := t.fit()
		t.write(headerRow(t.header), widths)
		for _, row := range t.rows {
			t.write(row, widths)
		}
	}
	_ = t.buffer.Flush()
}

// buffered is for output that may be long, and is not waited for line by line.
func (s *stream) buffered() *bufio.Writer { return bufio.NewWriterSize(s, 64<<10) }

const columnGap = 2

// fit narrows the widest columns until the table fits. The first holds an id, and stays whole.
func (t *table) fit() []int {
	const narrowest = 8
	widths := make([]int, len(t.header))
	room := t.out.width() + columnGap
	for i, title := range t.header {
		widths[i] = len(title)
		for _, row := range t.rows {
			widths[i] = max(widths[i], min(columns(termtext.Line(row[i].text)), 1000))
		}
		room -= widths[i] + columnGap
	}
	for rest := widths[1:]; room < 0 && len(rest) > 0 && slices.Max(rest) > narrowest; room++ {
		rest[slices.Index(rest, slices.Max(rest))]--
	}
	return widths
}

func headerRow(titles []string) []cell {
	row := make([]cell, len(titles))
	for i, title := range titles {
		row[i] = cell{title, dim}
	}
	return row
}

// appendRow lays out cells in columns of these widths on a terminal, and between tabs elsewhere.
func (s *stream) appendRow(line []byte, cells []cell, widths []int) []byte {
	for i, c := range cells {
		text := termtext.Line(c.text)
		if !s.terminal {
			if i > 0 {
				line = append(line, '\t')
			}
			line = append(line, text...)
			continue
		}
		width := columns(text)
		if width > widths[i] && isASCII(text) && widths[i] > 0 {
			text, width = text[:widths[i]-1]+"…", widths[i]
		} else if width > widths[i] {
			text = termtext.Truncate(text, widths[i])
			width = columns(text)
		}
		line = append(line, s.paint(c.style, text)...)
		line = append(line, strings.Repeat(" ", max(widths[i]-width, 0)+columnGap)...)
	}
	return append(bytes.TrimRight(line, " "), '\n')
}

// isASCII tells the clean lines that need no slow search for graphemes.
func isASCII(line string) bool { return utf8.RuneCountInString(line) == len(line) }

// columns is how wide a clean line is.
func columns(line string) int {
	if isASCII(line) {
		return len(line)
	}
	return ansi.StringWidth(line)
}

// field prints one line of a record, unless its value is empty.
func (s *stream) field(name string, value cell) {
	const nameWidth = 12
	switch {
	case value.text == "":
	case s.terminal:
		s.println(s.paint(dim, name) + strings.Repeat(" ", max(nameWidth-len(name), 1)) + s.paint(value.style, termtext.Line(value.text)))
	default:
		s.println(name + "\t" + termtext.Line(value.text))
	}
}
