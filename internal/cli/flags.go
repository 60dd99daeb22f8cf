package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/config"
	"github.com/ocrun/ocrun/internal/policy"
)

// parsedFlag is a flag with a parser of its own.
type parsedFlag struct {
	kind, text string
	parse      func(string) error
}

func (f *parsedFlag) Type() string   { return f.kind }
func (f *parsedFlag) String() string { return f.text }
func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(text)
}

func costLimit(into *float64) *parsedFlag {
	return &parsedFlag{kind: "USD", parse: func(text string) (err error) {
		if *into, err = strconv.ParseFloat(text, 64); err != nil || math.IsInf(*into, 0) || math.IsNaN(*into) {
			return errors.New("write an amount of dollars, like 0.50")
		}
		if *into <= 0 {
			return config.ErrZeroLimit
		}
		return nil
	}}
}

func countFlag(set func(int)) *parsedFlag {
	return &parsedFlag{kind: "N", parse: func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return errors.New("write a whole number, with no sign")
		}
		set(n)
		return nil
	}}
}

func countLimit(into *int) *parsedFlag {
	counted := countFlag(func(n int) { *into = n })
	return &parsedFlag{kind: "N", parse: func(text string) error {
		if err := counted.parse(text); err != nil || *into > 0 {
			return err
		}
		return config.ErrZeroLimit
	}}
}

func timeLimit(into *ocrun.Duration) *parsedFlag {
	return &parsedFlag{kind: "DURATION", parse: func(text string) error {
		d, err := parseDuration(text)
		if *into = ocrun.Duration(d); err == nil && d == 0 {
			return config.ErrZeroLimit
		}
		return err
	}}
}

func durationFlag(set func(time.Duration)) *parsedFlag {
	return &parsedFlag{kind: "DURATION", parse: func(text string) error {
		d, err := parseDuration(text)
		set(d)
		return err
	}}
}

func parseDuration(text string) (time.Duration, error) {
	var d ocrun.Duration
	err := d.UnmarshalText([]byte(text))
	return time.Duration(d), err
}

// choiceFlag adds a flag that takes one of a few words.
func choiceFlag[Word ~string](cmd *cobra.Command, into *string, name, usage string, choices ...Word) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	cmd.Flags().Var(&parsedFlag{parse: func(text string) error {
		*into = text
		return choose(text, words)
	}}, name, usage)
	completeFlag(cmd, name, oneOf(words...))
}

func choose(word string, choices []string) error {
	if !slices.Contains(choices, word) {
		return fmt.Errorf("%q is not one of: %s", word, strings.Join(choices, ", "))
	}
	return nil
}

func directoryFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVarP(into, "directory", "C", "", "Work in `DIR`, not the current directory")
	completeFlag(cmd, "directory", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func (a *app) profileFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "profile", "", "Use the profile `NAME` from the settings")
	completeFlag(cmd, "profile", a.complete(a.profileNames))
}

func modelFlag(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVarP(into, "model", "m", "", usage)
	completeFlag(cmd, "model", cobra.NoFileCompletions)
}

func policyFlag(cmd *cobra.Command, into *string) {
	cmd.Flags().StringVar(into, "policy", "", "Obey `POLICY`: workspace (default), review, ask or a file")
	completeFlag(cmd, "policy", cobra.FixedCompletions(policy.Presets(), cobra.ShellCompDirectiveDefault))
}

// policyName makes a --policy value that is a file absolute, since the daemon runs elsewhere.
func (a *app) policyName(value string) string {
	if value == "" || policy.IsPreset(value) {
		return value
	}
	return a.path(value)
}
