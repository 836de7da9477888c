// Package templates holds the apps that `agrun init` starts from.
// Writing them out is left to the command.
package templates

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed workflow agent approval triggers
var folders embed.FS

// A Template is a small app with a scenario that passes.
type Template struct {
	Name, Summary string
	// Run is the arguments of a command that runs it, and Needs what that must be given first.
	Run, Needs string
	// Path and Body make a request that it answers when it is served.
	Path, Body string
}

// All lists the templates, the default first.
func All() []Template {
	call := func(tool, arguments string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
	}
	return []Template{
		{Name: "workflow", Summary: "a typed workflow, served as an MCP tool; needs no key", Run: "app.star Ada", Path: "/mcp", Body: call("greet", `{"name":"Ada"}`)},
		{
			Name: "agent", Summary: "an agent with a tool and a folder of documents", Run: `app.star "When are you open?"`,
			Needs: "ANTHROPIC_API_KEY=... in a file named .env", Path: "/mcp", Body: call("assistant", `{"input":"When are you open?"}`),
		},
		{
			Name: "approval", Summary: "a payment that waits for a person and is made once", Run: `app.star --input '{"to": "Ada", "cents": 25000}'`,
			Path: "/mcp", Body: call("payout", `{"to":"Ada","cents":25000}`),
		},
		{Name: "triggers", Summary: "a webhook that counts orders and a cron that reports them", Run: "app.star", Path: "/hooks/order", Body: `{"id":"A1","cents":1250}`},
	}
}

// A File is one file of an app.
type File struct{ Path, Text string }

// Files gives a template's files, for an app of the given name.
func (t Template) Files(app string) (files []File, err error) {
	err = fs.WalkDir(folders, t.Name, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		text, err := folders.ReadFile(name)
		files = append(files, File{name[len(t.Name)+1:], strings.Replace(string(text), `app("my-app"`, `app("`+app+`"`, 1)})
		return err
	})
	return files, err
}
