package workspace

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ocrun/ocrun/internal/project"
)

const (
	maxCopiedFile = 16 << 20
	// maxCopied is for one snapshot's untracked files. Edits to tracked ones are always copied.
	maxCopied  = 128 << 20
	maxEntries = 500_000
)

// A scanner makes a manifest. It reaches files from their open directories, which is quicker than by
// path, and follows no symlink even if one appears meanwhile.
type scanner struct {
	root, store string
	env         []string
	journal     *journal
	previous    *manifest
	started     int64
	workers     *errgroup.Group
	entries     atomic.Int64
	copied      atomic.Int64

	mu   sync.Mutex // guards next
	next *manifest
}

// A place is a directory, with what git knows about it.
type place struct {
	path         string // from the scanner's root
	inTree       string // from the top of its work tree: empty, or ending with a slash
	tracked      index
	indexWritten int64
	rules        ignoreRules
	ignored      bool // it is entered only for its tracked files
}

func (p place) child(name string) place {
	p.ignored = p.ignored || p.rules.ignores(p.inTree, name, true)
	p.path, p.inTree, p.tracked = path.Join(p.path, name), p.inTree+name+"/", p.tracked.under(name)
	return p
}

func scan(ctx context.Context, dir, store string, env []string, j *journal, previous *manifest) (*manifest, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if store, err = filepath.EvalSymlinks(store); err != nil {
		return nil, err
	}
	top, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	s := &scanner{root: dir, env: env, journal: j, previous: previous, started: time.Now().UnixNano()}
	s.store, _ = filepath.Rel(dir, store)
	s.next = &manifest{dirs: make(map[string]listing, len(previous.dirs))}
	s.workers, ctx = errgroup.WithContext(ctx)
	s.workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	err = s.dir(ctx, top, s.start())
	if err := cmp.Or(s.workers.Wait(), err); err != nil {
		return nil, err
	}
	slices.Sort(s.next.objectDirs)
	return s.next, nil
}

// start finds what an enclosing work tree says about the root.
func (s *scanner) start() place {
	dir := project.Root(s.root)
	if dir == s.root {
		return place{path: "."}
	}
	p := s.workTree(dir)
	for name := range strings.SplitSeq(strings.TrimPrefix(s.root[len(dir):], "/"), "/") {
		p.rules = p.rules.with(filepath.Join(dir, ".gitignore"), len(p.inTree))
		p, dir = p.child(name), filepath.Join(dir, name)
	}
	if p.ignored && len(p.tracked.entries) == 0 {
		p = place{} // as under a home directory that is a repository: it is no part of that one
	}
	p.path = "."
	return p
}

func (s *scanner) workTree(dir string) place {
	own, common := gitDirs(dir)
	var p place
	p.tracked, p.indexWritten = readIndex(own)
	p.rules = p.rules.with(excludesFile(s.env, common), 0).with(filepath.Join(common, "info", "exclude"), 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next.objectDirs = append(s.next.objectDirs, filepath.Join(common, "objects"))
	return p
}

// dir records a directory and everything under it, and closes it.
func (s *scanner) dir(ctx context.Context, dir *os.File, p place) error {
	defer dir.Close()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	names, err := dir.Readdirnames(-1)
	if absent(err) { // deleted since it was opened
		return nil
	} else if err != nil {
		return err
	}
	if s.entries.Add(int64(len(names))) > maxEntries {
		return fmt.Errorf("it has more than %d files: work in a smaller directory, or add some to .gitignore", maxEntries)
	}
	slices.Sort(names)
	if i, ok := slices.BinarySearch(names, ".git"); ok {
		names = slices.Delete(names, i, i+1)
		tree := s.workTree(filepath.Join(s.root, p.path))
		tree.path = p.path
		p = tree
	}
	if _, ok := slices.BinarySearch(names, ".gitignore"); ok {
		p.rules = p.rules.with(filepath.Join(s.root, p.path, ".gitignore"), len(p.inTree))
	}

	fd, before := int(dir.Fd()), s.previous.dirs[p.path]
	l := make(listing, 0, len(names))
	var st unix.Stat_t
	for _, name := range names {
		var e entry
		switch statErr := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); {
		case statErr != nil && absent(statErr):
			continue
		case statErr == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR:
			e, err = s.subdir(ctx, fd, name, p)
		case statErr == nil && (st.Mode&unix.S_IFMT == unix.S_IFREG || st.Mode&unix.S_IFMT == unix.S_IFLNK):
			e, err = s.file(fd, name, &st, p, before)
		default:
			e = entry{name: name, holder: unwatched}
		}
		if err != nil {
			return err
		}
		l = append(l, e)
	}
	if len(l) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.next.dirs[p.path] = l
	}
	return nil
}

