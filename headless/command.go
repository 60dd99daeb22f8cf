package headless

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/plugin"
	"github.com/ocrun/ocrun/internal/paths"
	"github.com/ocrun/ocrun/internal/project"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// ownAgent exists only in a job's environment, so no other rules merge into its
// own, and a 2.x service that finds the session unfinished cannot run it.
const ownAgent = "ocrun-job"

// Command is a process to start. [Command.Run] does so.
//
// Whoever starts it otherwise must give it a file as its standard output, not a
// pipe: OpenCode exits without waiting for a slow reader, and the rest is lost.
type Command struct {
	// Args starts with the program's absolute path. It has no secret, and no prompt.
	Args []string
	// Env is complete, and carries the job's rules.
	Env []string
	Dir string
	// Stdin is the prompt, after which the input must end.
	Stdin string
}

// Command returns the command for a job in a directory. With resumeSessionID it
// continues that conversation. The first call runs OpenCode to learn its version.
//
// What Command alone enforces is OpenCode's own permission rules, with the
// project's configuration off so that it cannot override them. They hide the
// tools that the job lacks, keep the file tools to its directories, and refuse
// commands outside its Scope. They do not confine a command that they allow: its
// redirections and arguments reach all that you can, and it sees your keys. For
// a job with any shell, use [Adapter.Run], or a sandbox of your own.
func (a Adapter) Command(job Job, workdir, resumeSessionID string) (*Command, error) {
	return a.command(context.Background(), job, workdir, resumeSessionID)
}

func (a Adapter) command(ctx context.Context, job Job, workdir, resume string) (*Command, error) {
	switch {
	case strings.TrimSpace(job.Prompt) == "":
		return nil, errors.New("the job's prompt is empty")
	case job.Variant != "" && job.Model == DefaultModel:
		return nil, fmt.Errorf("the variant %q belongs to a model: name one", job.Variant)
	}
	scope, err := job.scope(workdir)
	if err != nil {
		return nil, err
	}
	program, err := a.find(ctx)
	if err != nil {
		return nil, err
	}
	env := a.env()
	if err := cmp.Or(program.checkProject(scope.Directory), program.checkSession(ctx, env, resume)); err != nil {
		return nil, err
	}
	if job.Model == DefaultModel {
		env = environ.With(env, "OPENCODE_DISABLE_FREE_MODELS=1") // or 2.x falls back on a hosted one
	}
	session := opencode.Session{
		ID: resume, Directory: scope.Directory, Agent: cmp.Or(a.Agent, ownAgent), Model: job.Model, Variant: job.Variant,
		Title: "Headless job", // with none, OpenCode would ask the model for one
	}
	if env, err = program.driver().Restrict(env, session.Agent, scope); err != nil {
		return nil, err
	}
	args, env, err := program.driver().Run(session, env)
	if err != nil {
		return nil, err
	}
	return &Command{Args: append([]string{program.path}, args...), Env: env, Dir: scope.Directory, Stdin: job.Prompt}, nil
}

// tools is the Scope that is in force.
func (job Job) tools() Scope {
	if job.Review {
		return Scope{}
	}
	return job.Scope
}

func (job Job) scope(workdir string) (scope opencode.Scope, err error) {
	scope = opencode.Scope{Edit: !job.Review, Web: job.tools().Web, MCP: map[string]any{}}
	if scope.Directory, err = directory(workdir); err != nil {
		return scope, err
	}
	scope.Repository = repositoryOf(scope.Directory)
	content, err := project.Load(scope.Directory)
	if err != nil {
		return scope, err
	}
	for _, instruction := range content.Instructions {
		scope.Instructions = append(scope.Instructions, instruction.Path)
	}
	for _, dir := range job.Readable {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(scope.Directory, dir)
		}
		resolved, err := directory(dir)
		if err != nil {
			return scope, err
		}
		scope.Readable = append(scope.Readable, resolved, filepath.Clean(dir)) // the model may know it by either name
	}
	for _, command := range job.tools().Shell {
		words := strings.Join(strings.Fields(command), " ")
		if words == "" || words != "*" && strings.ContainsAny(words, "*?[{") {
			return scope, fmt.Errorf(`the scope has the command %q: give a command's leading words, such as "go test", or "*" alone`, command)
		}
		scope.Commands = append(scope.Commands, words)
	}
	for name, server := range job.MCP {
		if scope.MCP[name], err = server.configuration(name); err != nil {
			return scope, err
		}
	}
	return scope, nil
}

func (s MCPServer) configuration(name string) (plugin.MCPServer, error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	server := plugin.MCPServer{Type: "local", Command: s.Command, Environment: s.Env, URL: s.URL, Headers: s.Headers}
	switch {
	// A server's tools are allowed as NAME_*, which must match none of OpenCode's own rules.
	case name == "" || strings.Trim(name, letters) != "" || name == "external" || name == "opencode":
		return server, fmt.Errorf(`an MCP server cannot be called %q: use letters, digits, - and _, and neither "external" nor "opencode"`, name)
	case (len(s.Command) == 0) == (s.URL == ""):
		return server, fmt.Errorf("the MCP server %q needs either a Command or a URL", name)
	case s.URL != "":
		server.Type = "remote"
	}
	return server, nil
}

// directory returns a directory's real path.
func directory(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if path = sandbox.Resolve(path); strings.ContainsAny(path, "*?") {
		return "", fmt.Errorf("OpenCode's rules would read %s as a pattern: rename it", path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", path)
	}
	return path, nil
}

func repositoryOf(dir string) string {
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

func (p program) checkProject(dir string) error {
	if p.major != 1 {
		return nil
	}
	config, err := project.Inspect(dir)
	if err == nil && len(config.Plugins) > 0 {
		return fmt.Errorf("OpenCode 1.x would load this repository's own code or links (%s), whatever the rules say: remove it, or use OpenCode 2.x", strings.Join(config.Plugins, ", "))
	}
	return err
}

// checkSession is for 2.x, which would silently start an empty conversation.
func (p program) checkSession(ctx context.Context, env []string, id string) error {
	if id == "" {
		return nil
	}
	path := paths.UserStore(env)
	store, err := p.driver().OpenStore(path)
	if err != nil {
		return err
	}
	exists, err := store.Exists(ctx, id)
	if err == nil && !exists {
		err = &ocrun.TurnError{Kind: ocrun.KindResume, Message: fmt.Sprintf("there is no conversation %q in %s", id, path)}
	}
	return errors.Join(err, store.Close())
}
