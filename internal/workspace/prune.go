package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/ocrun/ocrun/internal/paths"
)

const (
	// mirrorLife is how long a mirror outlasts its last job, unless someone asks sooner.
	mirrorLife = 14 * 24 * time.Hour
	// mirrorGrace covers a job from [Mirror] to the branch that [Create] gives it.
	mirrorGrace = 24 * time.Hour
)

// useMirror makes a mirror's directory, whose time says when it was last wanted.
func useMirror(ctx context.Context, repo string) error {
	if err := os.MkdirAll(filepath.Dir(repo), 0o700); err != nil {
		return err
	}
	unlock, err := lockDir(ctx, filepath.Dir(repo))
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.MkdirAll(repo, 0o700); err != nil {
		return err
	}
	return os.Chtimes(repo, time.Time{}, time.Now())
}

// PruneMirrors removes the mirrors under cacheDir that no worktree borrows from, and that no job has
// wanted for idle, and for a day at least.
func PruneMirrors(ctx context.Context, cacheDir string, idle time.Duration) error {
	entries, err := os.ReadDir(cacheDir)
	if absent(err) {
		return nil
	}
	for _, entry := range entries {
		path := filepath.Join(cacheDir, entry.Name())
		if filepath.Ext(path) == ".git" {
			err = errors.Join(err, retireMirror(ctx, path, max(idle, mirrorGrace)))
			path += retired
		}
		if filepath.Ext(path) == retired {
			err = errors.Join(err, paths.RemoveTree(path))
		}
	}
	return err
}

// retired ends the name of a mirror that is being removed, so that a crash leaves no half of one in use.
const retired = ".retired"

func retireMirror(ctx context.Context, repo string, idle time.Duration) error {
	unlock, err := lockDir(ctx, filepath.Dir(repo))
	if err != nil {
		return err
	}
	defer unlock()
	if info, err := os.Stat(repo); err != nil || time.Since(info.ModTime()) < idle {
		return nil // another may just have removed it
	}
	if exists(filepath.Join(repo, "HEAD")) {
		branch, err := trusted(repo, nil).with("GIT_DIR=.").git(ctx, "for-each-ref", "--count=1", "refs/heads/"+branchPrefix)
		if branch != "" || err != nil {
			return err
		}
	}
	return os.Rename(repo, repo+retired)
}
