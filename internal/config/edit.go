package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// SetProfile sets keys of a profile to strings, in the settings at path. The
// empty name means the top-level keys. Every other byte of the file is kept, and
// if the result would not be valid, nothing is written.
func SetProfile(path, name string, values map[string]string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	body := bytes.TrimPrefix(text, []byte("\ufeff"))
	mark := text[:len(text)-len(body)]
	if _, err := profileIn(path, body, name); err != nil {
		return err
	}
	var table []string
	if name != "" {
		table = []string{"profile", name}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if body, err = setKey(body, append(slices.Clip(table), key), values[key]); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	profile, err := profileIn(path, body, name)
	if err == nil {
		err = profile.validate()
	}
	if err != nil {
		return err
	}
	return replaceFile(path, slices.Concat(mark, body))
}

func profileIn(path string, text []byte, name string) (Profile, error) {
	settings := Settings{path: path}
	if err := toml.Unmarshal(text, &settings); err != nil {
		return Profile{}, locate(path, text, err)
	}
	return settings.Named(name)
}

// splice replaces the bytes from one offset to another.
type splice struct {
	from, to int
	text     string
}

// editor looks for the place of one key, which TOML can spell in many ways.
type editor struct {
	text    []byte
	key     []string
	value   string
	newline string
	// best is the splice so far. It is final once it replaces the key's value.
	best  *splice
	final bool
}

func setKey(text []byte, key []string, value string) ([]byte, error) {
	e := &editor{text: text, key: key, value: quote(value), newline: "\n"}
	if bytes.Contains(text, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		switch node := parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			var end int
			if table, _, end = keyOf(node); slices.Equal(table, e.table()) {
				e.propose(e.lineAfter(end, e.entry(table)))
			}
		case unstable.KeyValue:
			e.visit(table, node, false)
		}
	}
	if err := parser.Error(); err != nil {
		return nil, err
	}
	switch {
	case e.best != nil:
	case len(key) == 1:
		e.best = &splice{text: e.entry(nil) + e.newline}
	default:
		header := "[" + dotted(e.table()) + "]"
		e.best = &splice{len(text), len(text), e.newline + header + e.newline + e.entry(e.table()) + e.newline}
	}
	return slices.Concat(text[:e.best.from], []byte(e.best.text), text[e.best.to:]), nil
}

func (e *editor) table() []string { return e.key[:len(e.key)-1] }

// entry is the key and its value, as they are written inside a table.
func (e *editor) entry(within []string) string { return dotted(e.key[len(within):]) + " = " + e.value }

func dotted(key []string) string {
	var parts []string
	for _, part := range key {
		if strings.ContainsFunc(part, func(r rune) bool { return (r < 'a' || r > 'z') && r != '_' && r != '-' }) {
			part = quote(part)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ".")
}

func (e *editor) propose(s splice) {
	if !e.final {
		e.best = &s
	}
}

// visit considers a key and its value inside a table, which may be an inline one.
func (e *editor) visit(within []string, node *unstable.Node, inline bool) {
	parts, start, _ := keyOf(node)
	path, value := slices.Concat(within, parts), node.Value()
	from := int(value.Raw.Offset)
	switch {
	case slices.Equal(path, e.key):
		e.propose(splice{from, from + int(value.Raw.Length), e.value})
		e.final = true
	case value.Kind == unstable.InlineTable && hasPrefix(e.key, path):
		if children := value.Children(); slices.Equal(path, e.table()) && !children.Next() {
			e.propose(splice{from + 1, from + 1, e.entry(path)})
		}
		for children := value.Children(); children.Next(); {
			e.visit(path, children.Node(), true)
		}
	case !hasPrefix(e.table(), within) || !hasPrefix(path, e.table()):
	case inline:
		e.propose(splice{start, start, e.entry(within) + ", "})
	default: // a sibling, and the new key goes after the last one
		e.propose(e.lineAfter(int(node.Raw.Offset+node.Raw.Length), e.entry(within)))
	}
}

// lineAfter adds a line after the one that has an offset, indented like it.
func (e *editor) lineAfter(offset int, line string) splice {
	previous := e.text[bytes.LastIndexByte(e.text[:offset], '\n')+1:]
	indent := previous[:len(previous)-len(bytes.TrimLeft(previous, " \t"))]
	end := len(e.text)
	if i := bytes.IndexAny(e.text[offset:], "\r\n"); i >= 0 {
		end = offset + i
	}
	return splice{end, end, e.newline + string(indent) + line}
}

// keyOf returns the parts of a node's key, and where that starts and ends.
func keyOf(node *unstable.Node) (parts []string, start, end int) {
	for key := node.Key(); key.Next(); {
		raw := key.Node().Raw
		if parts == nil {
			start = int(raw.Offset)
		}
		parts, end = append(parts, string(key.Node().Data)), int(raw.Offset+raw.Length)
	}
	return parts, start, end
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// quote writes a basic string: JSON's escapes are all TOML's too.
func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// replaceFile writes a file at once, keeping its permissions and any link to it.
func replaceFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode(); !mode.IsRegular() {
			return fmt.Errorf("%s is not a regular file", path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".config-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
