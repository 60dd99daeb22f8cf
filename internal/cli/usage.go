package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// parent returns a command that only holds others.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(children...)
	refuseUnknown(cmd)
	return cmd
}

// refuseUnknown keeps cobra from answering a misspelt subcommand with the help and exit 0.
func refuseUnknown(cmd *cobra.Command) {
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if meant := suggestion(cmd, args[0]); meant != "" {
			return fmt.Errorf("unknown command %q: did you mean %q?", args[0], meant)
		}
		if !cmd.HasParent() && strings.Contains(strings.Join(args, " "), " ") {
			return fmt.Errorf(`unknown command %q: to give an agent a task, write ocrun run "TASK"`, args[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
}

// addBuiltIns adds cobra's help and completion, as strict as our own commands.
// The root must have its streams already.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			refuseUnknown(cmd)
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, err := root.Find(args)
				if err == nil && topic.HasSubCommands() {
					return topic.ValidateArgs(rest)
				}
				return err
			}
		}
	}
}

// suggestion returns the subcommand that word probably stands for, if any.
func suggestion(cmd *cobra.Command, word string) string {
	habits := map[string]string{
		"rm": "close", "delete": "close", "kill": "interrupt", "cancel": "interrupt", "ps": "ls", "status": "ls",
		"logs": "daemon logs", "login": "account login", "version": "--version",
	}
	if meant := habits[word]; meant != "" && !cmd.HasParent() {
		return meant
	}
	// Two edits turn any short word into any other, so the first letter must be right.
	for cmd.SuggestionsMinimumDistance = 1; cmd.SuggestionsMinimumDistance <= 2 && word != ""; cmd.SuggestionsMinimumDistance++ {
		for _, near := range cmd.SuggestionsFor(word) {
			if strings.EqualFold(near[:1], word[:1]) {
				return near
			}
		}
	}
	return ""
}

// takes checks the number of arguments against the names in a command's Use,
// such as "send ID [PROMPT]" or "wait ID...".
func takes(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return errors.New("missing " + strings.TrimSuffix(names[len(args)], "..."))
	case len(args) <= len(names) || strings.HasSuffix(cmd.Use, "..."):
	case strings.HasSuffix(cmd.Use, "[PROMPT]") || strings.HasSuffix(cmd.Use, "TEXT"):
		return fmt.Errorf("unexpected argument %q: text of several words needs quotes", args[len(names)])
	default:
		return fmt.Errorf("unexpected argument %q", args[len(names)])
	}
	for i, arg := range args {
		switch name := strings.Trim(names[min(i, len(names)-1)], "[]."); {
		case !utf8.ValidString(arg):
			return errors.New(name + " is not UTF-8 text: convert it with iconv")
		case arg == "" && name != "PROMPT":
			// An unset shell variable must not come to mean every session, or the newest.
			return errors.New(name + " is empty")
		case name == "ID" && strings.Contains(arg, " "):
			return fmt.Errorf(`%.40q is not an ID: name the session first, by its id or as "last"`, arg)
		}
	}
	return nil
}

// excludes refuses a flag together with any of the others. Cobra's own message
// for that speaks of groups, which no help shows.
func excludes(cmd *cobra.Command, flag string, others ...string) {
	check := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if i := slices.IndexFunc(others, cmd.Flags().Changed); i >= 0 && cmd.Flags().Changed(flag) {
			return fmt.Errorf("give --%s or --%s, not both", flag, others[i])
		}
		return check(cmd, args)
	}
}

// protectProse moves an argument such as "- item" behind "--". No flag has a
// space in its name, so it can only be a prompt or an answer, which comes last.
func protectProse(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd == root {
		return args
	}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		if len(name) < 2 || name[0] != '-' {
			continue
		}
		flag := cmd.Flags().ShorthandLookup(name[1:2])
		if flag == nil && strings.ContainsAny(name, " \t\n") && !slices.Contains(args, "--") {
			return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
		}
		if flag != nil {
			flag = cmd.Flags().ShorthandLookup(name[len(name)-1:])
			hasValue = hasValue || len(name) > 2 && cmd.Flags().ShorthandLookup(name[1:2]).NoOptDefVal == ""
		} else {
			flag = cmd.Flags().Lookup(name[2:])
		}
		if flag != nil && flag.NoOptDefVal == "" && !hasValue {
			i++ // the flag's value, whatever it looks like
		}
	}
	return args
}

// asksForJSON finds --json in a command line that could not be parsed.
func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}
