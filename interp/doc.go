// Package interp is agrun's engine, and the API that embeds it.
//
// A service loads a program with [Load], opens an [Engine] on a store, and then
// starts, awaits, resumes, signals, cancels and retries runs. A module adds
// builtins and components through package dsl, and reaches the world through a
// [Context], which journals each request so that it is made once.
//
// The engine knows no protocol and no particular store. It keeps no globals, so
// any number of engines can share a process.
package interp
