package cli

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/ocrun/ocrun/internal/daemon"
)

func newDaemonServeCommand() *cobra.Command {
	var background bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground, as under a service manager",
		Long:  "Run the daemon in the foreground, as under a service manager. It logs to the\nstandard error, and does not exit when it is idle.",
		Args:  takes,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := daemon.Options{Env: os.Environ(), Stay: !background}
			if background {
				// The client takes whatever is on the standard error until then for a failure.
				var early bytes.Buffer
				log.SetOutput(&early)
				options.Listening = func() {
					if err := daemon.LogToFile(options.Env); err != nil {
						slog.Error("cannot open the log", "error", err)
					}
					log.SetOutput(os.Stderr)
					_, _ = early.WriteTo(os.Stderr) // there is nowhere else to say so
				}
			}
			if err := os.Chdir("/"); err != nil {
				return err
			}
			err := daemon.Run(cmd.Context(), options)
			switch {
			case !errors.Is(err, daemon.ErrRunning):
				return err
			case background:
				return nil
			default:
				return fmt.Errorf("%w: `ocrun daemon stop` ends it", err)
			}
		},
	}
	cmd.Flags().BoolVar(&background, "background", false, "as a client starts it")
	cmd.Flags().Lookup("background").Hidden = true
	return cmd
}
