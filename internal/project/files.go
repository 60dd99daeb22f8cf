package project

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	loadListings    = 1000
	inspectListings = 20_000 // higher, since Inspect fails past it where Load only warns
	maxFileSize     = 1 << 20
	maxTotalSize    = 16 << 20
	maxDepth        = 8 // of a folder of agents, skills or commands
)

var (
	errNotRegular   = errors.New("not a regular file")
	errTooManyDirs  = errors.New("too many directories to search: look for a symlink loop or a broad pattern")
	errTooMuchTotal = fmt.Errorf("the project's files for the model exceed %d MiB in all", maxTotalSize>>20)
)

// files reads within a budget. It is an [fs.FS], for globbing.
type files struct {
	// openFile is that of an [os.Root] for a repository, so that not even a symlink made meanwhile leads out of it.
	openFile func(name string, flag int, perm fs.FileMode) (*os.File, error)
	size     int
	listings int // how many more directories may be read
	// A pattern with ** lists each directory twice in a row.
	lastListed  string
	lastEntries []fs.DirEntry
}

// Open does not wait for the writer of a FIFO.
func (f *files) Open(name string) (fs.File, error) {
	return f.openFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// ReadDir lists a directory in order, without the two that are huge and never the project's own.
func (f *files) ReadDir(name string) ([]fs.DirEntry, error) {
	if name == f.lastListed {
		return f.lastEntries, nil
	}
	entries, err := f.readWholeDir(name)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" || e.Name() == "node_modules" })
	if err == nil {
		f.lastListed, f.lastEntries = name, entries
	}
	return entries, err
}

func (f *files) readWholeDir(name string) ([]fs.DirEntry, error) {
	dir, err := f.openFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if f.listings--; f.listings < 0 {
		return nil, errTooManyDirs
	}
	entries, err := dir.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// walk visits whatever under dir is not a directory, following symlinks as OpenCode does.
// It visits a directory only with the error that it gave.
func (f *files) walk(list func(string) ([]fs.DirEntry, error), dir string, depth int, visit func(name string, err error)) {
	entries, err := list(dir)
	if err != nil && !absent(err) {
		visit(dir, err)
	}
	for _, e := range entries {
		name := filepath.Join(dir, e.Name())
		switch {
		case f.listings < 0:
			return
		case !e.IsDir() && (e.Type()&fs.ModeSymlink == 0 || !f.isDir(name)):
			visit(name, nil)
		case depth > 0:
			f.walk(list, name, depth-1, visit)
		}
	}
}

func (f *files) isDir(name string) bool {
	info, err := fs.Stat(f, name)
	return err == nil && info.IsDir()
}

// openRegular opens name if it is a regular file.
func (f *files) openRegular(name string) (fs.File, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(errNotRegular, err, file.Close())
	}
	return file, nil
}

// text reads a file without its byte order mark and with Unix line ends.
func (f *files) text(name string) (string, error) {
	file, err := f.openRegular(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if f.size > maxTotalSize {
		return "", errTooMuchTotal
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if f.size += len(data); len(data) > maxFileSize {
		return "", fmt.Errorf("larger than %d MiB", maxFileSize>>20)
	}
	return strings.ReplaceAll(string(bytes.TrimPrefix(data, []byte("\uFEFF"))), "\r\n", "\n"), nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
