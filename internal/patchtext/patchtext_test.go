package patchtext

import (
	"slices"
	"testing"
)

func TestPaths(t *testing.T) {
	patch := "*** Begin Patch\n*** Move to: stray\n*** Add File: a: b\r\n+*** Add File: text\n" +
		"\ufeff *** Update File:\u00a0.env\ufeff\n*** Move to: one\n*** Move to: two\n*** Delete File: kept\u0085\n*** End Patch"
	if got, want := Paths(patch), []string{"stray", "a: b", ".env", "one", "two", "kept\u0085"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
