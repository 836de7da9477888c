package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitPaused      = 3
	exitInterrupted = 130
)

// An exitError ends the command with a status. With no err, it has said all that it needs to.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }
func (e *exitError) Unwrap() error { return e.err }

func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

func exitStatus(ctx context.Context, err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	_, unloadable := errors.AsType[dsl.Diagnostics](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		return exitInterrupted
	case unloadable || errors.Is(err, interp.ErrInvalid) || errors.Is(err, interp.ErrNotFound):
		return exitUsage
	}
	return exitFailed
}
