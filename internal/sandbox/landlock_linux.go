package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listing directories is left unrestricted. A right on a directory covers all
// that is below it, so the alternative is that `ls /` and `ls ~` fail.
const (
	readRights  = unix.LANDLOCK_ACCESS_FS_READ_FILE
	writeRights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	connectRights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	neverGranted  = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	// fileRights are the only ones that a rule on a non-directory may carry.
	fileRights = readRights | connectRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// harmlessDevices leaves out /dev/pts: whoever can open a new terminal there
// can also read what the user types into theirs. POSIX semaphores, and so
// Python's multiprocessing, need /dev/shm.
var harmlessDevices = []string{
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/shm",
}

// nameServices are the sockets through which libc looks up hosts and users.
var nameServices = []string{"/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve", "/var/lib/sss/pipes/nss"}

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// outliveParent clears a setting that would kill a keeper before it has done its job.
func outliveParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = 0 }

// newRuleset turns b into a Landlock ruleset, using what version abi offers.
func newRuleset(b Bounds, abi int) (*os.File, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: readRights | writeRights | connectRights | neverGranted}
	if abi < abiRefer {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi < abiTruncate {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi < abiUnixSockets {
		attr.Handled_access_fs &^= connectRights
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	r := ruleset{fd: fd, handled: attr.Handled_access_fs}
	b = b.batched()
	unwritable := b.unwritable()
	r.grant(readRights, b.readable(), b.hidden())
	r.grant(writeRights|connectRights, b.writable(), unwritable)
	r.grant(writeRights, b.Caches, unwritable)
	r.grant(readRights|writeRights, b.grants(harmlessDevices...), unwritable)
	r.grant(connectRights, b.grants(b.Sockets...), nil)
	if !b.Offline {
		r.grant(connectRights, nameServices, nil)
	}
	file := os.NewFile(fd, "ruleset")
	if r.err != nil {
		return nil, errors.Join(r.err, file.Close())
	}
	return file, nil
}

type ruleset struct {
	fd      uintptr
	handled uint64
	err     error // the first failure
}

func (r *ruleset) grant(rights uint64, paths, except []string) {
	for _, path := range paths {
		if path != "" {
			r.grantExcept(rights&r.handled, path, below(path, except))
		}
	}
}

// grantExcept grants path but for the hidden paths below it. Landlock only
// grants, so it walks down to each of them and grants the siblings on the way.
func (r *ruleset) grantExcept(rights uint64, path string, hidden []string) {
	if len(hidden) == 0 {
		r.addRule(rights, unix.AT_FDCWD, "", path, isDir(path))
		return
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return // what cannot be listed is not granted
	}
	defer func() { _ = dir.Close() }()
	prefix, fd := strings.TrimSuffix(path, "/")+"/", int(dir.Fd())
	ways := map[string][]string{} // the hidden paths at or below each entry
	for _, h := range hidden {
		name, _, _ := strings.Cut(h[len(prefix):], "/")
		ways[name] = append(ways[name], h)
	}
	entries, _ := dir.ReadDir(-1)
	for _, entry := range entries {
		switch inside := ways[entry.Name()]; {
		case entry.Type()&os.ModeSymlink != 0:
		case inside == nil:
			r.addRule(rights, fd, prefix, entry.Name(), entry.IsDir())
		case !slices.Contains(inside, prefix+entry.Name()):
			r.grantExcept(rights, prefix+entry.Name(), inside)
		}
	}
}

// addRule grants name in the open directory parent, whose path is prefix.
func (r *ruleset) addRule(rights uint64, parent int, prefix, name string, directory bool) {
	flags := unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC
	if directory {
		flags |= unix.O_DIRECTORY // it may have been replaced since
	} else {
		rights &= fileRights
	}
	if r.err != nil || rights == 0 {
		return
	}
	fd, err := unix.Openat(parent, name, flags, 0)
	if err != nil {
		if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
			r.err = fmt.Errorf("granting %s: %w", prefix+name, err)
		}
		return // what is missing or out of our own reach needs no grant
	}
	defer func() { _ = unix.Close(fd) }()
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD { // EBADFD: a mounted namespace, which Landlock does not govern
		r.err = fmt.Errorf("granting %s: %w", prefix+name, errno)
	}
}
