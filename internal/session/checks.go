package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ocrun/ocrun"
	"github.com/ocrun/ocrun/internal/opencode"
	"github.com/ocrun/ocrun/internal/sandbox"
)

// The checks before starting. Each error names the cause and the remedy.

func checkPrompt(p ocrun.Prompt) error {
	if strings.TrimSpace(p.Text) == "" && p.Command == "" {
		return errors.New("the prompt is empty: give it as an argument, or on standard input")
	}
	if len(p.Text) > ocrun.MaxPromptBytes {
		return fmt.Errorf("the prompt has %d bytes, over the limit of %d MiB: put the bulk into a file in the workspace", len(p.Text), ocrun.MaxPromptBytes>>20)
	}
	if _, err := attachments(p.Files); err != nil {
		return err
	}
	_, err := compileSchema(p.Schema)
	return err
}

func attachments(given []ocrun.Attachment) (files []opencode.File, err error) {
	total := 0
	for _, a := range given {
		if total += len(a.Data); total > ocrun.MaxAttachmentBytes {
			return nil, fmt.Errorf("the attachments are over the limit of %d MiB: put them into the workspace", ocrun.MaxAttachmentBytes>>20)
		}
		mime := http.DetectContentType(a.Data)
		switch {
		case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}, mime):
		case utf8.Valid(a.Data):
			mime = "text/plain"
		default:
			return nil, fmt.Errorf("cannot attach %s: it is neither UTF-8 text, an image nor a PDF: put it into the workspace", a.Name)
		}
		files = append(files, opencode.File{Name: filepath.Base(a.Name), MIME: mime, Data: a.Data})
	}
	return files, nil
}

// checkDirectory returns a workspace's real path. From then on, nothing that runs unconfined finds a program there.
func (s *Supervisor) checkDirectory(dir string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("the directory %q is not an absolute path", dir)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the directory %s does not exist: create it, or name another with -C", dir)
	} else if err != nil {
		return "", err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory: name one with -C", dir)
	}
	contains := func(outer, inner string) bool {
		rel, err := filepath.Rel(sandbox.Resolve(outer), sandbox.Resolve(inner))
		return err == nil && filepath.IsLocal(rel)
	}
	switch {
	case resolved == "/":
		return "", errors.New("the root directory cannot be a workspace: name a project's directory with -C")
	case contains(resolved, s.Layout.Home):
		return "", fmt.Errorf("%s cannot be a workspace, as the agent could change your whole home directory: name a project's directory with -C", resolved)
	case contains(s.Layout.State, resolved) || contains(s.Layout.Data, resolved) && !contains(s.Layout.Worktree(""), resolved):
		return "", fmt.Errorf("%s belongs to ocrun and cannot be a workspace: name a project's directory with -C", resolved)
	}
	return resolved, sandbox.Expose(s.Layout, resolved)
}

func checkSandbox(sess *session) error {
	if sess.Sandbox.Enabled && sandbox.Probe().ABI == 0 {
		return fmt.Errorf("this system has no Landlock, so commands cannot be confined: to run without the sandbox, put `enabled = false` under [sandbox] in %s", sess.SettingsFile)
	}
	return nil
}

// checkCatalog fills in a session's agent and model where it has none, and makes
// sure that they can run.
func checkCatalog(ctx context.Context, sess *session, p *plan) (err error) {
	// A remembered catalog may lack what has just been set up.
	for _, fresh := range []bool{false, true} {
		var catalog opencode.Catalog
		if catalog, err = p.mode.Catalog(ctx, p.Spec, fresh); err != nil {
			return err
		}
		if err = choose(sess, catalog); err == nil {
			p.Session = sess.conversation()
			return nil
		}
		err = p.explainAuth(err, cmp.Or(sess.Model, catalog.Agents[cmp.Or(sess.Agent, catalog.DefaultAgent)], catalog.DefaultModel))
	}
	return err
}

func choose(sess *session, catalog opencode.Catalog) error {
	agent := cmp.Or(sess.Agent, catalog.DefaultAgent)
	agentsModel, ok := catalog.Agents[agent]
	if !ok {
		return failure(ocrun.KindResume, "there is no agent %q: %s", agent, choices(slices.Collect(maps.Keys(catalog.Agents))))
	}
	name := cmp.Or(sess.Model, agentsModel, catalog.DefaultModel)
	// A repository's agent must not send its code to a free hosted model.
	if sess.Model == "" && catalog.Models[name].Public {
		name = catalog.DefaultModel
	}
	model, err := checkModel(catalog, name)
	if err != nil {
		return err
	}
	if sess.Variant != "" && !slices.Contains(model.Variants, sess.Variant) {
		return failure(ocrun.KindModel, "%s has no variant %q: %s", name, sess.Variant, choices(model.Variants))
	}
	sess.Agent, sess.Model, sess.Priced = agent, name, model.Priced
	return nil
}

func checkModel(catalog opencode.Catalog, name string) (opencode.Model, error) {
	const remedy = "run `opencode auth login`, or export the provider's key"
	provider, _, _ := strings.Cut(name, "/")
	var usable, siblings []string
	for other, model := range catalog.Models {
		if !model.Public && len(model.NeedsKey) == 0 {
			usable = append(usable, other)
		}
		if strings.HasPrefix(other, provider+"/") {
			siblings = append(siblings, other)
		}
	}
	model, known := catalog.Models[name]
	switch {
	case name == "":
		return model, failure(ocrun.KindAuth, "opencode has no credentials for any provider: %s", remedy)
	case len(model.NeedsKey) > 0:
		return model, failure(ocrun.KindAuth, "opencode has no credentials for %q: run `opencode auth login`, or export %s", provider, strings.Join(model.NeedsKey, " or "))
	case known:
		return model, nil
	case len(siblings) > 0:
		return model, failure(ocrun.KindModel, "there is no model %q: %s", name, choices(siblings))
	}
	return model, failure(ocrun.KindAuth, "opencode has no credentials for %q, or does not know that provider: %s. Of the models that are set up, %s", provider, remedy, choices(usable))
}

func checkCostCap(sess *session, limits ocrun.Limits) error {
	if limits.MaxCostUSD > 0 && !sess.Priced {
		return fmt.Errorf("%s has no price, so --max-cost could never stop it: give the model a `cost` in OpenCode's configuration, or use --max-steps", sess.Model)
	}
	return nil
}

// checkBudget fails once today's turns, the running ones too, have spent the budget.
func (s *Supervisor) checkBudget(budget float64) error {
	if budget == 0 {
		return nil
	}
	year, month, day := time.Now().Date()
	spent, err := s.Store.Spent(time.Date(year, month, day, 0, 0, 0, 0, time.Local))
	if err != nil {
		return err
	}
	for _, t := range s.turns() {
		spent += t.spentSoFar()
	}
	if spent >= budget {
		return failure(ocrun.KindCost, "today's budget of $%g is spent ($%.4f): wait for midnight, or raise daily_budget in the settings", budget, spent)
	}
	return nil
}

// choices lists the valid names, after a wrong one.
func choices(names []string) string {
	if len(names) == 0 {
		return "there are none"
	}
	return "use " + some(names, " or one of ")
}

// some lists names, and only counts those beyond the first few.
func some(names []string, conjunction string) string {
	const most = 30
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > most {
		return fmt.Sprintf("%s%s%d more", strings.Join(names[:most], ", "), conjunction, len(names)-most)
	}
	return strings.Join(names, ", ")
}
