// Package dsl turns Starlark files into an immutable, checked [Program].
//
// It holds the language's values and types, the graph of a flow, the codec that
// checkpoints use, diagnostics, and the one description of a builtin from which
// argument binding, static checks and reference pages derive. Loading has no
// effects. Running a program and storing its state are left to package interp,
// which this package reaches only through [Runtime].
package dsl
