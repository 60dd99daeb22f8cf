// Command bench measures ocrun beside the other ways to run OpenCode, in one run
// and with one scripted model, and prints the ratios. It needs Linux.
//
//	go run ./internal/bench [NAME...]
//
// docs/performance.md says what each benchmark does.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/ocrun/ocrun/ocruntest"
)

type benchmark struct {
	name string
	// major is the only major version that it needs, or 0 for each.
	major int
	run   func(*rig)
}

var benchmarks = []benchmark{
	{"turn", 0, benchTurn},
	{"cold", 0, benchCold},
	{"headless", 0, benchHeadless},
	{"parallel", 0, benchParallel},
	{"crowd", 2, benchCrowd},
	{"sleeping", 2, benchSleeping},
	{"history", 0, benchHistory},
	{"commands", 2, benchCommands},
	{"packages", 2, benchPackages},
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:]); ctx.Err() != nil {
		log.Fatal("interrupted")
	} else if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, names []string) (err error) {
	var known []string
	for _, b := range benchmarks {
		known = append(known, b.name)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(known, name) }); i >= 0 {
		return fmt.Errorf("there is no benchmark %q: use %s", names[i], strings.Join(known, ", "))
	}
	versions, err := ocruntest.LoadVersions(ctx)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	binary := filepath.Join(scratch, "ocrun")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/ocrun/ocrun/cmd/ocrun")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores. Times are medians, with a scripted model.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, b := range benchmarks {
		for _, oc := range versions {
			if len(names) > 0 && !slices.Contains(names, b.name) || b.major != 0 && b.major != oc.Major {
				continue
			}
			fmt.Printf("\n%s, OpenCode %s\n", b.name, oc.Version)
			if err := withRig(ctx, filepath.Join(scratch, "home"), binary, oc, b.run); err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
		}
	}
	return nil
}
