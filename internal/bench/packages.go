package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// benchPackages runs the Go benchmarks that have a target.
func benchPackages(r *rig) {
	for _, b := range [][3]string{
		{"internal/policy", "Decide1000Rules", "1s"},
		{"internal/gate", "ToolCall", "300x"},
		{"internal/console", "Board|Session", "20x"},
		{"e2e", "FleetTurn", "51x"},
		{"internal/fleet", "SimulatedDispatch", "1x"},
	} {
		cmd := exec.CommandContext(r.ctx, "go", "test", "-vet=off", "-run", "^$", "-bench", b[1], "-benchtime", b[2], "github.com/ocrun/ocrun/"+b[0])
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as ocrun is built
		for line := range strings.Lines(output(cmd)) {
			if strings.Contains(line, "\t") && !strings.HasPrefix(line, "ok") {
				fmt.Println(" ", strings.Join(strings.Fields(line), " "))
			}
		}
	}
}
