package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	"github.com/ocrun/ocrun/internal/runtime"
	"github.com/ocrun/ocrun/internal/sandbox"
	"github.com/ocrun/ocrun/internal/store"
)

// defaultAccount names the user's own logins, which are "" everywhere else.
const defaultAccount = "default"

// Accounts lists the accounts.
func (s *Supervisor) Accounts() ([]ocrun.Account, error) {
	accounts, err := s.Store.Accounts()
	for i := range accounts {
		a := &accounts[i]
		if a.Directory = s.Layout.Account(a.Name); a.ExhaustedUntil.Before(time.Now()) {
			a.ExhaustedUntil = time.Time{}
		}
	}
	return accounts, err
}

func (s *Supervisor) account(name string) (ocrun.Account, error) {
	accounts, err := s.Accounts()
	if err != nil {
		return ocrun.Account{}, err
	}
	if i := slices.IndexFunc(accounts, func(a ocrun.Account) bool { return a.Name == name }); i >= 0 {
		return accounts[i], nil
	}
	return ocrun.Account{}, ocrun.ErrNotFound.Errorf("there is no account %q: `ocrun account ls` lists them, and `ocrun account add` makes one", name)
}

// AddAccount makes an account, or moves it to another pool.
func (s *Supervisor) AddAccount(name, pool string) (ocrun.Account, error) {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789-_"
	if name == "" || name == defaultAccount || len(name) > 40 || strings.Trim(name+pool, letters) != "" {
		return ocrun.Account{}, ocrun.ErrRefused.Errorf("the names of accounts and pools are up to 40 lower-case letters, digits, - and _, and not %q", defaultAccount)
	}
	if err := os.MkdirAll(s.Layout.Account(name), 0o700); err != nil {
		return ocrun.Account{}, err
	}
	if err := s.Store.WriteDurably(func(tx *store.Tx) error { return tx.SaveAccount(name, pool) }); err != nil {
		return ocrun.Account{}, err
	}
	return s.account(name)
}

// RemoveAccount removes an account that no session uses, with its logins and its
// closed sessions' conversations.
func (s *Supervisor) RemoveAccount(name string) (ocrun.Account, error) {
	account, err := s.account(name)
	if err != nil {
		return account, err
	}
	sessions, err := s.Store.Sessions(0)
	if err != nil {
		return account, err
	}
	var users []string
	for _, sess := range sessions {
		if sess.Account == name {
			users = append(users, sess.ID)
		}
	}
	if len(users) > 0 {
		return account, ocrun.ErrConflict.Errorf("the account %q is in use: first close %s", name, some(users, " and "))
	}
	if err := errors.Join(s.removeDatabases(name), os.RemoveAll(account.Directory)); err != nil {
		return account, err
	}
	return account, s.Store.WriteDurably(func(tx *store.Tx) error { return tx.RemoveAccount(name) })
}

// Login returns OpenCode's own login command for an account.
func (s *Supervisor) Login(ctx context.Context, name string, env []string) (launch ocrun.Launch, err error) {
	if name == defaultAccount {
		name = ""
	} else if _, err := s.account(name); err != nil {
		return launch, err
	}
	if env, err = s.Environment(ctx, env); err != nil {
		return launch, err
	}
	_, profile, err := s.profileFor(ocrun.Job{}, env)
	if err != nil {
		return launch, err
	}
	program, err := s.program(ctx, profile, env)
	if err != nil {
		return launch, refuse(err)
	}
	sess := &session{Session: ocrun.Session{Account: name}}
	p := &plan{Spec: runtime.Spec{Program: program, Env: sandbox.HostEnv(env), Account: name}}
	if err := s.planLogins(ctx, sess, p); err != nil {
		return launch, err
	}
	env = environ.With(environ.With(p.Env, s.Site.Environment(p.Spec)...), "OPENCODE_DB="+s.database(sess))
	args := program.Command(majors.Of(sess.Major).LoginArgs()...)
	return ocrun.Launch{Args: args, Env: env, Dir: s.Layout.Home}, os.MkdirAll(s.Layout.Conversations(), 0o700)
}

// pickAccount returns the account that a name means. From a pool, that is the
// one with quota left that is in the fewest turns.
func (s *Supervisor) pickAccount(name string) (string, error) {
	if name == "" || name == defaultAccount {
		return "", nil
	}
	accounts, err := s.Accounts()
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(accounts, func(a ocrun.Account) bool { return a.Name == name }) {
		return name, nil
	}
	if accounts = slices.DeleteFunc(accounts, func(a ocrun.Account) bool { return a.Pool != name }); len(accounts) == 0 {
		return "", fmt.Errorf("there is no account or pool %q: `ocrun account ls` lists them", name)
	}
	load := map[string]int{}
	for _, t := range s.turns() {
		load[t.sess.Account]++
	}
	best := slices.MinFunc(accounts, func(a, b ocrun.Account) int {
		return cmp.Or(a.ExhaustedUntil.Compare(b.ExhaustedUntil), load[a.Name]-load[b.Name])
	})
	if !best.ExhaustedUntil.IsZero() {
		return "", fmt.Errorf("every account of the pool %q has hit its quota: the first returns at %s", name, best.ExhaustedUntil.Format(time.RFC3339))
	}
	return best.Name, nil
}
