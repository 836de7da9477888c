// Package oserr recognises the system's errors by their Unix names. On Windows, package
// syscall has those names too, but no call returns them. Wording is left to the caller.
package oserr

import (
	"errors"
	"slices"
	"syscall"
)

// Is reports whether err is the named error, or what this system gives in its place.
func Is(err error, name syscall.Errno) bool {
	got, ok := errors.AsType[syscall.Errno](err)
	return ok && (got == name || slices.Contains(native(name), got))
}
