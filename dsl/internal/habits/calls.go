package habits

import (
	"slices"
	"strings"
)

const (
	// TimeAdvice is the way to write a time as text.
	TimeAdvice   = `write format(t, "%Y-%m-%d %H:%M")`
	formatAdvice = `for widths and decimals, write format(value, ",.2f")`
)

// ForPercent words what is wrong with the left operand of %, or returns "".
func ForPercent(format string) string {
	for {
		_, rest, found := strings.Cut(format, "%")
		if strings.HasPrefix(rest, "(") {
			_, rest, _ = strings.Cut(rest, ")")
		}
		switch {
		case !found:
			return ""
		case rest != "" && strings.Contains("0123456789.-+#", rest[:1]):
			return "% takes no width or precision\n" + formatAdvice
		case rest == "" || !strings.Contains("srdioxXeEfFgGc%", rest[:1]):
			return "a % in this text begins no conversion, such as %s or %d\nfor a percent sign, write %%"
		}
		format = rest[1:]
	}
}

// ForBraces words what is wrong with a string whose format method is called, or returns "".
func ForBraces(format string) string {
	for {
		_, rest, found := strings.Cut(format, "{")
		if !found {
			return ""
		}
		var escaped bool
		if format, escaped = strings.CutPrefix(rest, "{"); escaped {
			continue
		}
		var field string
		field, format, _ = strings.Cut(rest, "}")
		if name, spec, _ := strings.Cut(field, ":"); strings.ContainsAny(name, `"'`) {
			return "format takes these braces for a placeholder\ndouble them, or use template(...) or json.encode(...)"
		} else if spec != "" {
			return "a placeholder takes no width or precision\n" + formatAdvice
		}
	}
}

// ForKeyword words a keyword that one of Starlark's own functions does not take, or returns "".
func ForKeyword(function, keyword string) string {
	taken := map[string][]string{
		"dict": {keyword}, "int": {"x", "base"}, "max": {"key"}, "min": {"key"}, "print": {"sep"}, "sorted": {"iterable", "key", "reverse"},
	}
	if slices.Contains(taken[function], keyword) {
		return ""
	}
	problem := function + " has no parameter " + keyword
	switch function + " " + keyword {
	case "max default", "min default":
		return problem + "\nwrite " + function + "(items) if items else default"
	case "enumerate start":
		return problem + "\ngive it by position: enumerate(items, 1)"
	}
	return problem
}

// ForMember gives advice on a member that Python's module of the same name has, or "".
func ForMember(name string) string {
	switch name {
	case "json.dumps", "json.dump":
		return "write json.encode(value)"
	case "json.loads", "json.load":
		return "write json.decode(text)"
	case "yaml.safe_load", "yaml.load":
		return "write yaml.decode(text)"
	case "time.sleep":
		return `write sleep("1s"), which survives a restart`
	case "time.strftime":
		return TimeAdvice
	case "re.compile":
		return "give the pattern itself to re.search and the rest, which keep it compiled"
	case "re.I", "re.IGNORECASE", "re.M", "re.MULTILINE", "re.S", "re.DOTALL":
		return "begin the pattern with its flags: (?i), (?m) or (?s)"
	case "uuid.uuid4":
		return "write uuid.v4()"
	}
	return ""
}
