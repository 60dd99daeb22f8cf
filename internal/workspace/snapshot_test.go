package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func take(t testing.TB, s *Snapshots) string {
	t.Helper()
	id, err := s.Take(t.Context())
	must(t, err)
	return id
}

// turn runs a script between two snapshots.
func turn(t *testing.T, s *Snapshots, script string) Span {
	t.Helper()
	before := take(t, s)
	sh(t, s.workDir, script)
	return Span{before, take(t, s)}
}

// state describes everything under dir but git's own files.
func state(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		info, err := d.Info()
		content, _ := os.Readlink(filepath.Join(dir, name))
		if d.Type().IsRegular() {
			data, _ := os.ReadFile(filepath.Join(dir, name))
			content = string(data)
		}
		files[name] = info.Mode().String() + " " + content
		return err
	}))
	return files
}

func recorded(t *testing.T, s *Snapshots, keep func(entry) bool) (files []string) {
	t.Helper()
	id := take(t, s)
	j, err := openJournal(t.Context(), s.store)
	must(t, err)
	m, err := j.manifest(id)
	must(t, errors.Join(err, j.Close()))
	for dir, l := range m.dirs {
		for _, e := range l {
			if !e.mode.IsDir() && keep(e) {
				files = append(files, path.Join(dir, e.name))
			}
		}
	}
	slices.Sort(files)
	return files
}

func TestRewindRestoresEverything(t *testing.T) {
	t.Parallel()
	const files = `mkdir -p d/e empty; seq 9 > a.txt; echo b > d/e/b; echo f > f; ln -s a.txt link; touch zero; echo s > private; chmod 600 private; `
	for name, setUp := range map[string]string{
		"no repository":    files,
		"clean":            files + "init; commit",
		"dirty":            files + "init; commit; echo staged >> a.txt; git add a.txt; echo more >> f; echo u > untracked",
		"no commit":        files + "init",
		"CRLF":             files + "init; commit; git config core.autocrlf true; rm a.txt f; git checkout -q .",
		"split index":      files + "init; commit; git update-index --split-index",
		"SHA-256":          files + "init --object-format=sha256; commit",
		"nested":           files + "init; (cd d/e; init; commit); commit",
		"ignored, tracked": files + "init; commit; echo d > .git/info/exclude",
		"linked worktree":  "cd ..; mv mon* main; cd main; " + files + "init; commit; git worktree add -q --detach '../mon: dépôt'",
		"subdirectory":     files + "cd ..; init; commit",
		"in ignored":       files + "cd ..; init; echo '*' > .gitignore",
	} {
		t.Run(name, func(t *testing.T) {
			dir := directory(t, setUp)
			s, want := OpenSnapshots(t.TempDir()+"/store", dir, nil), state(t, dir)
			turns := []Span{
				turn(t, s, `echo x >> a.txt; rm d/e/b private; rm -rf empty; chmod +x f; ln -sf f link; mkdir -p n/m/o; printf '\0' > 'n/m/q"\ é'; echo 1 > zero`),
				turn(t, s, `rm f; mkdir f; echo in > f/in; rm -r n; echo file > n; rm a.txt; ln -s /etc/passwd a.txt`),
			}
			_, err := OpenSnapshots(s.store, dir, nil).Rewind(t.Context(), turns, false)
			must(t, err)
			equal(t, state(t, dir), want)
		})
	}
}

func TestRewindOfRandomTurns(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	dir := newRepo(t, "")
	s := OpenSnapshots(t.TempDir(), dir, nil)
	for range 10 {
		var turns []Span
		var states []map[string]string
		for range 4 {
			script := "exec 2>/dev/null; set +e\n"
			for range 6 {
				file := []string{"a.txt", "x", "x/y", "x/y/z", "w", "w/v", "q/r", "s/t"}[random.IntN(8)]
				edit := []string{"rm -rf $f", "mkdir -p $f", "mkdir -p $(dirname $f); echo $n >> $f", "rm -rf $f; echo $n > $f", "[ -f $f ] && chmod +x $f", "rm -rf $f; ln -s gone/$n $f", "commit"}[random.IntN(7)]
				script += fmt.Sprintf("f=%s n=%d; %s\n", file, random.IntN(9), edit)
			}
			states, turns = append(states, state(t, dir)), append(turns, turn(t, s, script+"true"))
		}
		to := random.IntN(len(turns))
		_, err := s.Rewind(t.Context(), turns[to:], false)
		must(t, err)
		equal(t, state(t, dir), states[to])
	}
}

