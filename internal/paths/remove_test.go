package paths

import (
	"os"
	"os/exec"
	"testing"
)

func TestRemoveTreeFollowsNoLink(t *testing.T) {
	t.Chdir(t.TempDir())
	const script = `mkdir -p kept/a/b/c tree/a/b/c; touch tree/a/b/c/file; chmod 500 tree/a/b/c
for link in link tree/link tree/a/link tree/a/b/link; do ln -s "$PWD/kept" $link; done`
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	for _, name := range []string{"link", "tree", "missing"} {
		if err := RemoveTree(name); err != nil {
			t.Error(err)
		}
		if _, err := os.Lstat(name); err == nil {
			t.Errorf("%s is still there", name)
		}
	}
	if _, err := os.Stat("kept/a/b/c"); err != nil {
		t.Error(err)
	}
}
