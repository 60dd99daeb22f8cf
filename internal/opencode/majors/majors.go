// Package majors chooses between the packages that speak to OpenCode.
package majors

import (
	"github.com/ocrun/ocrun/internal/opencode"
	v1 "github.com/ocrun/ocrun/internal/opencode/v1"
	v2 "github.com/ocrun/ocrun/internal/opencode/v2"
)

// Of returns the major with a number that [opencode.Probe] has accepted.
func Of(number int) opencode.Major {
	if number == 1 {
		return v1.Major{}
	}
	return v2.Major{}
}
