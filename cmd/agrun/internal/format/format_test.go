package format

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func source(text string) (string, error) {
	_, now, err := Source("a.star", strings.NewReader(text))
	return string(now), err
}

// Any mix of statements formats, to the same program, and formatting again changes nothing.
func TestFormattingSettles(t *testing.T) {
	statements := []string{
		"x=1", "def t():\n\t# tabs\n\twhile a:\n\t\tif b:\n\t\t\tpass\n\t\telif c:\n\t\t\tpass\n\t\telse:\n\t\t\treturn b'\t'", "x = -1 - -2 # minus", "y = b'\\x00'+b\"\"\"a\nb\"\"\" if x else rb'\\d'", "s = 'é\\u00e9\\'\"'", "s = r'\\d' if 0 else '''a\n  b'''",
		"while x<3:x+=1", "while (x and\n  y): # why\n  continue", "for a,b in [(1,2),]:\n\tpass", "t = 1,2", "t = (1,)", "z = x[1:][::2][:-1]",
		"def f(a,*,b=1,**k):\n  '''Doc.\n\n  More.'''\n  return", "def g(*a):\n  # only\n  pass", "f(*a,**k)", "n = 0x1F|0o17^0b11<<2//3%1e3",
		"d = {k:v for k,v in e if k not in(1,2)}", "l = [\n 1, # one\n # between\n 2]", "if a:\n  pass\nelif b:\n  pass\n# or\nelse:\n  if c:\n    pass",
		"h = lambda a,b=2:not a", "x = 1; y = 2", "x = 1 + \\\n  2", "kept_ = 'while'", "load('b','z',a='y')", "x //= 2", "q = ~x", "# alone", "",
	}
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 500 {
		parts := []string{statements[i%len(statements)]}
		for range min(i/len(statements), 5) {
			parts = append(parts, statements[random.IntN(len(statements))])
		}
		text := strings.Join(parts, "\n")
		once, err := source(text)
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		if twice, err := source(once); err != nil || twice != once {
			t.Fatalf("%v\n%s\nbecame\n%s", err, once, twice)
		}
	}
}

func TestLineEndsAreKept(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffx=1\r\ny=2\r\n":    "\ufeffx = 1\r\ny = 2\r\n",
		"x=1\rwhile x:\r\tpass":   "x = 1\rwhile x:\r    pass\r",
		"\xff\xfex\x00=\x001\x00": "\xff\xfex\x00 \x00=\x00 \x001\x00\n\x00",
		"x=1\ny=2\rz=b'a'":        "x = 1\ny = 2\nz = b'a'\n",
	} {
		if got, err := source(text); err != nil || got != want {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestALongChainIsRefused(t *testing.T) {
	if _, err := source("x = 1" + strings.Repeat("+1", 20_000)); err == nil || !strings.Contains(err.Error(), "more than 10000 parts") {
		t.Errorf("got %v", err)
	}
}

// A script is refused, or is formatted to one that is not. Source itself holds the two to one meaning.
func FuzzSource(f *testing.F) {
	for _, seed := range []string{"def t():\n\t# tabs\n\twhile a: # why\n\t\treturn b'\\t'", "x=[1, # one\r\n 2]\r\n", "load('b','z',a='y');h=lambda a,*b:{k:v for k in a if-1}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once, err := source(text); err == nil {
			if _, err := source(once); err != nil {
				t.Fatalf("%q: %v", once, err)
			}
		}
	})
}
