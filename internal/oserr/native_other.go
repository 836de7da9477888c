//go:build !windows

package oserr

import "syscall"

func native(syscall.Errno) []syscall.Errno { return nil }
