// Package patchtext reads the text of OpenCode's apply_patch tool, for those who judge it.
// It is more liberal than OpenCode's own parser, never less.
package patchtext

import (
	"strings"
	"unicode"
)

// An Action is what a patch does to a file.
type Action string

// The actions, as their headers spell them.
const (
	Add    Action = "*** Add File"
	Update Action = "*** Update File"
	Delete Action = "*** Delete File"

	move Action = "*** Move to"
)

// A File is one file's section of a patch.
type File struct {
	Action        Action
	Path, MovedTo string
	// Before and After are the lines that the section shows of each version.
	Before, After strings.Builder
}

// Split returns a patch's sections. A move that belongs to none is a section of its own.
func Split(patch string) (files []*File) {
	f := &File{} // takes whatever precedes the first file
	for line := range strings.Lines(patch) {
		header, name, named := strings.Cut(line, ":")
		switch action := Action(TrimSpace(header)); {
		case named && action == move && f.Action != "" && f.MovedTo == "":
			f.MovedTo = TrimSpace(name)
		case named && (action == Add || action == Update || action == Delete || action == move):
			f = &File{Action: action, Path: TrimSpace(name)}
			files = append(files, f)
		case line[0] == '+':
			f.After.WriteString(line[1:])
		case line[0] == '-':
			f.Before.WriteString(line[1:])
		case line[0] == ' ':
			f.Before.WriteString(line[1:])
			f.After.WriteString(line[1:])
		}
	}
	return files
}

// Paths returns every path that a patch names, a move's destination too.
func Paths(patch string) (paths []string) {
	for _, f := range Split(patch) {
		if paths = append(paths, f.Path); f.MovedTo != "" {
			paths = append(paths, f.MovedTo)
		}
	}
	return paths
}

// TrimSpace trims as JavaScript does, which also takes a byte-order mark.
func TrimSpace(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r == '\ufeff' || unicode.IsSpace(r) && r != '\u0085' })
}