func TestRewindKeepsTheUsersEdits(t *testing.T) {
	t.Parallel()
	dir := newRepo(t, "echo secret > .env; echo .env > .gitignore; commit")
	s := OpenSnapshots(t.TempDir(), dir, nil)
	first := turn(t, s, "sed -i.old s/^1/agent/ a.txt; rm a.txt.old .gitignore; mkdir new; touch new/agent")
	sh(t, dir, "echo user >> a.txt; echo user > b.txt")
	second := turn(t, s, "echo agent > b.txt")
	sh(t, dir, "touch new/user; chmod +x a.txt")
	result, err := s.Rewind(t.Context(), []Span{first, second}, false)
	must(t, err)
	equal(t, result.Restored, []string{".gitignore", "a.txt", "b.txt", "new/agent"})
	equal(t, sh(t, dir, "test -x a.txt; echo $(cat a.txt b.txt .env) new/*"), "1 2 3 4 5 6 7 8 9 user user secret new/user")
}

func TestRewindClash(t *testing.T) {
	t.Parallel()
	dir := newRepo(t, "")
	s := OpenSnapshots(t.TempDir(), dir, nil)
	first := turn(t, s, "echo agent | tee a.txt b.txt new harmless")
	sh(t, dir, "echo between > b.txt")
	turns := []Span{first, turn(t, s, "echo agent > b.txt")}
	sh(t, dir, "echo after | tee a.txt new")
	before, clashes := state(t, dir), []string{"a.txt", "b.txt", "new"}

	_, err := s.Rewind(t.Context(), turns, false)
	equal[error](t, err, &RewindError{Clashes: clashes})
	equal(t, state(t, dir), before)

	result, err := s.Rewind(t.Context(), turns, true)
	must(t, err)
	equal(t, result.Overwritten, clashes)
	equal(t, sh(t, dir, "git status --porcelain"), "")
	equal(t, sh(t, result.Backup, "cat a.txt b.txt.clash-1 new"), "after\nbetween\nafter")
}

func TestRewindNamesWhatItCannotRestore(t *testing.T) {
	t.Parallel()
	dir := newRepo(t, `git config filter.f.clean 'head -c 2'; echo 'filtered filter=f' > .gitattributes; echo content > filtered
		mkdir d; echo x > d/post-commit; commit; touch -t 203701010000 .git/index; dd if=/dev/null of=huge bs=1 seek=20000000`)
	s := OpenSnapshots(t.TempDir(), dir, nil)
	turns := []Span{turn(t, s, "rm -r huge filtered d b.txt; dd if=/dev/null of=made bs=1 seek=20000000")}
	sh(t, dir, "ln -s .git/hooks d")
	lost := []string{"d/post-commit", "filtered", "huge"}
	_, err := s.Rewind(t.Context(), turns, false)
	failsWith(t, err, strings.Join(lost, ", ")+" cannot be restored")
	result, err := s.Rewind(t.Context(), turns, true)
	must(t, err)
	equal(t, result.Skipped, lost)
	equal(t, result.Restored, []string{"b.txt", "made"})
	equal(t, exists(dir+"/.git/hooks/post-commit"), false)
}

func TestSnapshotDiff(t *testing.T) {
	t.Parallel()
	dir := newRepo(t, "echo same > same; commit")
	s := OpenSnapshots(t.TempDir(), dir, nil)
	span := turn(t, s, `echo 10 >> a.txt; rm b.txt; mkdir d; echo new > 'd/né "w'; touch same; dd if=/dev/null of=huge bs=1 seek=20000000`)
	diff, err := s.Diff(t.Context(), span.Before, span.After)
	must(t, err)
	equal(t, diff.Files, []File{{"a.txt", "modified", 1, 0}, {"b.txt", "deleted", 0, 1}, {`d/né "w`, "added", 1, 0}, {"huge", "added", 0, 0}})
	equal(t, strings.TrimSpace(diff.Patch), sh(t, dir, "rm huge; git add -A; git -c core.quotePath=false diff --cached"))
	_, err = s.Diff(t.Context(), span.Before, "10-00000000")
	failsWith(t, err, "missing or damaged")
}

func TestTakeCopiesOnlyWhatGitLacks(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2", "4"} {
		// The filter makes each blob differ from its file, so only the index can say that the file is unchanged.
		dir := newRepo(t, `git config filter.f.clean 'tr a-z A-Z'; echo '* filter=f' > .git/info/attributes
			long=a/$(printf %0200d 0); mkdir -p $long; echo c | tee $long/c a/d a-b; commit; echo u | tee untracked intended b.txt; git add -N intended
			git update-index --index-version `+version+`; touch -t 203701010000 .git/index`)
		before := sh(t, dir, "ls -lRa")
		copied := recorded(t, OpenSnapshots(t.TempDir(), dir, nil), func(e entry) bool { return e.holder != inRepository })
		equal(t, copied, []string{"b.txt", "intended", "untracked"})
		equal(t, sh(t, dir, "ls -lRa"), before)
	}
}

