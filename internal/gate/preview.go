package gate

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ocrun/ocrun/internal/policy"
)

const largestDiffedFile = 1 << 20

// preview shows a person what they would approve: the command, the diff, or
// else the arguments.
func (t *Turn) preview(c *call) string {
	switch {
	case c.capability == policy.ShellExec && c.Text("workdir") != "":
		return "# in " + c.Text("workdir") + "\n" + c.summary
	case c.capability == policy.ShellExec:
		return c.summary
	case c.Tool == "patch" || c.Tool == "apply_patch":
		return c.Text("patchText")
	case c.capability != policy.FileWrite:
		arguments, _ := json.MarshalIndent(c.Input, "", "  ") // it came from JSON
		return string(arguments)
	}
	path := c.requests[0].Path
	before, after := smallFile(t.absolute(path)), c.Text("content")
	if c.Tool == "edit" {
		times := 1
		if c.Input["replaceAll"] == true {
			times = -1
		}
		// OpenCode also matches loosely, and then only the two texts can be shown.
		if old := c.Text("oldString"); old != "" && strings.Contains(before, old) {
			after = strings.Replace(before, old, c.Text("newString"), times)
		} else {
			before, after = old+"\n", c.Text("newString")+"\n"
		}
	}
	_, unified, _ := strings.Cut(string(diff.Diff(path, []byte(before), path, []byte(after))), "\n")
	return unified
}

func smallFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largestDiffedFile {
		return ""
	}
	data, _ := os.ReadFile(path) // an unreadable file shows as a new one
	return string(data)
}
