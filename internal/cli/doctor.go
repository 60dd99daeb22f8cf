package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/termtext"
)

func newDoctorCommand(a *app) *cobra.Command {
	var profile string
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that a session could run here",
		Long:    "Check the settings, OpenCode, its credentials, the gate and the sandbox, and give\na remedy for each fault. The exit code is 1 if a check fails.",
		Example: "  ocrun doctor\n  ocrun doctor --json | jq -r '.models[]'",
		Args:    takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			diagnosis, err := busy(a, "checking", func() (ocrun.Diagnosis, error) { return a.client.Doctor(cmd.Context(), profile) })
			if err != nil {
				return err
			}
			err = a.report(diagnosis, func() { a.stdout.diagnosis(diagnosis) })
			if !diagnosis.OK {
				return errors.Join(err, exitStatus(exitFailed))
			}
			return err
		},
	}
	a.profileFlag(cmd, &profile)
	return cmd
}

func (s *stream) diagnosis(d ocrun.Diagnosis) {
	const shownModels, margin = 5, 19
	finding := func(verdict cell, name, detail string) {
		if detail = termtext.Line(detail); s.terminal {
			detail = strings.ReplaceAll(ansi.Wordwrap(detail, s.width()-margin, ""), "\n", "\n"+strings.Repeat(" ", margin))
		}
		s.println(s.paint(verdict.style, fmt.Sprintf("%-5s", termtext.Line(verdict.text))) + strings.TrimRight(fmt.Sprintf(" %-12s %s", termtext.Line(name), detail), " "))
	}
	for _, check := range d.Checks {
		finding(status(check.Status), check.Name, check.Detail)
		if check.Remedy != "" {
			finding(cell{}, "", "→ "+check.Remedy)
		}
	}
	if len(d.Models) > 0 {
		models := strings.Join(d.Models[:min(len(d.Models), shownModels)], ", ")
		if more := len(d.Models) - shownModels; more > 0 {
			models += fmt.Sprintf(" and %d more (--json lists them)", more)
		}
		finding(status("ok"), "models", models)
	}
	if len(d.Modes) > 0 {
		s.println("\n" + s.paint(bold, "Modes"))
	}
	for _, mode := range d.Modes {
		available := cell{"yes", green}
		if !mode.Available {
			available = cell{"no", yellow}
		}
		finding(available, string(mode.Mode), strings.Join(mode.Can, "; "))
		if len(mode.Cannot) > 0 {
			finding(cell{}, "", "cannot: "+strings.Join(mode.Cannot, "; "))
		}
	}
}
