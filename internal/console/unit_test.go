package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ocrun/ocrun"
)

func TestALinkExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccess("127.0.0.1:1")
		for age, want := range map[time.Duration]bool{linkLife - time.Second: true, linkLife: false} {
			_, token, _ := strings.Cut(a.invite("").URL, "token=")
			time.Sleep(age)
			if _, ok := a.redeem(token); ok != want {
				t.Errorf("after %v, the link works: %v", age, ok)
			}
		}
	})
}

func TestPatchHidesNoLine(t *testing.T) {
	const diff = `diff --git a/q.sql b/q.sql
index 1..2 100644
--- a/q.sql
+++ b/q.sql
@@ -7,2 +7,2 @@ SELECT
 same
--- a comment
+++ b/not a header
diff --git a/run b/run
old mode 100644
new mode 100755
diff --git a/gone b/gone
--- a/gone
+++ /dev/null
@@ -1 +0,0 @@
-last
\ No newline at end of file
`
	const want = `q.sql [{note 0 0 @@ -7,2 +7,2 @@ SELECT} {same 7 7 same} {del 8 0 -- a comment} {add 0 8 ++ b/not a header}]
run [{note 0 0 old mode 100644} {note 0 0 new mode 100755}]
gone [{note 0 0 @@ -1 +0,0 @@} {del 1 0 last} {note 0 0 \ No newline at end of file}]
`
	var got strings.Builder
	for _, file := range parsePatch(diff).Files {
		fmt.Fprintln(&got, file.Path, file.Lines)
	}
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	if omitted := parsePatch(strings.Repeat("x\n", maxPatchLines+3)).Omitted; omitted != 3 {
		t.Errorf("%d lines are said to be omitted, want 3", omitted)
	}
}

func TestSeveralAnswersSayWhatTheyAnswer(t *testing.T) {
	got := answerOf(form{Values: url.Values{"question": {"Colour?", "Size?", "Shape?"}, "option0": {"red"}, "option2": {"round"}, "text": {"Any size."}}})
	if want := "Colour? red\nShape? round\nAny size."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnExcerptShowsWhereItIsCut(t *testing.T) {
	for text, want := range map[string][2]string{
		"a whole text":              {"a whole text", "a whole text"},
		strings.Repeat("word ", 18): {"…" + strings.Repeat(" word", 17) + " ", strings.Repeat("word ", 17) + "word…"},
		strings.Repeat("語", 30):     {"…" + strings.Repeat("語", 29), strings.Repeat("語", 29) + "…"},
	} {
		m := match{ocrun.Match{Before: text, After: text}}
		if got := [2]string{m.Lead(), m.Trail()}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
