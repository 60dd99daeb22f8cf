package gate

import (
	"path/filepath"
	"slices"
	"strings"
)

// Outputs are the files in which OpenCode saves what is too long for the model.
// Every session's are together, the user's own too, so commands can read none.
type Outputs struct {
	Folders []string
	// Own reports whether a file has the output of one of the session's calls.
	Own func(path string) bool
}

const outputAdvice = "Commands cannot open the files in which long output is saved. " +
	"Use the read or grep tool on the file, or run the command again with its output sent to a file in $TMPDIR."

func (o Outputs) hold(path string) bool {
	return slices.ContainsFunc(o.Folders, func(folder string) bool { return strings.HasPrefix(filepath.Clean(path)+"/", folder+"/") })
}

// refusedIn reports whether a command's output ends in a failure to open one.
func (o Outputs) refusedIn(output string) bool {
	for line := range strings.Lines(output[max(0, len(output)-4096):]) {
		named := slices.ContainsFunc(o.Folders, func(folder string) bool { return strings.Contains(line, folder) })
		if named && strings.Contains(strings.ToLower(line), "permission denied") {
			return true
		}
	}
	return false
}
