package workspace

import (
	"crypto/sha1"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/ocrun/ocrun/internal/gitindex"
	"golang.org/x/sys/unix"
)

const maxIndexSize = 512 << 20

func idOf(e gitindex.Entry) (id objectID) {
	copy(id[:], e.ID())
	return id
}

// describes reports whether the file is as it was when git hashed it. One that was written in the
// same clock tick as the index may have changed again without a trace.
func describes(e gitindex.Entry, st *unix.Stat_t, indexWritten int64) bool {
	return e.Path != "" && e.IsPlain() && st.Size > 0 && int64(e.Size()) == st.Size &&
		e.Changed() == st.Ctim.Nano() && e.Modified() == st.Mtim.Nano() && e.Inode() == uint32(st.Ino) &&
		st.Ctim.Nano() < indexWritten
}

// An index is a run of entries, sorted by path, all of which start with the same skip bytes.
type index struct {
	entries []gitindex.Entry
	skip    int
}

func (x index) from(name string) int {
	return sort.Search(len(x.entries), func(i int) bool {
		path := x.entries[i].Path
		return path[min(x.skip, len(path)):] >= name
	})
}

func (x index) file(name string) gitindex.Entry {
	if i := x.from(name); i < len(x.entries) && len(x.entries[i].Path) == x.skip+len(name) && strings.HasSuffix(x.entries[i].Path, name) {
		return x.entries[i]
	}
	return gitindex.Entry{}
}

// under returns the entries of a subdirectory.
func (x index) under(dir string) index {
	const afterSlash = "0"
	start := x.from(dir + "/")
	return index{x.entries[start:max(start, x.from(dir+afterSlash))], x.skip + len(dir) + 1}
}

// parseIndex reads an index with SHA-1. It returns nothing for any other, and only part of a
// split index; the files that it leaves out are then copied, like untracked ones.
func parseIndex(data []byte) index {
	entries := make([]gitindex.Entry, 0, gitindex.Count(data))
	for e := range gitindex.Entries(data, sha1.Size) {
		if len(e.Path) >= gitindex.MaxPath {
			return index{} // shared prefixes could make a small index fill the memory
		}
		entries = append(entries, e)
	}
	if len(entries) < cap(entries) {
		return index{}
	}
	return index{entries: entries}
}

// gitDirs finds the git directory of the work tree at dir, and the one that it shares with others.
func gitDirs(dir string) (own, common string) {
	follow := func(from, file, prefix string) string {
		data, err := readSmall(file, 4096)
		if err != nil {
			return ""
		}
		target := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
		if filepath.IsAbs(target) {
			return target
		}
		return filepath.Join(from, target)
	}
	own = filepath.Join(dir, ".git")
	if linked := follow(dir, own, "gitdir:"); linked != "" {
		own = linked
	}
	if common = follow(own, filepath.Join(own, "commondir"), ""); common == "" {
		common = own
	}
	return own, common
}

// readIndex also returns when the index was written, or an earlier time.
func readIndex(gitDir string) (index, int64) {
	file := filepath.Join(gitDir, "index")
	info, err := os.Stat(file)
	if err != nil {
		return index{}, 0
	}
	data, err := readSmall(file, maxIndexSize)
	if err != nil {
		return index{}, 0
	}
	return parseIndex(data), info.ModTime().UnixNano()
}
