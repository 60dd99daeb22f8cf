package paths

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// RemoveTree also removes the read-only directories that Go's module cache has.
func RemoveTree(root string) error {
	removeBranches(root)
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what this could not help
		}
		return nil
	})
	return os.RemoveAll(root)
}

// removeBranches removes the directories two levels down several at a time, since
// each removal mostly waits for the disk. What it fails at, it leaves to its caller.
func removeBranches(path string) {
	const workers = 8
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	var removing sync.WaitGroup
	defer removing.Wait()
	slots := make(chan struct{}, workers)
	for _, dir := range subdirectories(root, ".") {
		for _, branch := range subdirectories(root, dir) {
			slots <- struct{}{}
			removing.Go(func() {
				_ = root.RemoveAll(branch)
				<-slots
			})
		}
	}
}

func subdirectories(root *os.Root, dir string) (names []string) {
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names
}
