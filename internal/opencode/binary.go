package opencode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/sandbox"
)

var (
	// ErrMissing is returned when there is no OpenCode to run.
	ErrMissing = errors.New("opencode was not found")
	// ErrUnsupported is returned for a version below 1.18 or of an unknown major.
	ErrUnsupported = errors.New("ocrun works with OpenCode 1.x from 1.18, and with 2.x")
)

// probeTimeout is generous because the binary is over 200 MB and may be cold on a busy disk.
const probeTimeout = 30 * time.Second

// Version is an OpenCode release.
type Version struct {
	Major, Minor, Patch int
	// Prerelease is what follows the hyphen in "2.3.0-beta.1"; empty for a release.
	Prerelease string
}

func (v Version) String() string {
	s := fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch)
	if v.Prerelease != "" {
		s += "-" + v.Prerelease
	}
	return s
}

var versionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:-([0-9A-Za-z.-]+))?$`)
})

// ParseVersion reads an exact version such as "1.19.5" or "v2.3.0-beta.1".
func ParseVersion(s string) (Version, error) {
	m := versionPattern().FindStringSubmatch(s)
	if m == nil {
		return Version{}, fmt.Errorf("%q is not a version such as 2.2.5", s)
	}
	// The pattern admits only numbers that fit.
	major, _ := strconv.Atoi(m[1])
	minor, _ := strconv.Atoi(m[2])
	patch, _ := strconv.Atoi(m[3])
	return Version{Major: major, Minor: minor, Patch: patch, Prerelease: m[4]}, nil
}

func (v Version) checkSupported() error {
	if v.Major == 2 || v.Major == 1 && v.Minor >= 18 {
		return nil
	}
	return fmt.Errorf("OpenCode %s is not supported (%w): run `ocrun install`, or set OCRUN_OPENCODE to another one", v, ErrUnsupported)
}

// CheckDirectory fails for a directory that this version would take for another:
// 1.x percent-decodes the path that it has stored with a session.
func (v Version) CheckDirectory(dir string) error {
	if decoded, err := url.PathUnescape(dir); v.Major == 1 && err == nil && decoded != dir && utf8.ValidString(decoded) {
		return fmt.Errorf("OpenCode %s takes the directory %q for %q: rename it, or use 2.x", v, dir, decoded)
	}
	return nil
}

// Find returns the absolute path of the program called name, which is "opencode" if empty.
// A name with a slash is a path. Any other is looked for on the PATH of env, not of this
// process, and "opencode" is then looked for in installDir, where [Install] puts it.
// The error wraps [ErrMissing].
func Find(name string, env []string, installDir string) (string, error) {
	name = cmp.Or(name, "opencode")
	if strings.Contains(name, "/") {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = filepath.Join(environ.Get(env, "HOME"), rest)
		}
		if !isProgram(name) {
			return "", fmt.Errorf("%w: %q is not an executable file: correct OCRUN_OPENCODE, or unset it and run `ocrun install`", ErrMissing, name)
		}
		return filepath.Abs(name)
	}
	if path, ok := searchPath(name, env); ok {
		return path, nil
	}
	if path := InstalledPath(installDir); name == "opencode" && installDir != "" && isProgram(path) {
		return filepath.Abs(path)
	}
	if path, ok := firstProgram(name, env); ok {
		return "", fmt.Errorf("%w: %s is passed over, as a repository or an agent could have put it there: run `ocrun install`, or vouch for it in OCRUN_OPENCODE", ErrMissing, path)
	}
	if name != "opencode" {
		return "", fmt.Errorf("%w: there is no %q on PATH: correct OCRUN_OPENCODE, or unset it and run `ocrun install`", ErrMissing, name)
	}
	return "", fmt.Errorf("%w on PATH: run `ocrun install`, or set OCRUN_OPENCODE to its path", ErrMissing)
}

// searchPath is exec.LookPath for another environment. It skips the entries through
// which a repository or an agent could supply the program.
func searchPath(name string, env []string) (string, bool) {
	if environ.Get(env, "PATH") == "" {
		return "", false
	}
	return firstProgram(name, sandbox.HostEnv(env))
}

func firstProgram(name string, env []string) (string, bool) {
	for _, dir := range filepath.SplitList(environ.Get(env, "PATH")) {
		if path := filepath.Join(dir, name); isProgram(path) {
			return path, true
		}
	}
	return "", false
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// Probe runs argv with --version in exactly the environment env, and returns the version that
// it prints. A version that ocrun cannot drive is returned with an error that wraps [ErrUnsupported].
func Probe(ctx context.Context, argv, env []string) (Version, error) {
	if len(argv) == 0 {
		return Version{}, fmt.Errorf("%w: the command that starts it is empty", ErrMissing)
	}
	program, err := Find(argv[0], env, "")
	if err != nil {
		return Version{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no answer within %s", probeTimeout))
	defer cancel()

	var stdout, stderr lastBytes
	cmd := exec.CommandContext(ctx, program, argv[1:]...)
	cmd.Args = append(cmd.Args, "--version")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := runAsGroup(ctx, cmd, env); err != nil {
		return Version{}, fmt.Errorf("`%s --version` failed: %w%s: reinstall it, or run `ocrun install`", program, err, stderr.quoted())
	}
	// 1.x prints "1.19.5" and 2.x "opencode v2.2.5". A launcher may print lines of its own.
	for line := range strings.Lines(string(stdout)) {
		if v, err := ParseVersion(strings.TrimPrefix(strings.TrimSpace(line), "opencode ")); err == nil {
			return v, v.checkSupported()
		}
	}
	return Version{}, fmt.Errorf("`%s --version` printed no OpenCode version%s: check that it is OpenCode, or run `ocrun install`", program, stdout.quoted())
}

// runAsGroup runs cmd, which was made with ctx, and leaves none of its process group behind.
func runAsGroup(ctx context.Context, cmd *exec.Cmd, env []string) error {
	cmd.Env = sandbox.HostEnv(env) // never nil, which would inherit ours
	// A session of its own has no terminal, so nothing can stop to ask a question.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if cmd.Process != nil {
		_ = cmd.Cancel() // usually the group is already empty
	}
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a child held the output open
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// lastBytes keeps the end of what is written to it, for an error message.
type lastBytes []byte

func (b *lastBytes) Write(p []byte) (int, error) {
	const keep = 2048
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-keep):]
	return len(p), nil
}

func (b *lastBytes) quoted() string {
	text := bytes.TrimSpace(*b)
	if len(text) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%q)", text)
}
