// Package storegen writes large synthetic OpenCode stores, for benchmarks and
// tests. They have the real schema, and rows shaped like recorded ones, so that
// OpenCode itself and other tools can read them.
package storegen

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver" // registers "sqlite3"
)

//go:embed v1.sql v2.sql
var schemas embed.FS

// Needle is in one tool output only, in the oldest session, so that a search
// for it reads the whole store.
const Needle = "segmentation violation in renderer"

// Spec describes a store. With 2,000 sessions of 20 calls, one of 1.x takes
// about 500 MB. The same Spec always gives the same rows.
type Spec struct {
	Major    int
	Sessions int
	// Calls is the number of model calls in a session. Every fifth ends a turn.
	Calls int
	// OutputBytes is the mean size of a tool's output: 1,700 by default.
	OutputBytes int
	// FirstOutputBytes, if set, is the size of each session's first.
	FirstOutputBytes int
	// Directory is where the sessions ran: /home/user/project by default.
	Directory string
	// Model is a provider/model for every session, in place of three real ones.
	Model string
	// Seed tells the ids of two stores apart.
	Seed uint64
}

// Summary is what a store holds.
type Summary struct {
	// IDs are those of the sessions, the oldest first.
	IDs     []string
	CostUSD float64
}

// Write makes a store at path, which must not exist. More adds sessions of other
// shapes, with the Major and the Seed of the first.
func Write(ctx context.Context, path string, spec Spec, more ...Spec) (summary Summary, err error) {
	schema, err := schemas.ReadFile(fmt.Sprintf("v%d.sql", spec.Major))
	if err != nil {
		return summary, fmt.Errorf("no schema for OpenCode %d.x", spec.Major)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return summary, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return summary, err
	}
	_ = file.Close()
	uri := url.URL{Scheme: "file", Path: path, OmitHost: true, RawQuery: "_pragma=journal_mode(off)&_pragma=synchronous(off)&_pragma=foreign_keys(off)"}
	db, err := sql.Open("sqlite3", uri.String())
	if err != nil {
		return summary, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return summary, err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.Exec(string(schema)); err != nil {
		return summary, err
	}

	g := &generator{
		tx: tx, statements: map[string]*sql.Stmt{}, random: rand.New(rand.NewPCG(1, 2+spec.Seed)),
		now: time.Date(2026, time.January, 5, 9, 0, 0, 0, time.UTC).UnixMilli(),
	}
	g.exec(`INSERT INTO project (id, worktree, time_created, time_updated, sandboxes) VALUES ('global', '/', ?1, ?1, '[]')`, g.now)
	for _, g.Spec = range append([]Spec{spec}, more...) {
		g.OutputBytes, g.Directory = cmp.Or(g.OutputBytes, 1700), cmp.Or(g.Directory, "/home/user/project")
		for n := 0; n < g.Sessions && g.err == nil; n++ {
			s := g.session(len(summary.IDs))
			if spec.Major == 1 {
				g.writeV1(s)
			} else {
				g.writeV2(s)
			}
			summary.IDs, summary.CostUSD = append(summary.IDs, s.id), summary.CostUSD+s.cost
		}
	}
	if g.err != nil {
		return summary, g.err
	}
	if err := tx.Commit(); err != nil {
		return summary, err
	}
	_, err = db.ExecContext(ctx, `PRAGMA journal_mode = wal`)
	return summary, err
}

// generator keeps its first error, and does nothing after it.
type generator struct {
	Spec
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	random     *rand.Rand
	now        int64
	serial     int64
	err        error
}

func (g *generator) exec(query string, args ...any) {
	if g.err == nil && g.statements[query] == nil {
		g.statements[query], g.err = g.tx.Prepare(query)
	}
	if g.err == nil {
		_, g.err = g.statements[query].Exec(args...)
	}
}

// id returns a new id, which sorts after the earlier ones.
func (g *generator) id(prefix string) string {
	g.serial++
	return fmt.Sprintf("%s_%012x%014x", prefix, g.serial, g.random.Uint64()>>8)
}

func (g *generator) text(bytes int) string {
	words := []string{
		"the", "test", "fails", "because", "func", "return", "err", "nil", "internal/server/handler.go:42", "ok", "PASS",
		"expected", `"value"`, "got", "package", "import", "config", "request", "timeout", "if", "{", "}", "0.013s", "with", "value", "→",
	}
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(words[g.random.IntN(len(words))])
		text.WriteByte("        \n"[g.random.IntN(9)])
	}
	return text.String()
}

type session struct {
	id, title        string
	created, updated int64
	provider, model  string
	steps            []step
	cost             float64
}

// step is a model call. It begins a turn if it has a prompt, and ends one if it
// has no command.
type step struct {
	prompt, text, command, output string
	created, completed            int64
	input, written, cached        int
	cost                          float64
}

func (s step) finish() string {
	if s.command == "" {
		return "stop"
	}
	return "tool-calls"
}

func (s step) tokens() string {
	return fmt.Sprintf(`{"input":%d,"output":%d,"reasoning":0,"cache":{"read":%d,"write":0}}`, s.input, s.written, s.cached)
}

func (g *generator) session(n int) session {
	model := [][2]string{{"anthropic", "claude-sonnet-4-5"}, {"openai", "gpt-5"}, {"anthropic", "claude-haiku-4-5"}}[n%3]
	if g.Model != "" {
		model[0], model[1], _ = strings.Cut(g.Model, "/")
	}
	g.now += g.random.Int64N(time.Hour.Milliseconds())
	s := session{id: g.id("ses"), title: fmt.Sprintf("Task %d", n+1), created: g.now, provider: model[0], model: model[1]}
	for i := range g.Calls {
		call := step{
			text: g.text(50 + g.random.IntN(300)), created: g.now + 20,
			input: 200 + g.random.IntN(3000), written: 20 + g.random.IntN(600), cached: 8000 + 100*(i%500),
		}
		g.now += 1000 + g.random.Int64N(9000)
		call.completed, call.cost = g.now, float64(30*call.input+150*call.written+3*call.cached)/1e7
		if i%5 == 0 {
			call.prompt = g.text(200)
		}
		if i%5 != 4 && i != g.Calls-1 {
			call.command, call.output = fmt.Sprintf("go test ./internal/p%d/...", i), g.text(g.random.IntN(2*g.OutputBytes))
			if i == 0 && g.FirstOutputBytes > 0 {
				call.output = g.text(g.FirstOutputBytes)
			}
			if n == 0 && i == 0 {
				call.output += Needle
			}
		}
		s.steps, s.cost = append(s.steps, call), s.cost+call.cost
	}
	s.updated = g.now
	return s
}

func (g *generator) insertSession(table, version string, s session) {
	var input, written, cached int
	for _, call := range s.steps {
		input, written, cached = input+call.input, written+call.written, cached+call.cached
	}
	g.exec(`INSERT INTO `+table+` (id, project_id, slug, directory, title, version, cost, tokens_input, tokens_output, tokens_cache_read,
		agent, model, time_created, time_updated) VALUES (?, 'global', 'quiet-otter', ?, ?, ?, ?, ?, ?, ?, 'build', ?, ?, ?)`,
		s.id, g.Directory, s.title, version, s.cost, input, written, cached, fmt.Sprintf(`{"id":%q,"providerID":%q}`, s.model, s.provider), s.created, s.updated)
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
