package oserr

import (
	"syscall"

	"golang.org/x/sys/windows"
)

func native(name syscall.Errno) []syscall.Errno {
	return map[syscall.Errno][]syscall.Errno{
		syscall.EADDRINUSE:   {windows.WSAEADDRINUSE},
		syscall.ECONNREFUSED: {windows.WSAECONNREFUSED},
		syscall.EPIPE:        {windows.ERROR_BROKEN_PIPE, windows.ERROR_NO_DATA},
		syscall.EROFS:        {windows.ERROR_WRITE_PROTECT},
	}[name]
}
