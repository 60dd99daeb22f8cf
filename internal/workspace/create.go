package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// CreateOptions describe a new worktree.
type CreateOptions struct {
	Dir  string   // anywhere in the user's repository, or a [Mirror]
	Path string   // where the clone goes; it must not exist
	Name string   // the branch is ocrun/Name, and must not exist
	Base string   // a revision; empty means HEAD
	Env  []string // git's environment; nil means this process's
	// CheckRemote can refuse the address of a submodule that a [Mirror]'s clone would fetch. Nil allows all.
	CheckRemote func(url string) error `json:"-"`
}

// Create clones a repository for a session, and makes its branch in both. The warnings are for the user.
// If it fails it leaves nothing behind.
func Create(ctx context.Context, o CreateOptions) (w Worktree, warnings []string, err error) {
	src, subdir, err := findSource(ctx, o.Dir, o.Env)
	if err != nil {
		return Worktree{}, nil, err
	}
	w = Worktree{Repo: src.dir, Branch: branchPrefix + o.Name, Subdir: subdir, Author: src.identity(ctx)}
	if w.Base, err = src.commit(ctx, cmp.Or(o.Base, "HEAD")); err != nil {
		return Worktree{}, nil, err
	}
	if w.Path, err = filepath.Abs(o.Path); err != nil {
		return Worktree{}, nil, err
	}
	if err := os.MkdirAll(filepath.Dir(w.Path), 0o700); err != nil {
		return Worktree{}, nil, fmt.Errorf("create a worktree: %w", err)
	}
	if err := os.Mkdir(w.Path, 0o700); err != nil {
		return Worktree{}, nil, fmt.Errorf("create a worktree: %w", err)
	}
	// The branch comes first: it claims the name, and keeps the objects that the clone borrows.
	// Once begun it is finished, so that there is no doubt whose it is.
	if err := src.setBranch(context.WithoutCancel(ctx), w.Branch, w.Base, ""); err != nil {
		return Worktree{}, nil, errors.Join(fmt.Errorf("create the branch %q: %w", w.Branch, err), os.Remove(w.Path))
	}
	c := creation{w: &w, env: o.Env, checkRemote: o.CheckRemote}
	if err := c.fill(ctx, src); err != nil {
		return Worktree{}, nil, errors.Join(fmt.Errorf("create a worktree of %s: %w", w.Repo, err), w.discard(ctx))
	}
	return w, c.warnings, nil
}

// A source is a repository to clone.
type source struct {
	repository
	gitDir string // the common one
	bare   bool
}

func findSource(ctx context.Context, dir string, env []string) (src source, subdir string, err error) {
	src.repository = trusted(dir, env)
	out, err := src.git(ctx, "rev-parse", "--is-bare-repository", "--path-format=absolute", "--git-common-dir", "--show-prefix", "--show-toplevel")
	switch lines := strings.Split(out, "\n"); {
	case lines[0] == "true" && len(lines) > 1: // the last question failed, as it must
		src.dir, src.gitDir, src.bare = lines[1], lines[1], true
		return src, "", nil
	case err != nil && strings.Contains(err.Error(), "not a git repository"):
		return source{}, "", fmt.Errorf("%s is not in a git repository: run git init and make a commit", dir)
	case err != nil:
		return source{}, "", err
	case len(lines) != 4:
		return source{}, "", fmt.Errorf("%q has a line end in its path: rename it", dir)
	default:
		src.gitDir, src.dir = lines[1], lines[3]
		return src, strings.TrimSuffix(lines[2], "/"), nil
	}
}

// identity returns the user as git knows them in r, or ocrun if it does not.
func (r repository) identity(ctx context.Context) Identity {
	line, _ := r.git(ctx, "var", "GIT_AUTHOR_IDENT")
	name, rest, _ := strings.Cut(line, " <")
	email, _, _ := strings.Cut(rest, ">")
	return Identity{cmp.Or(name, "ocrun"), cmp.Or(email, "ocrun@localhost")}
}

type creation struct {
	w           *Worktree
	env         []string
	checkRemote func(url string) error
	warnings    []string
}

