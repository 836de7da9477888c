package dsl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agrun/agrun/dsl/internal/habits"
	"github.com/agrun/agrun/internal/words"
	"go.starlark.net/starlark"
)

// maxTrace bounds the frames that Explain lists.
const maxTrace = 20

// Explain words an error from running a function of the program. Lines of the
// message after the first are hints, indented by four spaces. The trace has
// entries like "app.star:30:21 in pay", innermost first.
func (p *Program) Explain(err error) (message string, trace []string) {
	d, frames := p.explain(err)
	for i := 0; i < len(frames); i++ {
		if len(trace) == maxTrace {
			trace = append(trace, fmt.Sprintf("and %s more", words.Count(len(frames)-i, "call")))
			break
		}
		entry, first := frames[i].Pos.String()+" in "+frames[i].Name, i
		for i+1 < len(frames) && frames[i+1].Pos.String() == frames[first].Pos.String() {
			i++
		}
		if i > first {
			entry += fmt.Sprintf(", %d times", i-first+1)
		}
		trace = append(trace, entry)
	}
	return d.Error(), trace
}

// explain returns the message without a place, and the scripts' frames, innermost first.
func (p *Program) explain(err error) (Diagnostic, []starlark.CallFrame) {
	var eval *starlark.EvalError
	var frames []starlark.CallFrame
	if errors.As(err, &eval) {
		frames = slices.DeleteFunc(slices.Clone(eval.CallStack), func(f starlark.CallFrame) bool { return f.Pos.Line == 0 })
		slices.Reverse(frames)
	}
	var coded *Error
	if errors.As(err, &coded) {
		return Diagnostic{Message: coded.Message}, frames // an author's or a module's own words
	}
	text := habits.Reword(strings.TrimPrefix(err.Error(), cancelled))
	if len(frames) > 0 {
		text += p.hiddenBuiltin(frames[0], text)
	}
	return diagnose(Diagnostic{}.Pos, text), frames
}

// hiddenBuiltin returns a note if the failure looks like the use of a builtin
// whose name the script has taken for something else.
func (p *Program) hiddenBuiltin(frame starlark.CallFrame, message string) string {
	s := p.sources[frame.Pos.Filename()]
	if s == nil || len(s.hides) == 0 {
		return ""
	}
	lines := strings.SplitN(p.texts[s.name], "\n", int(frame.Pos.Line)+1)
	line := []rune(lines[min(len(lines), int(frame.Pos.Line))-1])
	col := min(len(line), max(0, int(frame.Pos.Col)-1))
	inName := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	start, end := col, col
	for start > 0 && inName(line[start-1]) {
		start--
	}
	for end < len(line) && inName(line[end]) {
		end++
	}
	name := string(line[start:end])
	pos, hidden := s.hides[name]
	if !hidden || start > 0 && line[start-1] == '.' {
		return ""
	}
	if end < len(line) && line[end] == '.' && !strings.Contains(message, "before") {
		// Only a member of the builtin shows that the builtin was meant.
		member := line[end+1:]
		if i := slices.IndexFunc(member, func(r rune) bool { return !inName(r) }); i >= 0 {
			member = member[:i]
		}
		if ns, ok := p.predeclared.members[name].(*namespace); !ok || !ns.members.Has(string(member)) {
			return ""
		}
	}
	return fmt.Sprintf("\nyour own %s (%s) hides the built-in %[1]s; give yours another name", name, pos)
}

// reportFailure reports the error that ended a file's top-level code.
func (l *loader) reportFailure(err error) {
	if strings.Contains(err.Error(), "internal error: predeclared variable") {
		return // an undefined name, already reported
	}
	d, frames := l.program.explain(err)
	if rest, ok := strings.CutPrefix(d.Message, "cannot load "); ok {
		_, d.Message, _ = strings.Cut(rest, ": ")
	}
	if strings.HasSuffix(d.Message, "too many steps") {
		d = Diagnostic{Message: fmt.Sprintf("loading takes more than %d million steps", maxLoadSteps/1_000_000), Notes: []string{"look for a loop without an end, or move this work into a flow"}}
	}
	if len(frames) > 0 {
		d.Pos = l.program.startOfCall(frames[0].Pos)
	}
	var placed Diagnostic
	if errors.As(err, &placed) {
		d = placed
	}
	for i := 1; i < min(len(frames), 4) && frames[i-1].Name != "<toplevel>" && frames[i].Pos.String() != frames[i-1].Pos.String(); i++ {
		d.Notes = append(d.Notes, fmt.Sprintf("%s was called at %s", frames[i-1].Name, l.program.startOfCall(frames[i].Pos)))
	}
	l.problems, l.failedAt = append(l.problems, d), d.Pos.String()
}
