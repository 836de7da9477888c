package main

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// endOfInput is what is typed to end a terminal's input.
const endOfInput = "Ctrl-Z, Enter"

// enableEscapes asks a console to obey escape sequences, which it otherwise prints.
func enableEscapes(f *os.File) bool {
	var mode uint32
	console := windows.Handle(f.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_PROCESSED_OUTPUT|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// preferOnPath makes a program's bare name lead to it. Where the working directory has a
// file of that name, as an unpacked archive does, testscript passes on only the name, and
// package exec refuses that.
func preferOnPath(program string) error {
	return errors.Join(
		os.Setenv("NoDefaultCurrentDirectoryInExePath", "1"),
		os.Setenv("PATH", filepath.Dir(program)+";"+os.Getenv("PATH")))
}
