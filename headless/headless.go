// Package headless runs one job as one `opencode run`, on OpenCode 1.x or 2.x,
// for a program that has a job runner of its own. It needs no daemon.
//
// [Adapter.Run] does it all. To start the process yourself, take its command
// from [Adapter.Command], and read its output with [Adapter.ParseEvent],
// [Adapter.ParseErrEvent] and [Adapter.ResultText].
//
// The package supplies no credentials: OpenCode uses its own logins, or a key in
// the environment. It never passes --auto.
//
// To confine commands and to end a job's processes, the running program is
// started again as a helper, which acts and exits while packages initialise,
// before main. Importing this package is all the set-up that takes.
package headless

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
)

// DefaultModel as a [Job]'s Model passes no model flag, so OpenCode chooses.
const DefaultModel = ""

var (
	// ErrMissing means that there is no OpenCode to run.
	ErrMissing = opencode.ErrMissing
	// ErrUnsupported means a version below 1.18, or of an unknown major.
	ErrUnsupported = opencode.ErrUnsupported
)

// Adapter runs jobs on one OpenCode. The zero value is ready to use, also from
// several goroutines.
type Adapter struct {
	// Binary is a path, or a name on PATH. Empty means "opencode".
	Binary string
	// Agent names one of OpenCode's agents, or of the user's, whose prompt and
	// model a job then has. Empty means OpenCode's usual prompt.
	Agent string
	// Env is OpenCode's environment. Nil means the process's own.
	Env []string
}

// Job is one prompt, and what the agent may do about it. Beyond what the fields
// grant, it may read, search and edit the files in its directory, and no more.
type Job struct {
	Prompt string
	// Model is provider/model, or [DefaultModel].
	Model string
	// Variant is one of the model's, such as a reasoning effort. It needs a Model.
	Variant string
	// Review takes away editing, and all of Scope.
	Review bool
	Scope  Scope
	// Readable lists directories outside the job's own that it may read. A
	// relative one starts at the job's.
	Readable []string
	// MCP has the servers whose tools it may call, by name.
	MCP map[string]MCPServer
}

// Scope is the tools that a job has beside those for files.
type Scope struct {
	// Shell lists the commands that it may run by their leading words, such as
	// "go test", or has "*" for all. Empty means no shell.
	Shell []string
	// Web lets it fetch from the web, and search it.
	Web bool
}

// MCPServer has either a Command or a URL.
type MCPServer struct {
	Command []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Name returns "opencode".
func (Adapter) Name() string { return "opencode" }

// ProbeCommand returns a command that succeeds, and prints the version, if
// OpenCode can run. It calls no model. Without OpenCode it fails with [ErrMissing].
func (a Adapter) ProbeCommand(ctx context.Context) *exec.Cmd {
	path, err := opencode.Find(a.Binary, a.env(), "")
	cmd := exec.CommandContext(ctx, cmp.Or(path, a.Name()), "--version")
	cmd.Env, cmd.Err = a.env(), err
	return cmd
}

func (a Adapter) env() []string {
	if a.Env == nil {
		return os.Environ()
	}
	return a.Env
}

// build identifies a file's content.
type build struct {
	path     string
	size     int64
	modified time.Time
}

// versions remembers each build's, since asking 1.x takes half a second.
var versions sync.Map

type program struct {
	path  string
	major int
}

func (a Adapter) find(ctx context.Context) (program, error) {
	path, err := opencode.Find(a.Binary, a.env(), "")
	if err != nil {
		return program{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return program{}, err
	}
	key := build{path, info.Size(), info.ModTime()}
	if known, ok := versions.Load(key); ok {
		return known.(program), nil
	}
	version, err := opencode.Probe(ctx, []string{path}, a.env())
	if err != nil {
		return program{}, err
	}
	found := program{path, version.Major}
	versions.Store(key, found)
	return found, nil
}

func (p program) driver() opencode.Major { return majors.Of(p.major) }
