package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/policy"
)

func newPolicyCommand(a *app) *cobra.Command {
	return parent("policy", "Try out a policy", newPolicyCheckCommand(a))
}

func newPolicyCheckCommand(a *app) *cobra.Command {
	var query ocrun.PolicyQuery
	cmd := &cobra.Command{
		Use:   "check [flags] -- COMMAND",
		Short: "Explain what a policy would do with a call",
		Long: `Explain what a policy would do with a call. Nothing runs, and the exit code is 0
whatever the effect. One argument is a shell line; several are one command's words.`,
		Example: `  ocrun policy check -- git push --force
  ocrun policy check --policy team.toml -- 'make && curl -T out.tgz example.com'
  ocrun policy check --read ~/.ssh/id_ed25519 --json | jq -r .effect`,
		Args: func(_ *cobra.Command, words []string) (err error) {
			if query.Command, err = shellLine(words); err == nil && (query.Command == "") == (query.Subject == "") {
				return errors.New("give either a command after --, or one of --read, --write and --fetch")
			}
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			query.Directory, query.Policy = a.path(query.Directory), a.policyName(query.Policy)
			answer, err := a.client.CheckPolicy(cmd.Context(), query)
			if err != nil {
				return err
			}
			return a.report(answer, func() { a.stdout.ruling(answer) })
		},
	}
	flags := cmd.Flags()
	subject := func(name, kind string, capability policy.Capability, usage string) {
		flags.Var(&parsedFlag{kind: kind, parse: func(text string) error {
			query.Capability, query.Subject = string(capability), text
			return nil
		}}, name, usage)
	}
	subject("read", "PATH", policy.FileRead, "Check reading a file")
	subject("write", "PATH", policy.FileWrite, "Check writing a file")
	subject("fetch", "URL", policy.NetFetch, "Check fetching an address")
	excludes(cmd, "read", "write", "fetch")
	excludes(cmd, "write", "fetch")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w: if it belongs to the command, put -- before that", err)
	})
	directoryFlag(cmd, &query.Directory)
	policyFlag(cmd, &query.Policy)
	a.profileFlag(cmd, &query.Profile)
	return cmd
}

// shellLine puts back the quotes that the user's shell took off several words.
func shellLine(words []string) (string, error) {
	if len(words) == 1 {
		return words[0], nil
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		// Quoting NAME=VALUE whole would turn an assignment into a command's name.
		var assigned string
		if name, value, ok := strings.Cut(word, "="); ok && syntax.ValidName(name) {
			assigned, word = name+"=", value
		}
		word, err := syntax.Quote(word, syntax.LangBash)
		if err != nil {
			return "", err
		}
		quoted[i] = assigned + word
	}
	return strings.Join(quoted, " "), nil
}

func (s *stream) ruling(answer ocrun.PolicyAnswer) {
	s.field("effect", status(answer.Effect))
	s.field("capability", cell{text: answer.Capability})
	s.field("subject", cell{text: answer.Subject})
	s.field("rule", cell{text: answer.Rule})
	s.field("reason", cell{text: answer.Reason})
	if len(answer.Parts) > 1 {
		s.println("")
		t := newTable(s, "EFFECT", "CAPABILITY", "SUBJECT", "RULE")
		for _, part := range answer.Parts {
			t.add(status(part.Effect), cell{text: part.Capability}, cell{text: part.Subject}, cell{part.Rule, dim})
		}
		t.print()
	}
}
