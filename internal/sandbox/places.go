package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ocrun/ocrun/internal/environ"
)

// keyStores lists where credentials are usually kept, as templates for
// places.expand. Shell start-up files and histories count: keys get exported there.
const keyStores = `
~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $PASSWORD_STORE_DIR ~/.pki $data/keyrings $data/kwalletd
$config/op $config/sops $config/age $SOPS_AGE_KEY_FILE ~/.vault-token ~/Library/Keychains
$XDG_RUNTIME_DIR/keyring $XDG_RUNTIME_DIR/containers

~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE $AWS_WEB_IDENTITY_TOKEN_FILE ~/.s3cfg ~/.boto
~/.azure $AZURE_CONFIG_DIR $config/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS ~/.oci
$config/doctl $config/hcloud $config/rclone ~/.fly/config.yml $config/.wrangler ~/.cloudflared
~/.terraform.d/credentials.tfrc.json ~/.terraformrc ~/.pulumi/credentials.json
~/.kube $KUBECONFIG ~/.docker/config.json $DOCKER_CONFIG/config.json $config/containers/auth.json

~/.git-credentials $config/git/credentials ~/.netrc $NETRC $config/gh $GH_CONFIG_DIR $config/hub $config/glab-cli
~/.pypirc ~/.gem/credentials ~/.cargo/credentials ~/.cargo/credentials.toml $CARGO_HOME/credentials.toml
~/.pgpass ~/.my.cnf $cache/huggingface/token $cache/huggingface/stored_tokens

$data/opencode $config/opencode $state/opencode $OPENCODE_CONFIG $OPENCODE_CONFIG_DIR $config/ocrun
~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini/oauth_creds.json $config/github-copilot

~/.mozilla $config/mozilla ~/.thunderbird $config/google-chrome $config/chromium $config/BraveSoftware
$config/microsoft-edge $config/vivaldi ~/snap/firefox ~/snap/chromium ~/.var/app

~/.bashrc ~/.bash_profile ~/.bash_login ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile $config/fish ~/.env
~/.bash_history ~/.zsh_history $data/fish $data/atuin ~/.python_history ~/.psql_history ~/.mysql_history
`

// buildCaches lists what each tool must write to build. None is on PATH or
// holds configuration.
var buildCaches = []struct{ tool, templates string }{
	{"go", "$GOCACHE|$cache/go-build $GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod $GOPATH/pkg/sumdb|~/go/pkg/sumdb"},
	{"golangci-lint", "$GOLANGCI_LINT_CACHE|$cache/golangci-lint"},
	{"staticcheck", "$cache/staticcheck"},
	{"npm", "$npm_config_cache|$NPM_CONFIG_CACHE|~/.npm $cache/node-gyp"},
	{"corepack", "$COREPACK_HOME|$cache/node/corepack"},
	{"pnpm", "$PNPM_HOME/store|$data/pnpm/store $cache/pnpm"},
	{"yarn", "$YARN_CACHE_FOLDER|$cache/yarn ~/.yarn/berry"},
	{"bun", "$BUN_INSTALL_CACHE_DIR|~/.bun/install/cache"},
	{"deno", "$DENO_DIR|$cache/deno"},
	{"pip3", "$PIP_CACHE_DIR|$cache/pip"},
	{"uv", "$UV_CACHE_DIR|$cache/uv"},
	{"poetry", "$POETRY_CACHE_DIR|$cache/pypoetry"},
	{"cargo", "$CARGO_HOME/registry|~/.cargo/registry $CARGO_HOME/git|~/.cargo/git"},
	{"", "$CARGO_HOME/.package-cache|~/.cargo/.package-cache $CARGO_HOME/.package-cache-mutate|~/.cargo/.package-cache-mutate"},
	{"mvn", "~/.m2/repository"},
	{"java", "~/.gradle/caches ~/.gradle/wrapper ~/.gradle/daemon ~/.gradle/native ~/.gradle/.tmp"},
	{"dotnet", "$NUGET_PACKAGES|~/.nuget/packages"},
	{"composer", "$cache/composer"},
	{"ccache", "$CCACHE_DIR|$cache/ccache"},
	{"zig", "$cache/zig"},
}

// places finds a user's files.
type places struct {
	home string
	env  []string
}

