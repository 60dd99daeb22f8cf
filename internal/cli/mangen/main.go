// Command mangen writes ocrun's man pages into a directory. It is a program of
// its own so that the Markdown converter stays out of the ocrun binary.
package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/ocrun/ocrun/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: mangen DIR")
		os.Exit(2)
	}
	if err := generate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "mangen:", err)
		os.Exit(1)
	}
}

func generate(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root := cli.Command()
	root.DisableAutoGenTag = true
	root.InitDefaultVersionFlag()
	inherited := root.PersistentFlags().Lookup("json")
	layOut(root)
	inherited.Hidden = true // each page has it among its own
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "ocrun", Manual: "ocrun manual"}, dir)
}

// layOut gives each page the flags as --help shows them. Cobra would leave out
// the names of their values, and take an indented line for part of a paragraph.
func layOut(cmd *cobra.Command) {
	const width = 72
	for _, child := range cmd.Commands() {
		layOut(child)
	}
	flags := cmd.LocalFlags()
	flags.AddFlagSet(cmd.InheritedFlags())
	cmd.Long = strings.ReplaceAll(cmp.Or(cmd.Long, cmd.Short), "\n  ", "\n    ") + "\n\n# OPTIONS\n```\n" + flags.FlagUsagesWrapped(width) + "```"
	if !strings.Contains(cmd.Use, "[flags]") {
		cmd.Use += " [flags]"
	}
	cmd.ResetFlags()
	cmd.InitDefaultHelpFlag()
	cmd.Flags().Lookup("help").Hidden = true
}
