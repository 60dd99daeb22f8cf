package opencode

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ocrun/ocrun/internal/filelock"
)

// npmWithRegistry returns an environment in which the real npm installs from a local registry.
// Like OpenCode's, its packages are placeholders until their postinstall script has run.
// The program in release 2.0.1 is broken, and the one in 2.0.2 claims another version.
func npmWithRegistry(t *testing.T) []string {
	published := map[string][]string{"opencode-ai": {"1.19.5"}, "@opencode/cli": {"2.0.1", "2.0.2", "2.1.0", "2.2.5", "3.0.0"}}
	manifest := func(name, version string) map[string]any {
		return map[string]any{
			"name": name, "version": version,
			"bin":     map[string]string{"opencode": "launcher"},
			"scripts": map[string]string{"postinstall": "cat program > launcher"},
		}
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, file, isTarball := strings.Cut(r.URL.Path[1:], "/-/")
		if !isTarball {
			versions := map[string]any{}
			for _, version := range published[name] {
				m := manifest(name, version)
				m["dist"] = map[string]string{"tarball": fmt.Sprintf("http://%s/%s/-/%s-%s.tgz", r.Host, name, filepath.Base(name), version)}
				versions[version] = m
			}
			_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "versions": versions})
			return
		}
		version := strings.TrimSuffix(strings.TrimPrefix(file, filepath.Base(name)+"-"), ".tgz")
		program := strings.NewReplacer("echo 2.0.1", "exit 9", "2.0.2", "2.0.0").Replace("#!/bin/sh\necho " + version)
		packageJSON, _ := json.Marshal(manifest(name, version))
		zipped := gzip.NewWriter(w)
		archive := tar.NewWriter(zipped)
		err := archive.AddFS(fstest.MapFS{
			"package/package.json": {Data: packageJSON, Mode: 0o644},
			"package/launcher":     {Data: []byte("#!/bin/sh\nexit 1"), Mode: 0o755},
			"package/program":      {Data: []byte(program), Mode: 0o644},
		})
		if err := errors.Join(err, archive.Close(), zipped.Close()); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(registry.Close)
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "npm_config_registry=" + registry.URL,
		// Settings of a careful user, each of which would leave the placeholder in place.
		"npm_config_strict_allow_scripts=true", "npm_config_ignore_scripts=true",
	}
}

func TestInstall(t *testing.T) {
	t.Parallel()
	env, dir := npmWithRegistry(t), filepath.Join(t.TempDir(), "Zoë's tools")
	for _, step := range []struct {
		ask, failure, running string
		trees                 int
	}{
		{ask: "1", running: "1.19.5", trees: 1},
		{ask: "v2.1.0", running: "2.1.0", trees: 2},
		{ask: "latest", running: "2.2.5", trees: 2},
		{ask: "2.9.9", failure: "No matching version", running: "2.2.5", trees: 2},
		{ask: "2.0.1", failure: "exit status 9", running: "2.2.5", trees: 2},
		{ask: "2.0.2", failure: "says it is 2.0.0", running: "2.2.5", trees: 2},
	} {
		path, v, err := Install(t.Context(), dir, step.ask, env, nil)
		if step.failure == "" && (err != nil || v.String() != step.running || path != InstalledPath(dir)) {
			t.Fatalf("%s: got %q, %v, %v", step.ask, path, v, err)
		}
		if step.failure != "" && (err == nil || !strings.Contains(err.Error(), step.failure)) {
			t.Errorf("%s: got %v, want %q", step.ask, err, step.failure)
		}
		if v, err := Probe(t.Context(), []string{InstalledPath(dir)}, env); err != nil || v.String() != step.running {
			t.Errorf("after %s: running %v, %v; want %s", step.ask, v, err, step.running)
		}
		if trees, _ := filepath.Glob(filepath.Join(dir, releasePrefix+"*")); len(trees) != step.trees {
			t.Errorf("after %s: %q, want %d trees", step.ask, trees, step.trees)
		}
	}
}

func TestConcurrentInstallsDownloadOnce(t *testing.T) {
	t.Parallel()
	env, dir := npmWithRegistry(t), t.TempDir()
	var installs sync.WaitGroup
	for range 4 {
		installs.Go(func() {
			if _, v, err := Install(t.Context(), dir, "2.2.5", env, nil); err != nil || v.String() != "2.2.5" {
				t.Errorf("got %v, %v", v, err)
			}
		})
	}
	installs.Wait()
	if trees, _ := filepath.Glob(filepath.Join(dir, releasePrefix+"*")); len(trees) != 1 {
		t.Errorf("%q, want one tree", trees)
	}
}

func TestInstallRefusals(t *testing.T) {
	dir := t.TempDir()
	for version, want := range map[string]string{
		"--force":           "is not a version",
		"npm:other@2.2.5":   "is not a version",
		"2.2.5 || file:../": "is not a version",
		"2.2.5\n":           "is not a version",
		"3":                 "is not a version",
		"1.17.0":            "OpenCode 1.17.0 is not supported",
		"2":                 "no npm on PATH",
	} {
		if _, _, err := Install(t.Context(), dir, version, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", version, err, want)
		}
	}

	unlock, err := filelock.Try(filepath.Join(dir, installLock))
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, _, err := Install(ctx, dir, "2", nil, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("behind another install: got %v, want the deadline", err)
	}
}
