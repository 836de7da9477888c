package words

import "testing"

func TestCountsAndCuts(t *testing.T) {
	for i, c := range [][2]string{
		{Count(0, "file"), "0 files"},
		{Count(1, "file"), "1 file"},
		{Clip("añb", 4), "añb"},
		{Clip("añb", 2), "a…"},
		{Head("añb", 0), ""},
		{Head("añb", 2), "añ"},
		{Head("añb", 3), "añb"},
		{Fit("añb", 3), "añb"},
		{Fit("añbc", 3), "añ…"},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %q, want %q", i, c[0], c[1])
		}
	}
}
