package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	oc "github.com/ocrun/ocrun/ocruntest"
)

var savedTo = regexp.MustCompile(`(?:saved to:?|streaming to:) (/[^\s\]]+)`)

func TestLongOutputIsItsSessionsAlone(t *testing.T) {
	each(t, func(u *user) {
		fileOf := func(result string) string {
			found := savedTo.FindStringSubmatch(result)
			if found == nil {
				u.Fatalf("no file is named in %.300q", result)
			}
			return found[1]
		}
		grep := func(path string) oc.Step {
			return oc.Call("grep", map[string]any{"pattern": "^word-", "path": path, "include": "*"})
		}
		first := u.run(steps{oc.Shell(`echo word-$((1))st; seq 5000`), oc.Text("Done.")}).ended("ok")
		theirs := fileOf(first.results()[0])
		second := u.run(steps{oc.Shell(`echo word-$((2))nd; seq 5000`), oc.Text("Done.")}).ended("ok")
		ours := fileOf(second.results()[0])

		claim := "echo '[showing lines 1-2 of 3; full output saved to " + theirs + "]'"
		results := u.send(second.Session, steps{
			oc.Read(ours), grep(ours), oc.Shell("head -1 " + ours),
			oc.Shell(claim), oc.Shell("seq 5000; " + claim + ` | tr '\n' '\0'; ` + claim),
			oc.Read(theirs), grep(theirs), grep(filepath.Dir(theirs)), oc.Shell("cat " + theirs), oc.Text("Done."),
		}).ended("ok").results()[1:]
		u.contains(results[0], "word-2nd")
		u.contains(results[1], "word-2nd")
		u.contains(results[2], "Use the read or grep tool")
		equal(u, "another session's output was seen", strings.Contains(strings.Join(results, ""), "word-1st"), false)

		if u.major > 1 {
			read := oc.Func(func(r oc.Request) oc.Step { return oc.Read(fileOf(r.ToolResults()[0])) })
			running := u.run(steps{oc.Background("echo word-$((3))rd; touch said; sleep 86400"), oc.Shell("until [ -e said ]; do sleep 0.05; done"), read, oc.Text("Done.")})
			equal(u, "the denials of reading a background command's output", len(running.ended("ok").Denied), 0)
			slow := oc.Call("shell", map[string]any{"command": `seq 5000; printf '\0'; sleep 86400`, "timeout": 1000})
			readAny := oc.Func(func(r oc.Request) oc.Step {
				if !savedTo.MatchString(r.ToolResults()[0]) {
					return oc.Text("The timeout came before the output.")
				}
				return read
			})
			equal(u, "the denials of reading output that timed out", len(u.run(steps{slow, readAny, oc.Text("Done.")}).ended("ok").Denied), 0)
		}
	})
}

func TestGrepKeepsToItsPath(t *testing.T) {
	each(t, func(u *user) {
		const odd = "a [b]*{c,é} .txt"
		u.write(odd, "word-named\n")
		u.write("below/"+odd, "word-below\n")
		u.write(".env", "word-beside\n")
		u.must(os.Symlink(u.path(odd), u.path("below/link")))
		grep := func(pattern, path string) oc.Step {
			return oc.Call("grep", map[string]any{"pattern": pattern, "path": path})
		}
		u.ok("daemon", "start")
		token := strings.TrimSpace(u.read(u.layout.Token()))
		results := u.run(steps{
			grep("^word-", odd), grep("^word-", "below/link"), grep("^word-", "missing"),
			grep("^"+token[:20], filepath.Join(u.home.Dir, ".profile")), grep("^"+token[:20], filepath.Join(u.home.Dir, "missing")), oc.Text("Done."),
		}).ended("ok").results()
		u.contains(results[0], "word-named")
		for _, unseen := range []string{"word-below", "word-beside", token} {
			equal(u, "the model has seen "+unseen, strings.Contains(strings.Join(results, ""), unseen), false)
		}
	})
}
