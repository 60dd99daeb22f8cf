// Package termtext makes untrusted text safe to show on a terminal.
//
// Control characters are made visible rather than dropped: a person who approves
// a command must see all of it, and an escape sequence could swallow its middle.
package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Clean returns text whose only control characters are newline and tab. It keeps
// no state, so text may be cleaned piece by piece as it streams.
func Clean(text string) string {
	const controlPictures = '␀'
	if plainPrefix(text) == len(text) {
		return text
	}
	var clean strings.Builder
	clean.Grow(len(text))
	for text = strings.ReplaceAll(text, "\r\n", "\n"); ; {
		n := plainPrefix(text)
		if clean.WriteString(text[:n]); n == len(text) {
			return clean.String()
		}
		r, size := utf8.DecodeRuneInString(text[n:])
		switch text = text[n+size:]; {
		case !acts(r):
			clean.WriteRune(r)
		case r < ' ':
			clean.WriteRune(controlPictures + r)
		default:
			clean.WriteString(escape(r))
		}
	}
}

// plainPrefix is how many bytes at the start of text are harmless ASCII, as nearly all are.
func plainPrefix[Text string | []byte](text Text) int {
	for i := range len(text) {
		if c := text[i]; (c < ' ' || c > '~') && c != '\n' && c != '\t' {
			return i
		}
	}
	return len(text)
}

// Line cleans text and puts it on one line, with single spaces between its words.
func Line(text string) string {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == ' ' && (i == 0 || i == len(text)-1 || text[i+1] == ' ') {
			return strings.Join(strings.Fields(Clean(text)), " ")
		}
	}
	return text
}

// Truncate returns [Line] of text, cut with an ellipsis to at most width columns.
func Truncate(text string, width int) string { return ansi.Truncate(Line(text), max(width, 1), "…") }

// JSON escapes the control characters that JSON allows inside a string. The
// value of the document does not change, and the result may be the document itself.
func JSON(document []byte) []byte {
	n := plainPrefix(document)
	if n == len(document) {
		return document
	}
	clean := make([]byte, 0, len(document))
	for ; n < len(document); n = plainPrefix(document) {
		r, size := utf8.DecodeRune(document[n:])
		if clean = append(clean, document[:n]...); r > ' ' && acts(r) {
			clean = append(clean, escape(r)...)
		} else {
			clean = utf8.AppendRune(clean, r)
		}
		document = document[n+size:]
	}
	return append(clean, document...)
}

// acts reports whether a terminal would obey r, or reorder the text around it.
func acts(r rune) bool {
	overridesDirection := '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || overridesDirection)
}

func escape(r rune) string { return fmt.Sprintf(`\u%04x`, r) }
