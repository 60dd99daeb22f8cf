package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/paths"
)

// database is the OpenCode database that has a session's conversation.
func (s *Supervisor) database(sess *session) string {
	return s.Layout.Database(sess.Major, cmp.Or(sess.Account, sess.Realm))
}

// planLogins gives a plan its database, with the user's logins in it.
func (s *Supervisor) planLogins(ctx context.Context, sess *session, p *plan) error {
	if sess.UserStore == "" {
		sess.Major = p.Program.Version.Major
		sess.UserStore, sess.Realm = s.realm(environ.With(p.Env, p.Program.Env...))
	}
	p.Realm = sess.Realm
	ours, err := s.reader(sess)
	if err == nil {
		p.Logins, err = s.logins.Carry(ctx, s.Site, p.Spec, ours, sess.UserStore)
	}
	return err
}

// realm returns the user's own store in an environment, and a name for it unless
// it is the usual one. A database has one login in use for each provider, so the
// sessions of two data directories cannot share one.
func (s *Supervisor) realm(env []string) (userStore, name string) {
	// A caller that one of our own OpenCodes started has inherited our database.
	if userStore = paths.UserStore(env); filepath.Dir(userStore) == s.Layout.Conversations() {
		userStore = paths.UserStore(environ.With(env, "OPENCODE_DB="))
	}
	if userStore == paths.UserStore([]string{"HOME=" + s.Layout.Home}) {
		return userStore, ""
	}
	sum := sha256.Sum256([]byte(userStore))
	return userStore, fmt.Sprintf("own.%x", sum[:4])
}

// explainAuth replaces the advice to log in, where that would not help.
func (p *plan) explainAuth(err error, model string) error {
	cause, ok := errors.AsType[*ocrun.TurnError](err)
	if !ok || cause.Kind != ocrun.KindAuth {
		return err
	}
	provider, _, _ := strings.Cut(model, "/")
	switch withheld := p.Logins.Withheld; {
	case p.Account != "":
		return failure(ocrun.KindAuth, "the account %s has no credentials for %s: run `ocrun account login %[1]s`", p.Account, cmp.Or(provider, "any provider"))
	case slices.Contains(withheld, provider) || provider == "" && len(withheld) > 0:
		return failure(ocrun.KindAuth, "your login to %q uses OAuth, and a copy of it could log your own OpenCode out: run `ocrun account login default` once",
			cmp.Or(provider, withheld[0]))
	}
	if p.Program.Installed {
		return failure(ocrun.KindAuth, "%s", strings.ReplaceAll(cause.Message, "opencode auth login", "ocrun account login default"))
	}
	return err
}

// removeDatabases removes an account's OpenCode databases: 2.x has its logins there.
func (s *Supervisor) removeDatabases(account string) (err error) {
	s.Pool.Retire(account)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, major := range []int{1, 2} {
		path := s.Layout.Database(major, account)
		if reader := s.readers[path]; reader != nil {
			err = errors.Join(err, reader.Close())
			delete(s.readers, path)
		}
		for _, file := range []string{path + "-wal", path + "-shm", path} {
			if failed := os.Remove(file); !errors.Is(failed, fs.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}
