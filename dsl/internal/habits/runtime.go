package habits

import "strings"

// FrozenAdvice is the way out for a run that tries to change a global.
const FrozenAdvice = "pass the value from step to step, or keep it with kv.set"

// RecordAdvice is the way out for a script that wants a record as a dict.
const RecordAdvice = "a record can be sent as JSON as it is; for a dict of it, write json.decode(json.encode(value))"

// ForName gives advice on a name that Python or JSON has and Starlark lacks, or "".
func ForName(name string) string {
	switch name {
	case "true", "false":
		return "write True or False"
	case "null", "none", "nil":
		return "write None"
	case "isinstance":
		return `compare the name of the type: type(x) == "string", type(x) == "Refund"`
	case "open":
		return "read a file with read(path) at top level, or folder(path).read(name) in a function"
	case "os":
		return "read a setting with env(name), and a key with secret(name)"
	case "requests", "httpx", "urllib":
		return "use http.get(url) and http.post(url, json = ...)"
	case "datetime":
		return "use time.now() and time.parse_time(text)"
	case "hashlib", "hmac":
		return "use hash.sha256(text) and hash.hmac(key, text)"
	case "map", "filter":
		return "write a comprehension: [f(x) for x in items if keep(x)]"
	case "pow":
		return "write math.pow(x, y)"
	case "divmod":
		return "write a // b, a % b"
	case "next", "iter":
		return "Starlark has no iterators; make a list, and take items[0]"
	case "logging", "logger":
		return "print(...) writes to the run's log"
	case "input":
		return "the run's input is run.input; to ask a person, use pause(...)"
	case "assert":
		return `write if not condition: fail("message")`
	case "Exception", "ValueError", "RuntimeError", "KeyError", "TypeError":
		return `write fail("message", code = "my.code")`
	case "List", "Dict", "Optional", "Union", "Literal", "Any":
		return "types are written list_of(T), dict_of(T), optional(T), one_of(A, B), enum(...) and any"
	case "__name__":
		return "agrun runs the last workflow declared, or the one in app(main = ...)"
	}
	return ""
}

// Reword puts one of Starlark's run-time errors in an author's words, and adds
// a line of advice where it knows the habit behind it.
func Reword(message string) string {
	has := func(part string) bool { return strings.Contains(message, part) }
	owner, rest, noAttribute := strings.Cut(message, " has no .")
	attribute, _, _ := strings.Cut(rest, " ")
	switch {
	case strings.Contains(message, "\n"):
	case has("frozen list"), has("frozen hash table"):
		kind := "dict or set"
		if has("frozen list") {
			kind = "list"
		}
		return "this " + kind + " is frozen: it is a global or part of a record, and a run cannot change it\n" +
			"change a copy, made with list(x) or dict(x); " + FrozenAdvice
	case has("global variable") && has("referenced before assignment"):
		return strings.Fields(message)[2] + " is used before it is defined\nmove its definition above the code that runs at this point"
	case has("local variable") && has("referenced before assignment"):
		return strings.Fields(message)[2] + " is used before it is given a value\nassigning to a name anywhere in a function makes it local to all of that function"
	case has("string value is not iterable"), has("got string, want iterable"):
		return message + "\nfor its characters write text.codepoints(), and for its words text.split()"
	case has("unhandled index operation builtin_function_or_method["), has("unknown binary op: builtin_function_or_method | "), has("unknown binary op: type | "):
		return "this is not how a type is written\n" + ForName("Optional")
	case has("unknown binary op: string + "), has("unknown binary op: ") && strings.HasSuffix(message, " + string"):
		return strings.Replace(message, "unknown binary op:", "cannot compute", 1) + "\nturn the value into text first, with str(value)"
	case has("unknown binary op: "):
		return strings.Replace(message, "unknown binary op:", "cannot compute", 1)
	case has("unknown conversion %"), has("format spec features not supported"):
		return message + "\n" + formatAdvice
	case has("unrecognized time.duration attribute"):
		return message + "\nit has .hours, .minutes and .seconds, each the whole of it; for days, write duration // time.day"
	case has("unexpected keyword argument"):
		return message + "\nthe methods of strings, lists and dicts take their arguments by position"
	case strings.HasPrefix(message, "dict: got ") && strings.HasSuffix(message, ", want iterable"):
		return message + "\n" + RecordAdvice
	case has("unhandled index operation NoneType"):
		return "None cannot be indexed"
	case has("unhandled index operation") && strings.HasSuffix(message, "[string]"):
		return strings.TrimSuffix(strings.TrimPrefix(message, "unhandled index operation "), "[string]") + " is not a dict\nread a record's field with a dot: value.field"
	case has("invalid call of non-function ("):
		return "a value of type " + strings.TrimSuffix(message[strings.IndexByte(message, '(')+1:], ")") + " cannot be called"
	case has("got secret, want string"), has("want string, got secret"), has("want str, got a secret"):
		return message + "\na secret can only be joined with + and sent, as in a header"
	case noAttribute && has("field or method"):
		if advice := forAttribute(owner, attribute); advice != "" {
			return owner + " has no ." + attribute + "\n" + advice
		} else if owner == "NoneType" {
			return message + "\nthe value is None, which is also what a function gives if it has no return"
		} else if owner == "dict" {
			return message + "\nread a key with brackets: value[\"" + attribute + "\"]"
		}
	}
	return message
}

func forAttribute(owner, attribute string) string {
	switch owner + "." + attribute {
	case "time.time.strftime", "time.time.isoformat", "time.time.date", "time.time.weekday":
		return TimeAdvice + `; "%A" is the weekday, and format(t) is ISO 8601`
	case "time.time.timestamp":
		return "write t.unix"
	case "list.sort":
		return "write sorted(items, key = ...)"
	case "list.reverse":
		return "write reversed(items)"
	case "list.copy", "dict.copy":
		return "write " + owner + "(value)"
	case "list.count":
		return "write len([x for x in items if x == value])"
	case "list.length", "string.length":
		return "write len(value)"
	case "list.join":
		return `write ", ".join(items)`
	case "string.encode":
		return "write bytes(text)"
	case "bytes.decode":
		return "write str(data)"
	case "string.zfill", "string.ljust", "string.rjust", "string.center":
		return `write format(value, ">8") or format(number, "08d")`
	}
	return ""
}
