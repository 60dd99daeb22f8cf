package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// safeProtocols leaves out the transports that run a program which the URL names.
const safeProtocols = "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file"

// Origin returns where another machine can get ref (empty for HEAD) of the repository at dir: its
// remote's URL, without credentials, and the commit. It fails if the remote lacks that commit.
func Origin(ctx context.Context, dir, ref string, env []string) (remoteURL, commit string, err error) {
	// Every fleet job waits for this, and each git takes milliseconds to start.
	here := trusted(dir, env)
	var src source
	var remote string
	var srcErr, commitErr error
	var asking sync.WaitGroup
	asking.Go(func() { src, _, srcErr = findSource(ctx, dir, env) })
	asking.Go(func() { commit, commitErr = here.commit(ctx, cmp.Or(ref, "HEAD")) })
	remote, remoteURL, err = here.preferredRemote(ctx)
	asking.Wait()
	if err = cmp.Or(srcErr, commitErr, err); err != nil {
		return "", "", err
	}
	if !strings.Contains(remoteURL, ":") && !filepath.IsAbs(remoteURL) {
		remoteURL = filepath.Join(src.dir, remoteURL)
	}
	if remoteURL, err = cleanURL(remoteURL); err != nil {
		return "", "", err
	}
	if has, err := src.with(safeProtocols).remoteHas(ctx, remote, commit); err != nil {
		return "", "", fmt.Errorf("ask %s for its commits: %w", remoteURL, err)
	} else if !has {
		return "", "", fmt.Errorf("%s does not have the commit %.12s: push it first", remoteURL, commit)
	}
	return remoteURL, commit, nil
}

// preferredRemote is the current branch's, or else origin, or else the first.
func (r repository) preferredRemote(ctx context.Context) (name, address string, err error) {
	out, err := r.git(ctx, "remote", "--verbose")
	if err != nil {
		return "", "", err
	}
	preferred, addresses := []string{"origin"}, map[string]string{}
	for _, line := range split(out, "\n") {
		name, rest, _ := strings.Cut(line, "\t")
		if end := strings.LastIndex(rest, " (fetch)"); end > 0 {
			preferred, addresses[name] = append(preferred, name), rest[:end]
		}
	}
	if len(addresses) > 1 {
		preferred = slices.Insert(preferred, 0, r.config(ctx, "branch."+r.currentBranch(ctx)+".remote"))
	}
	for _, name := range preferred {
		if address := addresses[name]; address != "" {
			return name, address, nil
		}
	}
	return "", "", fmt.Errorf("%s has no remote for other machines to fetch from: add one with git remote add", r.dir)
}

// remoteHas asks the remote itself, because remote-tracking branches go stale.
func (r repository) remoteHas(ctx context.Context, remote, commit string) (bool, error) {
	out, err := r.git(ctx, "ls-remote", "--heads", "--tags", "--", remote)
	if err != nil {
		return false, err
	}
	revisions := []string{commit}
	var branches []string
	for _, line := range split(out, "\n") {
		tip, ref, _ := strings.Cut(line, "\t")
		if tip == commit {
			return true, nil
		}
		revisions = append(revisions, "^"+tip)
		if strings.HasPrefix(ref, "refs/heads/") {
			branches = append(branches, ref)
		}
	}
	if n, err := r.count(ctx, revisions...); n == 0 || err != nil || len(branches) == 0 {
		return n == 0, err
	}
	// The remote may have moved on to commits that are not here yet. This fetch changes no ref.
	_, err = r.feed(ctx, strings.Join(branches, "\n")+"\n",
		"fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=", "--stdin", "--", remote)
	if err != nil {
		return false, err
	}
	n, err := r.count(ctx, revisions...)
	return n == 0, err
}

// cleanURL checks that a remote is a plain address, and takes any credentials out of it.
func cleanURL(remote string) (string, error) {
	scheme, rest, _ := strings.Cut(remote, ":")
	switch {
	case strings.HasPrefix(remote, "-") || strings.ContainsAny(remote, "\x00\r\n") || strings.HasPrefix(rest, ":"):
	case filepath.IsAbs(remote):
		return remote, nil
	case strings.HasPrefix(rest, "//"):
		u, err := url.Parse(remote)
		if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, u.Scheme) || strings.HasPrefix(u.Host, "-") {
			break
		}
		// Over HTTP a token is often the user name; over ssh the name is part of the address.
		if u.Scheme == "ssh" && u.User != nil {
			u.User = url.User(u.User.Username())
		} else {
			u.User = nil
		}
		u.RawQuery = ""
		return u.String(), nil
	case rest != "" && !strings.Contains(scheme, "/"): // user@host:path
		return remote, nil
	}
	return "", fmt.Errorf("the remote %.20q is not an https, http, ssh, git or file address", scheme)
}

// Mirror returns a bare repository under cacheDir that has commit from remoteURL, fetching only if it
// must. It serves as [CreateOptions.Dir], and is safe to call from many processes at once.
func Mirror(ctx context.Context, cacheDir, remoteURL, commit string, env []string) (repo string, err error) {
	if !isObjectID(commit) {
		return "", fmt.Errorf("mirror: %.80q is not a commit's full id", commit)
	}
	if remoteURL, err = cleanURL(remoteURL); err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(remoteURL))
	if repo, err = filepath.Abs(filepath.Join(cacheDir, fmt.Sprintf("%x.git", digest[:12]))); err != nil {
		return "", err
	}
	if err := useMirror(ctx, repo); err != nil {
		return "", err
	}
	unlock, err := lockDir(ctx, repo)
	if err != nil {
		return "", err
	}
	defer unlock()

	r := trusted(repo, env).with("GIT_DIR=.", safeProtocols)
	complete := func() bool {
		return r.do(ctx, "rev-list", "--quiet", "--objects", commit+"^{commit}", "--not", "--all") == nil
	}
	if complete() {
		return repo, nil
	}
	// Only a fetch makes the cache grow. A mirror that cannot go now is tried again with the next.
	_ = PruneMirrors(ctx, cacheDir, mirrorLife)
	format := "sha1"
	if len(commit) == 64 {
		format = "sha256"
	}
	// Worktrees borrow the objects, so nothing may prune them. Sessions own the branches under ocrun/.
	const update = `
git init --quiet --bare --template= --object-format="$1"
git config gc.auto 0
git config remote.origin.url "$2"
git fetch --quiet --prune origin '+refs/heads/*:refs/heads/*' '^refs/heads/ocrun/*' '+refs/tags/*:refs/tags/*'`
	if _, err := r.script(ctx, "fetch", update, format, remoteURL); err != nil {
		return "", fmt.Errorf("mirror %s: %w", remoteURL, err)
	}
	if !complete() {
		if err := r.do(ctx, "fetch", "--quiet", "origin", commit); err != nil {
			return "", fmt.Errorf("%s does not have the commit %.12s: push it first: %w", remoteURL, commit, err)
		}
	}
	return repo, nil
}
