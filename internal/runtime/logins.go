package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ocrun/ocrun/internal/environ"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/opencode/majors"
	v2 "github.com/ocrun/ocrun/internal/opencode/v2"
	"github.com/ocrun/ocrun/internal/paths"
)

// copyPrefix starts the id of a login that was copied from the user's store.
const copyPrefix = "cred_ocrun"

// Logins keeps ocrun's databases supplied with the user's logins, for a major
// that has them there. The zero value is ready to use.
type Logins struct {
	mirrors sync.Map // of *mirror, by ocrun's database
}

// mirror is what one database should have of the user's logins.
type mirror struct {
	mu       sync.Mutex
	stamp    string // of the user's files when they were last read
	wanted   []opencode.Login
	withheld []string
}

// Carried describes the logins in one of ocrun's databases.
type Carried struct {
	// Stamp changes with them.
	Stamp string
	// Withheld has the providers whose login is not safe to copy.
	Withheld []string
}

// Carry brings a spec's database, which ours reads, up to date with the user's.
// While neither has changed, that costs three stats and a query.
func (l *Logins) Carry(ctx context.Context, site Site, spec Spec, ours opencode.Store, userStore string) (Carried, error) {
	keyring, ok := ours.(opencode.Keyring)
	if !ok {
		return Carried{}, nil
	}
	entry, _ := l.mirrors.LoadOrStore(site.database(spec), new(mirror))
	m := entry.(*mirror)
	m.mu.Lock()
	defer m.mu.Unlock()
	have, err := keyring.Logins(ctx)
	if err != nil {
		return Carried{}, err
	}
	if spec.Account == "" && m.read(ctx, userStore, filepath.Join(paths.XDG(site.Environment(spec), "XDG_DATA_HOME"), "opencode", "auth.json")) {
		missing := lacking(m.wanted, have)
		stale := slices.DeleteFunc(lacking(have, m.wanted), func(login opencode.Login) bool { return !strings.HasPrefix(login.ID, copyPrefix) })
		// 2.x may import auth.json, OAuth logins too, into a database that it opens for the first time.
		exposed := len(m.withheld) > 0 && fileStamp(site.database(spec)) == ""
		if len(missing)+len(stale) > 0 || exposed {
			if err := changeLogins(ctx, site, spec, missing, stale); err != nil {
				return Carried{}, fmt.Errorf("cannot copy the logins of %s: %w", userStore, err)
			}
			have, err = keyring.Logins(ctx)
		}
	}
	var ids []string
	for _, login := range have {
		ids = append(ids, login.ID)
	}
	return Carried{Stamp: strings.Join(ids, " "), Withheld: m.withheld}, err
}

// read reports whether the user's logins are known. If they are not, sessions go
// on with the copies that they have, or with a key in the environment.
func (m *mirror) read(ctx context.Context, database, authFile string) bool {
	stamp := fmt.Sprint(fileStamp(database), "/", fileStamp(database+"-wal"), "/", fileStamp(authFile))
	if stamp == m.stamp {
		return true
	}
	logins, err := v2.UserLogins(ctx, database, authFile)
	if err != nil {
		slog.Warn("cannot read the user's logins", "error", err)
		return false
	}
	m.stamp, m.wanted, m.withheld = stamp, nil, nil
	for i, login := range logins {
		switch {
		case slices.ContainsFunc(logins[:i], func(inUse opencode.Login) bool { return inUse.Provider == login.Provider }):
		case login.Refreshes:
			m.withheld = append(m.withheld, login.Provider)
		default:
			login.ID = copyPrefix + digest(login.Provider, login.Value)[:20]
			m.wanted = append(m.wanted, login)
		}
	}
	return true
}

// lacking returns those of these that others lacks.
func lacking(these, others []opencode.Login) []opencode.Login {
	return slices.DeleteFunc(slices.Clone(these), func(login opencode.Login) bool {
		return slices.ContainsFunc(others, func(other opencode.Login) bool { return other.ID == login.ID })
	})
}

// changeLogins goes through a server of its own, which runs no session and
// cannot see the user's data directory.
func changeLogins(ctx context.Context, site Site, spec Spec, add, remove []opencode.Login) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("opencode did not answer: run `ocrun doctor`"))
	defer cancel()
	unlock, err := site.lockDatabase(ctx, spec)
	if err != nil {
		return err
	}
	defer unlock()
	major, password := majors.Of(spec.Program.Version.Major), rand.Text()
	env, err := opencode.Governance{Shell: site.Shell, Database: site.database(spec), Password: password}.Environment(site.Environment(spec), func(map[string]any) {})
	if err != nil {
		return err
	}
	env = environ.With(env, "XDG_DATA_HOME="+filepath.Join(site.Layout.State, "logins"))
	server, address, err := startServing(spec.Program, env)
	if err != nil {
		return err
	}
	defer server.stop()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-server.alive.Done():
		return context.Cause(server.alive)
	case url := <-address:
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		api := major.Connect(opencode.Endpoint{URL: url, Password: password, Env: env, Client: client}).(opencode.KeyringAPI)
		// In this order, a turn that is running never finds its provider without a login.
		for _, login := range add {
			err = errors.Join(err, api.AddLogin(ctx, login))
		}
		for _, login := range remove {
			err = errors.Join(err, api.RemoveLogin(ctx, login.ID))
		}
		return err
	}
}