func (c *creation) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *creation) fill(ctx context.Context, src source) error {
	// In a large repository this takes as long as a good part of the checkout.
	var left []string
	var looking errgroup.Group
	defer func() { _ = looking.Wait() }() // after a failure, that one is reported
	if !src.bare {
		looking.Go(func() (err error) {
			left, err = src.changes(ctx, "--untracked-files=normal")
			return err
		})
	}
	clone, err := c.clone(ctx, src, c.w.Path, "--branch", c.w.Branch)
	if err != nil {
		return err
	}
	// Agents say `git diff main` and `git rebase main`, for which a clone has only origin/main.
	const localBranches = `
git config --remove-section "branch.$1"; shift
for name; do git branch --quiet --no-track "$name" "refs/remotes/origin/$name" 2>/dev/null || true; done`
	if _, err := clone.script(ctx, "branch", localBranches, c.w.Branch, src.currentBranch(ctx), "main", "master"); err != nil {
		return err
	}
	if err := c.submodules(ctx, src, clone, "."); err != nil {
		return err
	}
	if !src.bare {
		if err := c.includeIgnored(ctx, src, clone); err != nil {
			return err
		}
		if err := looking.Wait(); err != nil {
			return err
		}
		if len(left) > 0 {
			c.warn("uncommitted changes stay behind, and the agent will not see them: %s", some(left))
		}
	}
	return c.w.makeDir()
}

func (c *creation) clone(ctx context.Context, src source, path string, options ...string) (repository, error) {
	args := []string{
		"clone", "--quiet", "--shared", "--template=", "--origin=origin", "--no-reject-shallow",
		"-c", "user.name=" + c.w.Author.Name, "-c", "user.email=" + c.w.Author.Email,
		"-c", "commit.gpgSign=false", "-c", "tag.gpgSign=false", // the sandbox hides the keys
	}
	// These decide what a checked-out file looks like, so a merge would otherwise change every line.
	settings, _ := src.git(ctx, "config", "-z", "--get-regexp", `^(core\.(autocrlf|eol)|filter\.lfs\..*)$`)
	for _, setting := range split(settings, "\x00") {
		args = append(args, "-c", strings.Replace(setting, "\n", "=", 1))
	}
	if err := src.do(ctx, slices.Concat(args, src.promisors(ctx), options, []string{"--", src.dir, path})...); err != nil {
		return repository{}, err
	}
	// git does not share a shallow repository, but the clone must see the user's later commits.
	if alternates := filepath.Join(path, ".git/objects/info/alternates"); !exists(alternates) {
		if err := appendFile(alternates, filepath.Join(src.gitDir, "objects")+"\n"); err != nil {
			return repository{}, err
		}
	}
	excluded, err := os.ReadFile(filepath.Join(src.gitDir, "info/exclude"))
	if err != nil && !absent(err) {
		return repository{}, err
	}
	return trusted(path, c.env), appendFile(filepath.Join(path, ".git/info/exclude"), string(excluded)+"\n")
}

// promisors returns the options with which a clone of a partial clone fetches the objects that both lack.
func (r repository) promisors(ctx context.Context) (options []string) {
	settings, _ := r.git(ctx, "config", "-z", "--type=bool", "--get-regexp", `^remote\..*\.promisor$`) // usually there is none
	for _, setting := range split(settings, "\x00") {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(setting, "remote."), ".promisor\ntrue"); ok {
			remote := "remote.promisor-" + name
			options = append(options, "-c", remote+".url="+r.config(ctx, "remote."+name+".url"), "-c", remote+".promisor=true", "-c", remote+".skipFetchAll=true")
		}
	}
	return options
}

// gitlinks lists the submodules in the index.
func (r repository) gitlinks(ctx context.Context) ([]Submodule, error) {
	out, err := r.git(ctx, "ls-files", "--stage", "-z")
	var links []Submodule
	for _, line := range split(out, "\x00") {
		if rest, ok := strings.CutPrefix(line, "160000 "); ok {
			commit, _, _ := strings.Cut(rest, " ")
			if _, path, _ := strings.Cut(rest, "\t"); filepath.IsLocal(path) {
				links = append(links, Submodule{path, commit})
			}
		}
	}
	return links, err
}

