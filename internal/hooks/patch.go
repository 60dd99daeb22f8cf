package hooks

import "github.com/ocrun/ocrun/internal/patchtext"

// patchUses presents a patch as a Write for each file that it adds, and an Edit for each other path that it names.
func patchUses(patch, dir string) (uses []toolUse) {
	for _, f := range patchtext.Split(patch) {
		edit := func(name string, removes bool) toolUse {
			input := map[string]any{"file_path": absolute(dir, name), "old_string": f.Before.String(), "new_string": f.After.String()}
			return toolUse{names: []string{"Edit"}, input: input, removes: removes}
		}
		switch {
		case f.Action == patchtext.Add:
			uses = append(uses, toolUse{names: []string{"Write"}, input: map[string]any{"file_path": absolute(dir, f.Path), "content": f.After.String()}})
		case f.MovedTo != "":
			uses = append(uses, edit(f.Path, true), edit(f.MovedTo, false))
		default:
			uses = append(uses, edit(f.Path, f.Action == patchtext.Delete))
		}
	}
	return uses
}
