package model

import "time"

// The codes of an Error.
const (
	CodeAuth          = "model.auth"
	CodeRateLimit     = "model.rate-limit"
	CodeUnavailable   = "model.unavailable"
	CodeContextLength = "model.context-length"
	CodeTruncated     = "model.truncated"
	CodeRefused       = "model.refused"
	CodeInvalidOutput = "model.invalid-output"
)

// Delivery says how far a failed request got, and so whether it costs money.
type Delivery int

// The stages that a request can fail at.
const (
	NotSent  Delivery = iota // it never left this process
	Rejected                 // the server turned it down, free of charge
	Accepted                 // the model ran, or may have: see Error.Usage
)

// An Error is a request that gave no usable reply.
type Error struct {
	Code    string
	Message string // with the provider's own reason, where it gave one
	Status  int    // the HTTP status, if it was a failure

	Temporary  bool          // the same request may succeed later
	RetryAfter time.Duration // how long the server asked us to wait

	Delivery Delivery
	Usage    Usage // what an Accepted request used, reported or estimated

	Cause error // the transport's or the context's error, if any
}

// Error gives the Message.
func (e *Error) Error() string { return e.Message }

// Unwrap gives the Cause.
func (e *Error) Unwrap() error { return e.Cause }
