package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
)

// maxProjectID is twice the longest hash.
const maxProjectID = 128

// CheckProjectID fails unless each file from which OpenCode may take the id of
// dir's project holds only that. It reads one through any symlink, and 2.x makes
// the text a part of the path at which it saves what commands print.
func CheckProjectID(dir string) error { return checkProjectID(dir, Follower()) }

func checkProjectID(dir string, follow func(string) (string, error)) error {
	gitDirs := []string{dir + "/.git", gitFileTarget(dir + "/.git")}
	if mayBeBare(dir) {
		gitDirs = append(gitDirs, dir)
	}
	stores := []string{dir + "/.hg"}
	for _, gitDir := range gitDirs {
		if isDir(gitDir) {
			stores = append(stores, cmp.Or(pointer(gitDir, "commondir"), gitDir))
		}
	}
	for _, store := range stores {
		file := store + "/opencode"
		if _, err := follow(file); err != nil {
			return fmt.Errorf("cannot read the project's id in %s: %w", file, err)
		}
		if exists(file) {
			if saved, err := load(file, maxProjectID); err != nil || !isProjectID(saved) {
				return fmt.Errorf("OpenCode would take %s for the project's id, which it is not: delete it", file)
			}
		}
	}
	if parent := filepath.Dir(dir); parent != dir {
		return checkProjectID(parent, follow)
	}
	return nil
}

// OpenCode writes a hash, but a user may have chosen a name.
func isProjectID(file SavedFile) bool {
	return file.Mode.IsRegular() && len(file.Data) <= maxProjectID && !bytes.ContainsAny(file.Data, "/\x00") &&
		!bytes.Contains(file.Data, []byte(".."))
}
