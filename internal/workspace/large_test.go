package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ocrun/ocrun/internal/sandbox"
)

// repositoryOf has that many committed files, ten to a directory.
func repositoryOf(b *testing.B, files int) string {
	dir := directory(b, "init; printf '*.o\n/bin/\n' > .gitignore")
	for i := range files {
		sub := fmt.Sprintf("%s/pkg%d/sub%d", dir, i/500, i/10)
		must(b, os.MkdirAll(sub, 0o755))
		must(b, os.WriteFile(fmt.Sprintf("%s/file%d.go", sub, i), fmt.Appendln(nil, "package", i%100), 0o644))
	}
	sh(b, dir, "git config gc.auto 0; commit")
	return dir
}

// BenchmarkWorktree takes a worktree through its life, and reports each step.
func BenchmarkWorktree(b *testing.B) {
	for _, files := range []int{20, 50_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			dir, ctx, spent := repositoryOf(b, files), b.Context(), map[string]time.Duration{}
			step := func(name string, do func() error) {
				start := time.Now()
				must(b, do())
				spent[name] += time.Since(start)
			}
			for i := 0; b.Loop(); i++ {
				var w, fork Worktree
				var turn Span
				step("create", func() (err error) {
					w, _, err = Create(ctx, CreateOptions{Dir: dir, Path: filepath.Join(b.TempDir(), "w"), Name: "w"})
					return err
				})
				box, err := sandbox.Open(sandbox.NewBounds(w.Path, b.TempDir(), os.Environ()), os.Environ())
				must(b, err)
				s := OpenSnapshots(b.TempDir(), w.Path, nil)
				step("guard", func() error { _, err := sandbox.NewGuard(w.Path); return err })
				step("before", func() (err error) { turn.Before, err = s.Take(ctx); return err })
				must(b, appendFile(w.Path+"/pkg0/sub0/file0.go", "edit\n"))
				step("after", func() (err error) { turn.After, err = s.Take(ctx); return err })
				step("diff", func() error { _, err := w.Diff(ctx, box); return err })
				step("fork", func() (err error) {
					fork, err = w.Fork(ctx, box, filepath.Join(b.TempDir(), "fork"), "fork")
					return err
				})
				step("rewind", func() error { _, err := s.Rewind(ctx, []Span{turn}, false); return err })
				must(b, appendFile(w.Path+"/pkg0/sub0/file1.go", "edit\n"))
				step("merge", func() error { _, err := w.Merge(ctx, box, ""); return err })
				step("close", func() error { return w.Remove(ctx, box, false) })
				step("discard", func() error { return fork.Remove(ctx, nil, true) })
				must(b, box.Close())
			}
			for name, total := range spent {
				b.ReportMetric(total.Seconds()*1000/float64(b.N), name+"-ms")
			}
		})
	}
}
