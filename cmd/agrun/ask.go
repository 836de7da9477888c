package main

import (
	"context"
	"encoding/json"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/interp"
)

// interactive reports whether there is a person at a terminal to ask.
func (c *cli) interactive() bool { return false }

func (c *cli) ask(string, *dsl.Type) (json.RawMessage, error) { return nil, nil }

func (a *app) askPause(context.Context, interp.Pause) (bool, error) { return false, nil }