// submodules checks out those that the user has, from their checkouts and so without the network.
// A mirror has none, so there they come from their remotes.
func (c *creation) submodules(ctx context.Context, src source, clone repository, prefix string) error {
	if !exists(filepath.Join(clone.dir, ".gitmodules")) {
		return nil
	}
	// A relative URL is relative to the project's real remote, which is not the clone's origin.
	remote := "remote.origin.url=" + cmp.Or(src.config(ctx, "remote.origin.url"), src.dir)
	if _, err := clone.script(ctx, "submodule", `git -c "$1" submodule --quiet init`, remote); err != nil {
		c.warn("submodules are not set up: %v", err)
		return nil
	}
	if src.bare {
		return c.fetchSubmodules(ctx, clone)
	}
	links, err := clone.gitlinks(ctx)
	if err != nil {
		return err
	}
	for _, link := range links {
		path, from := filepath.Join(prefix, link.Path), filepath.Join(src.dir, link.Path)
		if !hasGit(from) {
			continue
		}
		subSource, _, err := findSource(ctx, from, c.env)
		if err != nil {
			return err
		}
		if _, err := subSource.commit(ctx, link.Base); err != nil {
			c.warn("the submodule %s is not checked out, since your copy lacks its commit: run git submodule update", path)
			continue
		}
		sub, err := c.clone(ctx, subSource, filepath.Join(clone.dir, link.Path), "--no-checkout")
		if err != nil {
			return err
		}
		if err := sub.do(ctx, "checkout", "--quiet", "--detach", link.Base); err != nil {
			return err
		}
		if err := c.submodules(ctx, subSource, sub, path); err != nil {
			return err
		}
		c.w.Submodules = append(c.w.Submodules, Submodule{path, link.Base})
	}
	return clone.do(ctx, "submodule", "--quiet", "absorbgitdirs")
}

// fetchSubmodules clones those that have been set up in r. It goes a level at a time, since only a
// submodule's checkout tells the addresses of those inside it.
func (c *creation) fetchSubmodules(ctx context.Context, r repository) error {
	if err := c.checkSubmodules(ctx, r); err != nil {
		return err
	}
	if err := r.do(ctx, "submodule", "--quiet", "update"); err != nil {
		c.warn("submodules are not checked out: %v", err)
		return context.Cause(ctx)
	}
	links, err := r.gitlinks(ctx)
	if err != nil {
		return err
	}
	for _, link := range links {
		dir := filepath.Join(r.dir, link.Path)
		if !hasGit(dir) {
			continue
		}
		sub := trusted(dir, c.env)
		if err := c.submodules(ctx, source{repository: sub, bare: true}, sub, ""); err != nil {
			return err
		}
	}
	return nil
}

// checkSubmodules reads the addresses from git's settings, where relative ones have been resolved.
func (c *creation) checkSubmodules(ctx context.Context, r repository) error {
	settings, err := r.git(ctx, "config", "-z", "--get-regexp", `^submodule\..*\.url$`)
	if err != nil && !exited(err, 1) {
		return err
	}
	for _, setting := range split(settings, "\x00") {
		key, address, _ := strings.Cut(setting, "\n")
		section := strings.TrimSuffix(key, ".url")
		_, err := cleanURL(address)
		if err == nil && c.checkRemote != nil {
			err = c.checkRemote(address)
		}
		if err != nil && r.config(ctx, section+".update") != "none" {
			return fmt.Errorf("the submodule %q: %w", strings.TrimPrefix(section, "submodule."), err)
		}
	}
	return nil
}

// includeIgnored copies the ignored files that match .worktreeinclude, whose syntax is .gitignore's.
func (c *creation) includeIgnored(ctx context.Context, src source, clone repository) error {
	if !exists(filepath.Join(src.dir, ".worktreeinclude")) {
		return nil
	}
	named, err := src.git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude")
	if err != nil {
		return err
	}
	ignored, err := src.feed(ctx, named, "check-ignore", "-z", "--stdin")
	if err != nil && !exited(err, 1) {
		return err
	}
	root, err := os.OpenRoot(clone.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range split(ignored, "\x00") {
		if err := copyInto(root, name, filepath.Join(src.dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			c.warn(".worktreeinclude: %v", err)
		}
	}
	// The rule that ignores a secret may not be in the base commit, and the secret must never be merged.
	exposed, err := clone.git(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	var rules strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?")
	for _, name := range split(exposed, "\x00") {
		rules.WriteString("/" + escape.Replace(name) + "\n")
	}
	return appendFile(filepath.Join(clone.dir, ".git/info/exclude"), rules.String())
}

// copyInto copies a regular file or a symlink to a new name in root.
func copyInto(root *os.Root, name, from string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return root.Symlink(target, name)
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", from)
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

func appendFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
