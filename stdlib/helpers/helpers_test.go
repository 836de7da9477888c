package helpers_test

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/agrun/agrun/dsl"
	"github.com/agrun/agrun/stdlib/helpers"
)

// eval gives the printed form of an expression, or the first line of its error after "!".
func eval(expr string) (out string) {
	script := `Line = record("Line", sku = str, cents = int)` + "\nprint(repr(" + expr + "))"
	_, err := dsl.Load(fstest.MapFS{"app.star": {Data: []byte(script)}}, "app.star", dsl.Options{
		Modules: []dsl.Module{helpers.Module()},
		Print:   func(text string) { out = text },
	})
	if problems, ok := errors.AsType[dsl.Diagnostics](err); ok {
		return "!" + problems[0].Message
	}
	return out
}

// The results for re, format and round are those of Python 3.
const cases = `
json.encode({"z": (1, 2.0), "a": Line(sku = "<é>", cents = 1), 3: b"hi"})  =>  "{\"z\":[1,2.0],\"a\":{\"sku\":\"<é>\",\"cents\":1},\"3\":\"aGk=\"}"
json.encode({"a": [1]}, indent = 2)  =>  "{\n  \"a\": [\n    1\n  ]\n}"
json.encode([Line(sku = "a", cents = 1)], type = list_of(one_of(Line, str)))  =>  "[{\"_type\":\"Line\",\"sku\":\"a\",\"cents\":1}]"
json.encode({"a": [math.inf]})  =>  !json.encode: ["a"][0]: JSON cannot hold the number +inf
json.decode('{"z": 1, "a": 100000000000000000000}')  =>  {"z": 1, "a": 100000000000000000000}
json.decode('{"sku": "a", "cents": 1}', type = Line)  =>  Line(sku = "a", cents = 1)
json.decode("nope", default = None)  =>  None
json.decode("{'a': 1}")  =>  !json.decode: not valid JSON at line 1, column 2: invalid character '\'' at start of value; strings take double quotes
yaml.decode("\ufeffz: 010\r\na: [no, true, ~, 1.5, 0x1F, 2027-01-04, '7', 100000000000000000000]")  =>  {"z": 10, "a": ["no", True, None, 1.5, 31, "2027-01-04", "7", 100000000000000000000]}
yaml.decode("a: &a {x: 1, y: 2}\nb: {x: 3, <<: *a}\n---\n")["b"]  =>  {"x": 3, "y": 2}
yaml.decode("!!int " + "9" * 5000000)  =>  !yaml.decode: line 1: cannot read this value as !!int
yaml.decode("# nothing")  =>  None
yaml.decode("a: 1\na: 2")  =>  !yaml.decode: line 2: the key "a" is given twice
yaml.decode("a: 1\n---\nb: 2")  =>  !yaml.decode: a second document begins at line 2
yaml.decode("a: &a [*a]")  =>  !line 1: the document contains itself, or is nested more than 128 deep
yaml.decode("[&a0 [1, 1], " + "".join(["&a%d [*a%d, *a%d], " % (i + 1, i, i) for i in range(60)]) + "]")  =>  !line 1: the document's aliases expand to more than a million values
yaml.decode("sku: a\ncents: many", type = Line)  =>  !yaml.decode: cents: want int, got "many"
yaml.encode({"z": ["no", "12:30", 1.0, None], "a": "one\ntwo"})  =>  "z:\n  - \"no\"\n  - \"12:30\"\n  - 1.0\n  - null\na: |-\n  one\n  two\n"
[s for s in [a + b + c for a in ["", " ", "\n", "\t", "1", "-", "é", "true", "0x1", "#", "\u2028"] for b in ["", "\n", ": ", "e3", "\r"] for c in ["", "a", " ", "\n"]] if yaml.decode(yaml.encode({s: [s]})) != {s: [s]}]  =>  []
time.parse_time("2027-01-04 09:30") + 2 * time.day  =>  2027-01-06 09:30:00 +0000 UTC
time.parse_time("2027-07-04T09:30:00.5+02:00").unix  =>  1814686200
time.parse_time("4/1/2027", format = "%d/%m/%Y", location = "Europe/Paris")  =>  2027-01-04 00:00:00 +0100 CET
time.parse_time("04/01/2027")  =>  !time.parse_time: want a time like "2027-01-04" or "2027-01-04T09:30:00Z", got "04/01/2027"
time.time(2027, 2, 30)  =>  !time.time: there is no 2027-02-30 00:00:00
time.from_timestamp(1798761600000)  =>  !time.from_timestamp: seconds: 1.7987616e+12 is out of range
format(time.from_timestamp(1798761600.25), "1 %a %d %b %Y %T.%f %%")  =>  "1 Fri 01 Jan 2027 00:00:00.250000 %"
time.parse_duration("1d12h").hours  =>  36.0
time.now()  =>  !time.now cannot be used while the app loads
[math.ceil(2.1), math.floor(-2.1), math.pow(2, 10), math.log(8, 2), math.floor(1 << 70)]  =>  [3, -3, 1024.0, 3.0, 1180591620717411303424]
math.sqrt(-1)  =>  !math.sqrt has no finite result for -1
[sum([]), sum(range(5)), sum((1, 0.5)), sum([True, True]), sum([[1], [2]], [0]), sum([time.hour], time.minute)]  =>  [0, 10, 1.5, 2, [0, 1, 2], 1h1m0s]
sum([1, "2"])  =>  !sum: items[1]: cannot add string to int
[round(2.5), round(3.5), round(2.675, 2), round(-0.125, 2), round(1250, -2), round(7, 1)]  =>  [2, 4, 2.67, -0.12, 1200, 7]
[format(1234567.891, ",.2f"), format(-5, "05d"), format(255, "#x"), format(0.256, ".1%"), format(1234, "08,d"), format(1e-5, "g"), format(2.0), format("é", "*^4")]  =>  ["1,234,567.89", "-0005", "0xff", "25.6%", "0,001,234", "1e-05", "2.0", "*é**"]
format(1.5, "d")  =>  !format: "d" does not apply to a value of type float
format(1.5, "{:.2f}")  =>  !format: "{:.2f}" is not a format
[re.match("b", "ab"), re.fullmatch("a|ab", "ab").group(), re.search(r"(?P<n>\d+)(x)?", "a12").groups(), re.search(r"(?P<n>\d+)", "a12").group("n")]  =>  [None, "ab", ("12", None), "12"]
[re.findall(r"\d", "a1b2"), re.findall(r"(\w)=\d", "a=1 b=2"), re.findall(r"(\w)=(\d)?", "a=1 b=")]  =>  [["1", "2"], ["a", "b"], [("a", "1"), ("b", "")]]
[re.sub(r"(?P<n>\d)", r"$\1\g<n>0\\", "a1b2", count = 1), re.sub(r"\d", lambda m: str(m.start()), "a1b2")]  =>  ["a$110\\b2", "a1b3"]
[re.findall(r"\w+", "café naïve_1, 退款"), re.split(r"\W+", "é, ü"), re.findall(r"[^\W\d]+", "é1ü"), re.findall(r"[]\w.-]+", "a]é.b c"), re.findall(r"\\w", r"é\w")]  =>  [["café", "naïve_1", "退款"], ["é", "ü"], ["é", "ü"], ["a]é.b", "c"], ["\\w"]]
re.sub("a", r"\1", "a")  =>  !re.sub: replacement: the pattern has no group 1
[re.split(r"(,) ?", "a, b,c", maxsplit = 1), re.split(",", ",a,"), re.escape("1+1")]  =>  [["a", ",", "b,c"], ["", "a", ""], "1\\+1"]
re.search("(?=a)", "a")  =>  !re.search: pattern: invalid or unsupported Perl syntax: ` + "`(?=`" + `
hash.sha256("abc")  =>  "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
hash.hmac("Jefe", "what do ya want for nothing?", algorithm = "sha1")  =>  "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"
[hash.equal("a", b"a"), hash.equal("a", "b"), hash.equal("", None)]  =>  [True, False, False]
hash.hmac(secret("KEY"), "a")  =>  !hash.hmac cannot use a secret while the app loads
[base64.encode("é?>"), base64.encode(b"\xfb\xff", url = True), base64.decode("w6k/\r\nPg==\n"), base64.decode("-_8", binary = True)]  =>  ["w6k/Pg==", "-_8", "é?>", b"\xfb\xff"]
base64.decode("-_8")  =>  !base64.decode: the data is not UTF-8 text
[url.quote("a b/é&+"), url.unquote("a%20b+"), url.encode({"q": "a b", "n": [1, True], "x": None})]  =>  ["a%20b%2F%C3%A9%26%2B", "a b+", "q=a%20b&n=1&n=true"]
url.parse("HTTPS://me@Shop.example:8443/a%20b?z=1+2&a=&z=3#top")  =>  URL(scheme = "https", host = "shop.example", port = 8443, path = "/a b", query = {"z": "1 2", "a": ""}, fragment = "top")
url.join("https://shop.example/docs/a", "../prices?x=1")  =>  "https://shop.example/prices?x=1"
template('{"a": {{{ text }}}} {{line.sku}} {{line}} {{"x": 1}}', text = "{{line}}", line = Line(sku = "a", cents = 1))  =>  "{\"a\": {{{line}}}} a {\"sku\":\"a\",\"cents\":1} {{\"x\": 1}}"
template("{{nmae}}", name = "a")  =>  !template: there is no value for {{nmae}}
template("Hello {name}", name = "a")  =>  !template: {name} is not a placeholder
template("{{a.b}}", a = {"c": 1})  =>  !template: {{a.b}}: dict has no field b
[truncate("héllo", 2), truncate("héllo", 5, ending = "…"), truncate("héllo", 3, ending = "…"), truncate("héllo", 1, ending = "...")]  =>  ["hé", "héllo", "hé…", "."]
`

func TestPureHelpers(t *testing.T) {
	for line := range strings.SplitSeq(strings.TrimSpace(cases), "\n") {
		expr, want, _ := strings.Cut(line, "  =>  ")
		if got := eval(expr); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", expr, got, want)
		}
	}
}
