// Package gitindex reads git's index, as gitformat-index(5) lays it out, without running git.
// An agent may have written the file.
package gitindex

import (
	"encoding/binary"
	"iter"
	"strings"
	"time"
	"unsafe"
)

// Where the fields of a header and of an entry begin.
const (
	versionAt, countAt, headerSize                       = 4, 8, 12
	changedAt, modifiedAt, inodeAt, modeAt, sizeAt, idAt = 0, 8, 20, 24, 36, 40
)

// MaxPath is where a path is cut. Nothing so long can be opened.
const MaxPath = 4096

// An Entry is what git knew of a file when it last hashed it. Only Path may be read of the zero Entry.
type Entry struct {
	Path  string
	fixed string // the fields before the path, undecoded
}

func number(data string, at int) uint32 { return binary.BigEndian.Uint32([]byte(data[at : at+4])) }

func (e Entry) time(at int) int64 {
	return int64(number(e.fixed, at))*int64(time.Second) + int64(number(e.fixed, at+4))
}

func (e Entry) flags() int { return int(e.fixed[len(e.fixed)-2])<<8 | int(e.fixed[len(e.fixed)-1]) }

// Changed is the ctime, in nanoseconds.
func (e Entry) Changed() int64 { return e.time(changedAt) }

// Modified is the mtime, in nanoseconds.
func (e Entry) Modified() int64 { return e.time(modifiedAt) }

// Inode is the low half of the inode's number.
func (e Entry) Inode() uint32 { return number(e.fixed, inodeAt) }

// Size is the low half of the size. git zeroes that of an entry that it doubts.
func (e Entry) Size() uint32 { return number(e.fixed, sizeAt) }

// ID is the object's hash, as bytes.
func (e Entry) ID() string { return e.fixed[idAt : len(e.fixed)-2] }

// IsSubmodule reports whether the entry names a commit.
func (e Entry) IsSubmodule() bool { return number(e.fixed, modeAt)&0o170000 == 0o160000 }

// IsPlain is false in a conflict, and for intent-to-add and skip-worktree.
func (e Entry) IsPlain() bool { return e.flags()&(stageMask|extendedFlag) == 0 }

const extendedFlag, stageMask, lengthMask = 0x4000, 0x3000, 0xfff

// Count returns how many entries an index claims, as far as it has room for them.
func Count(index []byte) int {
	if len(index) < headerSize || string(index[:versionAt]) != "DIRC" {
		return 0
	}
	return int(min(int64(binary.BigEndian.Uint32(index[countAt:])), int64(len(index)/idAt)))
}

// Entries yields an index's entries up to the first that is malformed. It sees no less than git does:
// it takes a path's length from the flags, and does not verify the checksum. With the wrong size of
// hash it yields nothing, or nonsense. The entries share data, which must not change.
func Entries(data []byte, hashSize int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		count, index := Count(data), unsafe.String(unsafe.SliceData(data), len(data))
		if count == 0 {
			return
		}
		compressed, fixedSize := number(index, versionAt) >= 4, idAt+hashSize+2
		var name []byte // of the last entry, in a compressed index
		for rest := index[headerSize:]; count > 0 && len(rest) > fixedSize+2; count-- {
			e, at := Entry{fixed: rest[:fixedSize]}, fixedSize
			if e.flags()&extendedFlag != 0 {
				at += 2
			}
			if compressed { // the name is the last one, less some bytes at its end, and more
				strip, n := offsetVarint(rest[at:])
				if n == 0 || strip > len(name) {
					return
				}
				name, at = name[:len(name)-strip], at+n
			}
			length := e.flags()&lengthMask - len(name)
			if e.flags()&lengthMask == lengthMask {
				length = strings.IndexByte(rest[at:], 0)
			}
			size := at + length + 1
			if !compressed {
				size = (size + 7) &^ 7
			}
			if length < 0 || size > len(rest) {
				return
			}
			if e.Path, rest = rest[at:at+length], rest[size:]; compressed {
				name = append(name, e.Path...)
				e.Path = string(name[:min(len(name), MaxPath)])
			}
			if e.Path, _, _ = strings.Cut(e.Path[:min(len(e.Path), MaxPath)], "\x00"); !yield(e) {
				return
			}
		}
	}
}

// offsetVarint decodes git's variable-width integer. n is 0 if there is none.
func offsetVarint(data string) (value, n int) {
	for i := range min(len(data), 4) {
		value = value<<7 | int(data[i]&0x7f)
		if data[i]&0x80 == 0 {
			return value, i + 1
		}
		value++
	}
	return 0, 0
}
