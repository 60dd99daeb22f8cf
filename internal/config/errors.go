package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// ErrZeroLimit refuses a limit of 0, which some mean as "none" and others as "nothing at all".
var ErrZeroLimit = errors.New("a limit must be above zero")

// locate puts the decoder's error into the words of the file, with its line.
func locate(path string, data []byte, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key, remedy := unknown.Errors[0].Key(), "see docs/settings.md"
		if last := key[len(key)-1]; len(key) > 1 && isTopLevel(last) {
			remedy = "move " + last + " above the first [table]"
		}
		return fmt.Errorf("%s:%d: unknown setting %q: %s", path, line, strings.Join(key, "."), remedy)
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := malformed.Position()
		lines := strings.Split(string(data), "\n")
		text := lines[min(line, len(lines))-1]
		found, _ := utf8.DecodeRuneInString(text[min(column-1, len(text)):])
		return fmt.Errorf("%s:%d: %s", path, line, explain(strings.TrimPrefix(err.Error(), "toml: "), malformed.Key(), found))
	}
	return fmt.Errorf("%s: %w", path, err)
}

func isTopLevel(key string) bool {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Settings]()) {
		if field.Tag.Get("toml") == key {
			return true
		}
	}
	return false
}

// explain does not quote the line, which may hold a secret.
func explain(fault string, key toml.Key, found rune) string {
	if goType := regexp.MustCompile(`^cannot decode .* (\S+)$`).FindStringSubmatch(fault); goType != nil && len(key) > 0 {
		wanted := map[string]string{
			"string":   "text in quotes",
			"float64":  "a number, without quotes",
			"int":      "a whole number, without quotes",
			"bool":     "true or false, without quotes",
			"[]string": `a list, like ["a", "b"]`,
		}[goType[1]]
		if wanted != "" {
			return key[len(key)-1] + " must be " + wanted
		}
	}
	// The decoder names only the first byte of a curly quote or a no-break space.
	if strings.Contains(fault, "U+") && found >= utf8.RuneSelf {
		return fmt.Sprintf("%#U cannot stand outside quotes: retype it, if it was pasted from a page", found)
	}
	return fault
}
