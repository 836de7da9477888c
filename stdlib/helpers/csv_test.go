package helpers_test

import (
	"strings"
	"testing"
)

const csvCases = `
csv.decode('a,b\n1,"x, ""y""\nz"\n')  =>  [{"a": "1", "b": "x, \"y\"\nz"}]
[csv.decode(""), csv.decode("a,b"), csv.decode("a\n1")]  =>  [[], [], [{"a": "1"}]]
[t for t in ["\ufeffa,b\r\n\r\n1,2\r\n,\r\n", "a,b\r1,2", "\n \na , b\n1, 2,,", "a,b,\n1,2", "a;b\n1;2", '"a"\t"b"\n1\t2', "a|b\n1|2", "sep=:\na:b\n1:2", b"\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00"] if csv.decode(t) != [{"a": "1", "b": "2"}]]  =>  []
csv.decode("name;price, EUR\ntea;1\n")  =>  [{"name": "tea", "price, EUR": "1"}]
csv.decode("name;price, EUR\ntea;1,5\n")  =>  !csv.decode: both "," and ";" could be between the cells
csv.decode("name;price, EUR\ntea;1,5\n", delimiter = ";")  =>  [{"name": "tea", "price, EUR": "1,5"}]
csv.decode("a\tb\tc\n1\t\t3", header = False)  =>  [["a", "b", "c"], ["1", "", "3"]]
csv.decode("Orders\na;b\n1;2")  =>  !csv.decode: the first row has one cell, and the next has ";"
csv.decode("Orders,\na,b\n1,2")  =>  !csv.decode: line 2: column 2 holds "b", and has no name in the header
csv.decode("Orders\n\na;b\n1;2\n3", skip = 1)  =>  !csv.decode: line 5 has 1 cell, and line 3 has 2
csv.decode('a,b\n"1\n1",2\n1,2,3')  =>  !csv.decode: line 4 has 3 cells, and line 1 has 2
csv.decode('a,b\n1,"2\n3,4\n')  =>  !csv.decode: line 2 has a quoted cell that is never closed, or goes on after it is
csv.decode('a,b\n1,5" nails')  =>  !csv.decode: line 2 has a quote inside a cell that does not begin with one
csv.decode("a,a\n1,2")  =>  !csv.decode: line 1: two columns are named "a"
csv.decode(b"a\ncaf\xe9")  =>  !csv.decode: line 2 is not valid UTF-8, so it is in another encoding, such as Windows-1252; save it as UTF-8
csv.decode("a", delimiter = "tab")  =>  !csv.decode: delimiter: want one character, such as ";" or "\t", got "tab"
csv.decode("Note,CENTS,S-K-U\nx,007 ,007", type = list_of(Line))  =>  [Line(sku = "007", cents = 7)]
csv.decode("a,7.0", type = Line, header = False)  =>  [Line(sku = "a", cents = 7)]
csv.decode("sku,cents\na,1\nb,1.000", type = Line)  =>  !csv.decode: line 3: cents: want int, got "1.000"
csv.decode("sku,price\na,1", type = Line)  =>  !csv.decode: line 1: there is no column for cents among ["sku" "price"]
csv.decode('a,b,c,d,e\nYES,,-1e3,[1],5', type = record("R", a = bool, b = optional(int), c = float, d = list_of(int), e = one_of(int, str), f = field(int, default = 2)))  =>  [R(a = True, b = None, c = -1000.0, d = [1], e = 5, f = 2)]
csv.decode("a;b\n1,5;", type = record("R", a = float), decimal = ",")  =>  [R(a = 1.5)]
csv.decode("a;b\n1,5;", type = record("R", a = float))  =>  !csv.decode: line 2: a: want float, got "1,5"
csv.decode("a;b\n1.500;", type = record("R", a = float))  =>  !csv.decode: line 2: a: the point in 1.500 may mark thousands, as it does where semicolons are used
csv.decode("a\nNaN", type = record("R", a = float))  =>  !csv.decode: line 2: a: want float, got "NaN"
csv.decode("a\n" + "1\n" * 200000)  =>  !there are too many short rows to make a dict of each; give a record as the type
len(csv.decode("a\n" + "1\n" * 200000, type = record("R", a = int)))  =>  200000
csv.decode("a\n" + "1," * 20000)  =>  !the row after line 1 has more than 4 MiB or 16384 cells; look there for a quote that is never closed
csv.decode("1," * 16384)  =>  !the first row has more than 4 MiB or 16384 cells; look there for a quote that is never closed
len(csv.decode(csv.encode([[1] * 16384]), header = False)[0])  =>  16384
csv.encode([[1] * 16385])  =>  !csv.encode: a table of 1 by 16385 is past the limit of 16384 columns or 50000000 cells
csv.encode([[1] * 1000] * 50001)  =>  !csv.encode: a table of 50001 by 1000 is past the limit of 16384 columns or 50000000 cells
csv.encode([{str(i): 1} for i in range(7072)])  =>  !csv.encode: a table of 7072 by 7072 is past the limit of 16384 columns or 50000000 cells
csv.encode([Line(sku = 'a,"b"', cents = -5), {"sku": None, "tags": [1, "x"], "ok": True}])  =>  "sku,cents,tags,ok\n\"a,\"\"b\"\"\",-5,,\n,,\"[1,\"\"x\"\"]\",true\n"
[csv.encode([{"a": 1, "b": 2}], columns = ["b"]), csv.encode([(1, 2.5)], columns = ["a", "b"], delimiter = ";"), csv.encode([], columns = ["a"]), csv.encode([])]  =>  ["b\n2\n", "a;b\n1;2.5\n", "a\n", ""]
csv.encode([["=1+1", "+49 30", "-2+3", "@SUM(A1)", "\t=1", "-1.5e3", "+7", "-", "a=b"]])  =>  "'=1+1,'+49 30,'-2+3,'@SUM(A1),'\t=1,-1.5e3,+7,'-,a=b\n"
[csv.encode([{"=a": "=b"}]), csv.encode([{"=a": "=b"}], escape = False), csv.decode("a\n'=b", escape = False)]  =>  ["'=a\n'=b\n", "=a\n=b\n", [{"a": "'=b"}]]
csv.encode([["\ufeff=1+1"]])  =>  "'\ufeff=1+1\n"
csv.encode([{"a": 1}], columns = ["A"])  =>  !csv.encode: columns: no row has "A"
csv.encode([{"a": 1}, [1]])  =>  !csv.encode: rows: [1] is [1]
csv.encode([[1, 2]], columns = ["a"])  =>  !csv.encode: rows[0] has 2 cells, for 1 column
[s for s in [a + b + c for a in ["", " ", "'", "\n", "\t", "é"] for b in ["", "=", "-", "'", '"', ",", ";", "|"] for c in ["", "1", "a", " ", "\n"]] for d in ",;\t".elems() if csv.decode(csv.encode([{"k": s, "n": 1}], delimiter = d)) != [{"k": s, "n": "1"}]]  =>  []
`

func TestCSV(t *testing.T) {
	for line := range strings.SplitSeq(strings.TrimSpace(csvCases), "\n") {
		expr, want, _ := strings.Cut(line, "  =>  ")
		if got, _, _ := strings.Cut(eval(expr), "\n"); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", expr, got, want)
		}
	}
}
