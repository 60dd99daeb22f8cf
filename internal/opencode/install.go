package opencode

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun/internal/filelock"
)

// An install directory holds npm trees named release-*, and bin/opencode, a link into one of
// them. Moving that link is the only step that changes which OpenCode runs.
const releasePrefix = "release-"

const installLock = "install.lock"

// InstalledPath returns where [Install] puts the program in installDir, whether or not it is there.
func InstalledPath(installDir string) string {
	return filepath.Join(installDir, "bin", "opencode")
}

// Install installs OpenCode into installDir with the npm on env's PATH, and returns the program
// with the version that it reports. The version asked for is exact, or "1" or "2" for the newest
// of that major; "" and "latest" mean "2". npm's output goes to progress, which may be nil.
//
// After a failure the previous install still works. Concurrent calls, from any process, take turns.
func Install(ctx context.Context, installDir, version string, env []string, progress io.Writer) (string, Version, error) {
	want, err := parseRelease(version)
	if err != nil {
		return "", Version{}, err
	}
	if installDir, err = filepath.Abs(installDir); err != nil {
		return "", Version{}, err
	}
	if progress == nil {
		progress = io.Discard
	}
	v, err := want.install(ctx, installDir, env, progress)
	if err != nil {
		return "", Version{}, fmt.Errorf("installing %s: %w", want, err)
	}
	return InstalledPath(installDir), v, nil
}

// npmRelease is a version of OpenCode to ask npm for.
type npmRelease struct {
	major int
	exact string // empty for the newest of the major
}

func parseRelease(version string) (npmRelease, error) {
	switch version {
	case "", "latest", "2":
		return npmRelease{major: 2}, nil
	case "1":
		return npmRelease{major: 1}, nil
	}
	// npm would also take a URL, a path or another package's name here.
	v, err := ParseVersion(version)
	if err != nil {
		return npmRelease{}, fmt.Errorf("%w: give an exact version, 1, 2 or latest", err)
	}
	return npmRelease{major: v.Major, exact: v.String()}, v.checkSupported()
}

func (r npmRelease) name() string {
	if r.major == 1 {
		return "opencode-ai"
	}
	return "@opencode/cli"
}

func (r npmRelease) versions() string {
	if r.exact != "" {
		return r.exact
	}
	return fmt.Sprintf("%d.x", r.major)
}

func (r npmRelease) String() string { return r.name() + "@" + r.versions() }

func (r npmRelease) install(ctx context.Context, installDir string, env []string, progress io.Writer) (Version, error) {
	link := InstalledPath(installDir)
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return Version{}, err
	}
	unlock, err := filelock.Wait(ctx, filepath.Join(installDir, installLock))
	if err != nil {
		return Version{}, fmt.Errorf("waiting for another install: %w", err)
	}
	defer unlock()
	if r.exact != "" {
		if v, err := Probe(ctx, []string{link}, env); err == nil && v.String() == r.exact {
			return v, nil
		}
	}

	outgoing, _ := os.Readlink(link)
	tree, err := os.MkdirTemp(installDir, releasePrefix)
	if err != nil {
		return Version{}, err
	}
	v, err := r.switchTo(ctx, tree, link, env, progress)
	if err != nil {
		return Version{}, errors.Join(err, os.RemoveAll(tree))
	}
	// The outgoing release stays until the next install, for the servers still running from it.
	pruneReleases(installDir, outgoing)
	return v, nil
}

// switchTo fills the empty tree, and points link into it if the program there works.
func (r npmRelease) switchTo(ctx context.Context, tree, link string, env []string, progress io.Writer) (Version, error) {
	const program = "node_modules/.bin/opencode"
	if err := r.download(ctx, tree, env, progress); err != nil {
		return Version{}, err
	}
	v, err := Probe(ctx, []string{filepath.Join(tree, program)}, env)
	if err != nil {
		return Version{}, fmt.Errorf("npm succeeded, but %w", err)
	}
	if v.Major != r.major || r.exact != "" && v.String() != r.exact {
		return Version{}, fmt.Errorf("npm succeeded, but the program says it is %s: check npm's registry setting", v)
	}
	staged := filepath.Join(tree, "link")
	if err := os.Symlink(filepath.Join("..", filepath.Base(tree), program), staged); err != nil {
		return Version{}, err
	}
	return v, os.Rename(staged, link)
}

func (r npmRelease) download(ctx context.Context, tree string, env []string, progress io.Writer) error {
	npm, ok := searchPath("npm", env)
	if !ok {
		return errors.New("there is no npm on PATH: install Node.js, or install OpenCode another way and put it on PATH")
	}
	// The package is a placeholder until its postinstall script picks the binary for this CPU.
	// npm 11 wants that script approved, and takes the approval only from the manifest.
	manifest, err := json.Marshal(map[string]any{
		"private":      true,
		"dependencies": map[string]string{r.name(): r.versions()},
		"allowScripts": map[string]bool{r.name(): true},
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(tree, "package.json"), manifest, 0o644); err != nil {
		return err
	}
	var output lastBytes
	cmd := exec.CommandContext(ctx, npm, "install", "--prefix", tree, "--global=false", "--ignore-scripts=false",
		"--include=optional", "--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier")
	cmd.Dir = tree
	cmd.Stdout = io.MultiWriter(&output, progress)
	cmd.Stderr = cmd.Stdout
	if err := runAsGroup(ctx, cmd, env); err != nil {
		return fmt.Errorf("npm failed: %w%s: check the version and the network, then try again", err, output.quoted())
	}
	return nil
}

// pruneReleases removes every tree but the current one and the one that the link target keep
// points into. What it fails to remove, the next install tries again.
func pruneReleases(installDir, keep string) {
	current, _ := os.Readlink(InstalledPath(installDir))
	entries, _ := os.ReadDir(installDir)
	for _, entry := range entries {
		into := "../" + entry.Name() + "/"
		if strings.HasPrefix(entry.Name(), releasePrefix) && !strings.HasPrefix(current, into) && !strings.HasPrefix(keep, into) {
			_ = os.RemoveAll(filepath.Join(installDir, entry.Name()))
		}
	}
}
