// Package trigger starts runs from outside: on a schedule, or when a webhook is delivered.
//
// Each firing has a run id of its own, so the store lets only one run start for it,
// whichever workers see it and however often. Triggers work while package serve
// serves their program.
package trigger

import (
	"github.com/agrun/agrun/dsl"
)

// Module holds cron, webhook and auth.signature.
func Module() dsl.Module {
	return dsl.Module{
		Name: "trigger", Doc: "Runs that start on a schedule or from a webhook, while `agrun serve` runs.",
		Builtins: []*dsl.Builtin{cronBuiltin(), webhookBuiltin(), signatureBuiltin()},
	}
}

func workflowParam() dsl.Param {
	return dsl.Param{Name: "workflow", Doc: "The workflow, or any other component, to run."}
}

func workflowArg(c *dsl.Call) (*dsl.Component, error) {
	components, err := c.Components("workflow")
	if err != nil {
		return nil, err
	}
	if len(components) != 1 {
		return nil, c.Errorf("workflow", "want one component, got %d\ndeclare a trigger for each", len(components))
	}
	return components[0], nil
}
