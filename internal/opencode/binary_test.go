package opencode

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestFind(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	for name, mode := range map[string]os.FileMode{
		"my bin/opencode": 0o755, "my bin/other": 0o755, "own/bin/opencode": 0o755, "data/opencode": 0o644, "dirs/opencode/x": 0o755,
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, nil, mode)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", root+"/my bin") // which Find must not consult

	for _, c := range []struct{ why, name, path, installDir, want string }{
		{"PATH comes first", "", "@/data:@/dirs:@/my bin", "own", "my bin/opencode"},
		{"then our install", "", "@/data", "own", "own/bin/opencode"},
		{"another name", "other", "@/my bin", "own", "my bin/other"},
		{"a relative path", "my bin/other", "", "", "my bin/other"},
		{"a path from home", "~/my bin/other", "", "", "my bin/other"},
		{"nothing anywhere", "", "", "data", ""},
		{"relative PATH entries", "", "my bin:.:", "", ""},
		{"a chosen name has no substitute", "other", "", "own", ""},
		{"nor has a chosen path", "data/opencode", "@/my bin", "own", ""},
	} {
		env := []string{"PATH=" + root + "/own/bin", "HOME=" + root, "PATH=" + strings.ReplaceAll(c.path, "@", root)}
		got, err := Find(c.name, env, c.installDir)
		if c.want != "" && got != filepath.Join(root, c.want) {
			t.Errorf("%s: got %q, %v; want %s", c.why, got, err, c.want)
		}
		if c.want == "" && (!errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), "`ocrun install`")) {
			t.Errorf("%s: got %q, %v; want ErrMissing and its remedy", c.why, got, err)
		}
	}
	if _, err := Find("", []string{"PATH=my bin"}, ""); err == nil || !strings.Contains(err.Error(), "my bin/opencode is passed over") {
		t.Errorf("a program that is on PATH but not trusted: %v", err)
	}
}

func probeScript(ctx context.Context, script string, env ...string) (Version, error) {
	return Probe(ctx, []string{"sh", "-c", script, "opencode"}, append(env, "PATH="+os.Getenv("PATH")))
}

func TestCheckDirectory(t *testing.T) {
	for dir, fits := range map[string]bool{"/a b+c": true, "/100%": true, "/%ff": true, "/a%20b/100%": true, "/a%20b": false, "/feature%2Fx": false} {
		if err := (Version{Major: 1}).CheckDirectory(dir); (err == nil) != fits {
			t.Errorf("1.x in %s: %v", dir, err)
		}
		if err := (Version{Major: 2}).CheckDirectory(dir); err != nil {
			t.Errorf("2.x in %s: %v", dir, err)
		}
	}
}

func TestProbe(t *testing.T) {
	t.Setenv("OURS", "leaked")
	for _, c := range []struct{ script, version, failure string }{
		{script: `[ "$1" = --version ] && echo 1.18.0`, version: "1.18.0"},
		{script: `echo "opencode v2.2.5"`, version: "2.2.5"},
		{script: `echo "Now using node v20.1.0"; printf '2.3.0-beta.1\r\n'`, version: "2.3.0-beta.1"},
		{script: `cat; echo "$THEIRS$OURS"`, version: "1.19.5"},
		{script: `echo 1.17.9`, failure: "OpenCode 1.17.9 is not supported"},
		{script: `echo "opencode v3.0.0"`, failure: "OpenCode 3.0.0 is not supported"},
		{script: `echo "git version 2.39.5"`, failure: `printed no OpenCode version ("git version 2.39.5")`},
		{script: `echo 2.2.5; echo "postinstall was not run" >&2; exit 1`, failure: "postinstall was not run"},
	} {
		v, err := probeScript(t.Context(), c.script, "THEIRS=1.19.5")
		switch {
		case c.failure == "" && (err != nil || v.String() != c.version):
			t.Errorf("%s: got %v, %v; want %s", c.script, v, err, c.version)
		case c.failure != "" && (err == nil || !strings.Contains(err.Error(), c.failure)):
			t.Errorf("%s: got %v, %v; want %q", c.script, v, err, c.failure)
		case errors.Is(err, ErrUnsupported) != strings.Contains(c.failure, "not supported"):
			t.Errorf("%s: %v is the wrong kind of error", c.script, err)
		}
	}
}

func TestProbeLeavesNoChild(t *testing.T) {
	for name, hangs := range map[string]bool{"answers": false, "hangs": true} {
		t.Run(name, func(t *testing.T) {
			// The pipe reaches its end only when the child that holds it is dead.
			fifo := filepath.Join(t.TempDir(), "fifo")
			if err := syscall.Mkfifo(fifo, 0o600); err != nil {
				t.Fatal(err)
			}
			script := `exec 3>"$FIFO"; sleep 3600 >/dev/null 2>&1 & echo >&3; echo 2.2.5`
			if hangs {
				script += "; wait"
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := make(chan error)
			go func() {
				_, err := probeScript(ctx, script, "FIFO="+fifo)
				result <- err
			}()
			pipe, err := os.Open(fifo)
			if err != nil {
				t.Fatal(err)
			}
			defer pipe.Close()
			if _, err := pipe.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			if hangs {
				cancel()
			}
			if err := <-result; !errors.Is(err, ctx.Err()) {
				t.Errorf("got %v, want %v", err, ctx.Err())
			}
			if _, err := io.ReadAll(pipe); err != nil {
				t.Error(err)
			}
		})
	}
}
