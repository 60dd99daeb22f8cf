package project

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxHashed = 256 << 20
	// maxLinkedDepth is more than a path of the greatest length has, so that depth hides nothing.
	maxLinkedDepth = 4096
)

var scriptExtensions = []string{".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"}

var relativeImport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?:from|import|require)\\s*\\(?\\s*[\"'`](\\.\\.?/[^\"'`\\n]*)")
})

func sum(text string) string {
	digest := sha256.Sum256([]byte(text))
	return hex.EncodeToString(digest[:])
}

func (in *inspector) hash(links bool) string {
	if len(in.Findings) == 0 {
		return ""
	}
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(in.sums)) {
		if links || !strings.HasPrefix(name, "link ") {
			all.WriteString(name + "\x00" + in.sums[name] + "\x00")
		}
	}
	return sum(all.String())
}

// hashFile adds a regular file, and what it imports if it is a script. It reports whether there is one.
func (in *inspector) hashFile(path string) bool {
	if in.seen[path] {
		return true
	}
	file, err := in.openRegular(path)
	if in.failed(path, err) {
		return false
	}
	defer file.Close()
	in.seen[path] = true

	digest := sha256.New()
	var script bytes.Buffer
	var to io.Writer = digest
	if slices.Contains(scriptExtensions, filepath.Ext(path)) {
		to = io.MultiWriter(digest, &script)
	}
	n, err := io.Copy(to, io.LimitReader(file, maxHashed-in.hashed+1))
	if in.hashed += n; in.hashed > maxHashed {
		err = fmt.Errorf("the config names more than %d MiB of local files", maxHashed>>20)
	}
	if in.failed(path, err) {
		return false
	}
	in.sums["file "+in.name(path)] = hex.EncodeToString(digest.Sum(nil))

	for _, match := range relativeImport().FindAllSubmatch(script.Bytes(), -1) {
		// An import is relative to where the script really is.
		if target, err := filepath.EvalSymlinks(path); !in.failed(path, err) {
			in.hashImport(filepath.Join(filepath.Dir(target), string(match[1])))
		}
	}
	return true
}

// hashImport adds every file that Bun might take for an import of path.
func (in *inspector) hashImport(path string) {
	in.hashFile(path)
	for _, ext := range append([]string{".json"}, scriptExtensions...) {
		in.hashFile(path + ext)
		in.hashFile(strings.TrimSuffix(path, filepath.Ext(path)) + ext)
		in.hashFile(filepath.Join(path, "index"+ext))
	}
}

// hashModule adds a plugin that is a file or a directory.
func (in *inspector) hashModule(path string) {
	in.hashImport(path)
	in.hashTree(path)
}

func (in *inspector) hashTree(dir string) {
	in.walk(in.ReadDir, dir, maxLinkedDepth, func(file string, err error) {
		if !in.failed(file, err) {
			in.hashFile(file)
		}
	})
}

// hashInRepository adds the file that word names, seen from dir, if it is one of the repository's.
func (in *inspector) hashInRepository(dir, word string) {
	if !filepath.IsAbs(word) {
		word = filepath.Join(dir, word)
	}
	if _, ok := relativeTo(in.Root, word); !ok {
		return
	}
	if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
		in.hashFile(word)
	}
}