func (s *scanner) subdir(ctx context.Context, parent int, name string, p place) (entry, error) {
	child := p.child(name)
	if child.ignored && len(child.tracked.entries) == 0 && p.tracked.file(name).Path == "" || child.path == s.store {
		return entry{name: name, holder: unwatched}, nil
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return entry{name: name, holder: unwatched}, nil
	}
	dir := os.NewFile(uintptr(fd), child.path)
	// Waking a thread costs more than a small directory does.
	if s.entries.Load() < 500 || !s.workers.TryGo(func() error { return s.dir(ctx, dir, child) }) {
		err = s.dir(ctx, dir, child)
	}
	return entry{name: name, mode: fs.ModeDir}, err
}

func (s *scanner) file(dir int, name string, st *unix.Stat_t, p place, before listing) (entry, error) {
	tracked := p.tracked.file(name)
	if tracked.Path == "" && (p.ignored || p.rules.ignores(p.inTree, name, false)) {
		return entry{name: name, holder: unwatched}, nil
	}
	e := entry{name: name, mode: fs.FileMode(st.Mode) & fs.ModePerm, size: st.Size, modified: st.Mtim.Nano()}
	if st.Mode&unix.S_IFMT == unix.S_IFLNK {
		e.mode = fs.ModeSymlink
	}
	old := before.find(name)
	if old.changed == st.Ctim.Nano() && old.sameStat(e) {
		return old, nil
	}
	if describes(tracked, st, p.indexWritten) {
		e.id, e.holder = idOf(tracked), inRepository
		return e, nil
	}
	if s.settled(st.Ctim.Nano()) {
		e.changed = st.Ctim.Nano()
	}
	if e.size > maxCopiedFile || tracked.Path == "" && s.copied.Load() > maxCopied && old.holder != inJournal {
		return e, nil
	}
	data, err := readAt(dir, e)
	if err != nil {
		return e, nil // unreadable, or just deleted: recorded without content
	}
	e.size, e.id = int64(len(data)), blobID(data)
	switch {
	case old.holder == inJournal && old.id == e.id:
		e.holder, e.offset = inJournal, old.offset
	case tracked.Path != "" && idOf(tracked) == e.id && e.size > 0:
		e.holder = inRepository
	default:
		s.copied.Add(e.size)
		e.holder = inJournal
		e.offset, err = s.journal.add(data)
	}
	return e, err
}

// settled reports whether a file's ctime is old enough that any further change must alter it.
func (s *scanner) settled(changed int64) bool {
	tick := 20 * time.Millisecond
	if changed%int64(10*time.Millisecond) == 0 { // a file system with a coarse clock
		tick = 2 * time.Second
	}
	return changed+int64(tick) < s.started
}

// readAt reads a file's content, or a symlink's target. A file that is growing is read as far as e.size.
func readAt(dir int, e entry) ([]byte, error) {
	data := make([]byte, e.size)
	if e.size == 0 {
		return data, nil
	}
	if e.mode == fs.ModeSymlink {
		n, err := unix.Readlinkat(dir, e.name, data)
		return data[:max(n, 0)], err
	}
	fd, err := unix.Openat(dir, e.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for at := 0; at < len(data); {
		switch n, err := unix.Read(fd, data[at:]); {
		case errors.Is(err, unix.EINTR):
		case err != nil || n == 0:
			return data[:at], err
		default:
			at += n
		}
	}
	return data, nil
}

func blobID(data []byte) (id objectID) {
	h := sha1.New()
	h.Write([]byte("blob " + strconv.Itoa(len(data)) + "\x00"))
	h.Write(data)
	h.Sum(id[:0])
	return id
}
