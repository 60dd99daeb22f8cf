// Package cli is the ocrun command. It is a door with no logic of its own: it
// turns flags into calls of [ocrun.Client], and their replies into text.
//
// Each command has a file, with a constructor that is listed in [newRoot].
package cli

import (
	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun/internal/version"
)

// Command returns the tree of commands, to generate documentation from.
func Command() *cobra.Command {
	root := newRoot(new(app))
	addBuiltIns(root)
	return root
}

func newRoot(a *app) *cobra.Command {
	root := parent("ocrun", "Run the OpenCode coding agent unattended")
	root.Long = `ocrun runs the OpenCode coding agent when nobody is watching it. Every turn
ends and says how, and every side effect passes one gate.

An ID is a session's id, a unique prefix of it, or "last" for this directory's
newest session.

Exit codes: 0 ok, 1 failed, 2 refused before starting, 3 blocked on a person,
4 a limit was reached, 130 interrupted.`
	root.Example = `  ocrun demo
  ocrun run "Fix the failing test"
  git diff | ocrun run --policy review "Review this change"
  ocrun send last "Now add a test for it"`
	root.Version = version.String()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().BoolVar(&a.json, "json", false, "Print one JSON value on stdout, also for an error")

	root.AddCommand(newFollowCommand(a))
	addGroup(root, "Run an agent",
		newRunCommand(a),
		newSendCommand(a),
		newWaitCommand(a),
		newInterruptCommand(a),
		newAttachCommand(a),
	)
	addGroup(root, "Look at sessions",
		newListCommand(a),
		newShowCommand(a),
		newEventsCommand(a),
		newDiffCommand(a),
		newTranscriptCommand(a),
		newSearchCommand(a),
		newCostCommand(a),
	)
	addGroup(root, "Manage sessions",
		newStopCommand(a),
		newResumeCommand(a),
		newForkCommand(a),
		newRewindCommand(a),
		newMergeCommand(a),
		newCloseCommand(a),
		newCollectCommand(a),
	)
	addGroup(root, "Govern",
		newApprovalsCommand(a),
		newApproveCommand(a),
		newDenyCommand(a),
		newAnswerCommand(a),
		newAuditCommand(a),
		newPolicyCommand(a),
		newTrustCommand(a),
		newDeclareCommand(a),
	)
	addGroup(root, "Set up and serve",
		newDemoCommand(a),
		newUICommand(a),
		newDoctorCommand(a),
		newInstallCommand(a),
		newAccountCommand(a),
		newMCPCommand(a),
		newDaemonCommand(a),
		newFleetCommand(a),
	)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