func TestTakeSeesAnEditThatKeepsSizeAndTime(t *testing.T) {
	t.Parallel()
	dir := newRepo(t, "echo u > untracked")
	s := OpenSnapshots(t.TempDir(), dir, nil)
	span := turn(t, s, "for f in b.txt untracked; do touch -r $f ../time; echo x > $f; touch -r ../time $f; done")
	result, err := s.Rewind(t.Context(), []Span{span}, false)
	must(t, err)
	equal(t, result.Restored, []string{"b.txt", "untracked"})
}

func TestTakeAfterACutWrite(t *testing.T) {
	t.Parallel()
	dir := directory(t, "echo 1 > f")
	s := OpenSnapshots(dir+"/store", dir, nil)
	before := take(t, s)
	sh(t, dir, "head -c 30 store/journal >> store/journal; echo 2 > f")
	result, err := s.Rewind(t.Context(), []Span{{before, take(t, s)}}, false)
	must(t, err)
	equal(t, result.Restored, []string{"f"})
	equal(t, sh(t, dir, "cat f"), "1")
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	t.Parallel()
	dir := newRepo(t, `mkdir ../home; printf '[core]\n\texcludesfile = ~/ignore\n' > ../home/.gitconfig; echo '*.c' > ../home/ignore
		for d in . a a/b a/b/a b b/a; do mkdir -p $d; (cd $d; touch x x.o y.c 1 '{x,y}' '#h' 'sp ' .dot é); done; git add a/b/x.o`)
	patterns := strings.Split(`x|/x|*.o|!*.o|!y.c|a|a/|/a/b|b/|!b/|a/*|a/**|!a/b|**/a|**/b/x|a/**/x|*|!*/|?|[x-y].*|[!x].?|{x,y}|\#h|#h|sp\ |x  |.*|x/|*/x|b/*.o|[[:digit:]]|é|**|x*|**.o|a/b/`, "|")
	env := append(os.Environ(), "HOME="+filepath.Dir(dir)+"/home")
	random := rand.New(rand.NewPCG(3, 4))
	s := OpenSnapshots(t.TempDir(), dir, env)
	for range 150 {
		var all []string
		for _, file := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			rules := ""
			for range random.IntN(3) {
				rules += patterns[random.IntN(len(patterns))] + "\r\n"
			}
			must(t, os.WriteFile(filepath.Join(dir, file), []byte(rules), 0o644))
			all = append(all, rules)
		}
		out, err := trusted(dir, env).git(t.Context(), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
		must(t, err)
		want := slices.Sorted(slices.Values(split(out, "\x00")))
		if got := recorded(t, s, func(e entry) bool { return e.holder != unwatched }); !slices.Equal(got, want) {
			t.Fatalf("rules %q:\ngot  %q\nwant %q", all, got, want)
		}
	}
}

func FuzzParseIndex(f *testing.F) {
	for _, version := range []string{"2", "4"} {
		data, err := os.ReadFile(newRepo(f, "git update-index --index-version "+version) + "/.git/index")
		must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x := parseIndex(data)
		if e := x.under("a").file("b"); e.Path != "" && (len(e.ID()) != len(objectID{}) || !strings.HasSuffix(e.Path, "b")) {
			t.Errorf("found %q", e)
		}
	})
}

// BenchmarkTake compares a snapshot with git status, which also has to stat each file.
func BenchmarkTake(b *testing.B) {
	for _, files := range []int{20, 50_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			dir := repositoryOf(b, files)
			sh(b, dir, "echo edit >> pkg0/sub0/file0.go; echo new > new.go")
			b.Run("first", func(b *testing.B) {
				stores := b.TempDir()
				for i := 0; b.Loop(); i++ {
					take(b, OpenSnapshots(fmt.Sprint(stores, "/", i), dir, nil))
				}
			})
			b.Run("later", func(b *testing.B) {
				s := OpenSnapshots(b.TempDir(), dir, nil)
				take(b, s)
				for b.Loop() {
					must(b, appendFile(dir+"/new.go", "x"))
					take(b, s)
				}
			})
			b.Run("git status", func(b *testing.B) {
				for b.Loop() {
					sh(b, dir, "git status --porcelain")
				}
			})
		})
	}
}