// expand turns "~/x", "$VARIABLE/x" or "$config/x" (also $data, $state and
// $cache) into the paths that it may mean, the one in force first. A variable
// may hold a list. Alternatives are separated by "|".
func (p places) expand(template string) []string {
	var paths []string
	for alternative := range strings.SplitSeq(template, "|") {
		head, rest, _ := strings.Cut(alternative, "/")
		var roots []string
		switch head {
		case "~":
			roots = []string{p.home}
		case "$config":
			roots = p.expand("$XDG_CONFIG_HOME|~/.config")
		case "$data":
			roots = p.expand("$XDG_DATA_HOME|~/.local/share")
		case "$state":
			roots = p.expand("$XDG_STATE_HOME|~/.local/state")
		case "$cache":
			roots = p.expand("$XDG_CACHE_HOME|~/.cache")
		default:
			roots = filepath.SplitList(environ.Get(p.env, head[1:]))
		}
		for _, root := range roots {
			if filepath.IsAbs(root) {
				paths = append(paths, filepath.Join(root, rest))
			}
		}
	}
	return paths
}

func (p places) keyStores(batch resolver) []string {
	var paths []string
	for template := range strings.FieldsSeq(keyStores) {
		paths = append(paths, p.expand(template)...)
	}
	// These also name the registry, which installing needs, so they are hidden only for cause.
	for _, path := range p.expand("~/.npmrc|$NPM_CONFIG_USERCONFIG|~/.yarnrc.yml|~/.m2/settings.xml") {
		text := strings.ToLower(readSmallFile(path))
		if containsAny(text, "_auth", "authtoken", "password") {
			paths = append(paths, path)
		}
	}
	if mounted := "/run/secrets"; exists(mounted) {
		paths = append(paths, mounted)
	}
	for i, path := range paths {
		paths[i] = batch.resolve(path)
	}
	// Pointing a variable at /dev/null is a common way to say "none".
	paths = slices.DeleteFunc(paths, func(path string) bool { return within(path, "/dev") })
	slices.Sort(paths)
	return slices.Compact(paths)
}

// withGoSettings adds the variables that `go env -w` has set.
func (p places) withGoSettings() places {
	if goEnv := p.expand("$GOENV|$config/go/env"); len(goEnv) > 0 {
		p.env = append(strings.Split(readSmallFile(goEnv[0]), "\n"), p.env...)
	}
	return p
}

// possibleCaches returns every place that some turn may have had for a cache.
func (p places) possibleCaches() []string {
	p = p.withGoSettings()
	var paths []string
	for _, cache := range buildCaches {
		for template := range strings.FieldsSeq(cache.templates) {
			paths = append(paths, p.expand(template)...)
		}
	}
	return paths
}

// caches returns those that exist, and those that an installed tool would create.
func (p places) caches() []string {
	p = p.withGoSettings()
	offLimits := append(p.expand("$PATH|$config"), p.home)
	var paths []string
	tools := buildTools(p.env)
	for _, cache := range buildCaches {
		installed := slices.Contains(tools, cache.tool)
		for template := range strings.FieldsSeq(cache.templates) {
			found := p.expand(template)
			if len(found) == 0 || !installed && !exists(found[0]) {
				continue
			}
			if !slices.ContainsFunc(offLimits, func(dir string) bool { return within(dir, found[0]) }) {
				paths = append(paths, found[0])
			}
		}
	}
	return paths
}

// toolsIn remembers which build tools a directory on PATH has, while it stays unchanged.
var toolsIn sync.Map

type toolListing struct {
	stamp stamp
	tools []string
}

// buildTools returns those of buildCaches that are on env's PATH.
func buildTools(env []string) (tools []string) {
	for _, dir := range filepath.SplitList(environ.Get(env, "PATH")) {
		now, err := stampOf(dir + "/.")
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		remembered, _ := toolsIn.Load(dir)
		listing, ok := remembered.(toolListing)
		if !ok || listing.stamp != now {
			listing = toolListing{stamp: now}
			for _, cache := range buildCaches {
				if cache.tool != "" && isProgram(dir+"/"+cache.tool) {
					listing.tools = append(listing.tools, cache.tool)
				}
			}
			if now.settled() {
				toolsIn.Store(dir, listing)
			}
		}
		tools = append(tools, listing.tools...)
	}
	return tools
}

// lookPath finds a program on env's PATH. It ignores relative entries, which
// would let the workspace supply the shell.
func lookPath(env []string, name string) string {
	for _, dir := range filepath.SplitList(environ.Get(env, "PATH")) {
		if path := filepath.Join(dir, name); filepath.IsAbs(dir) && isProgram(path) {
			return path
		}
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
