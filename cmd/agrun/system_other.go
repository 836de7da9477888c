//go:build !windows

package main

import "os"

// endOfInput is what is typed to end a terminal's input.
const endOfInput = "Ctrl-D"

func enableEscapes(*os.File) bool { return true }

func preferOnPath(string) error { return nil }
