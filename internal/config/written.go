package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/ocrun/ocrun"
)

// AtOnce is the approval timeout of those who wrote 0, which would mean "no opinion".
const AtOnce = ocrun.Duration(time.Millisecond)

// readAsWritten takes from the text what decoding it has lost: which zeros
// somebody wrote, and which durations were bare numbers.
func (s *Settings) readAsWritten(data []byte) error {
	var top map[string]any
	if err := toml.Unmarshal(data, &top); err != nil {
		return err
	}
	for _, table := range []any{top["daemon"], top["fleet"]} {
		if err := checkUnits(table); err != nil {
			return err
		}
	}
	profiles, _ := top["profile"].(map[string]any)
	for name, table := range profiles {
		profile := s.Profiles[name]
		if err := profile.readTable(table); err != nil {
			return fmt.Errorf("in [profile.%s], %w", name, err)
		}
		s.Profiles[name] = profile
	}
	return s.readTable(top)
}

func (p *Profile) readTable(table any) error {
	if err := checkUnits(table); err != nil {
		return err
	}
	fields, _ := table.(map[string]any)
	for key := range fields {
		if err := p.markWritten(strings.ToLower(key)); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// checkUnits refuses a bare number for a duration, which the decoder takes for nanoseconds.
func checkUnits(table any) error {
	fields, _ := table.(map[string]any)
	for key, value := range fields {
		if _, isText := value.(string); !isText && (strings.HasSuffix(key, "timeout") || strings.HasSuffix(key, "_exit") || key == "retention") {
			return fmt.Errorf("%s = %v has no unit: write it in quotes, like 90s, 10m or 1h30m", key, value)
		}
	}
	return nil
}

// markWritten notes that somebody gave a key its value, so that a zero there counts.
func (p *Profile) markWritten(key string) error {
	switch field := p.field(key); {
	case !field.IsValid() || !field.IsZero():
	case slices.Contains([]string{"max_cost", "max_steps", "timeout", "idle_timeout", "max_depth", "max_agents"}, key):
		return ErrZeroLimit
	case key == "approval_timeout":
		p.ApprovalTimeout = AtOnce
	case slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int}, field.Kind()):
		p.off = append(p.off, key)
	}
	return nil
}
