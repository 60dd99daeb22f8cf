package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/ocrun/ocrun/internal/termtext"
)

// report prints value with --json, and otherwise calls forPeople.
func (a *app) report(value any, forPeople func()) error {
	if a.json {
		return a.printJSON(value)
	}
	forPeople()
	return nil
}

// confirm reports a change: value with --json, and otherwise a sentence on stderr.
func (a *app) confirm(value any, format string, args ...any) error {
	return a.report(value, func() {
		sentence := termtext.Clean(fmt.Sprintf(format, args...))
		if a.stderr.terminal {
			sentence = a.stderr.paint(green, "✓ ") + sentence
		}
		a.stderr.println(sentence)
	})
}

// printJSON prints value, indented on a terminal.
func (a *app) printJSON(value any) error {
	indent := ""
	if a.stdout.terminal {
		indent = "  "
	}
	return a.encode(value, indent)
}

// printJSONLine prints value as one line of a stream.
func (a *app) printJSONLine(value any) error { return a.encode(value, "") }

func (a *app) encode(value any, indent string) error {
	filled := reflect.New(reflect.TypeOf(value)).Elem()
	filled.Set(reflect.ValueOf(value))
	fillLists(filled)
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(filled.Interface()); err != nil {
		return err
	}
	_, err := a.stdout.Write(append(termtext.JSON(bytes.TrimSpace(document.Bytes())), '\n'))
	return err
}

// fillLists makes nil slices and maps empty, so that a script never iterates over null.
func fillLists(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillLists(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fillLists(v.Field(i))
			}
		}
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return // bytes and raw JSON are no lists
		}
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			fillLists(v.Index(i))
		}
	}
}
