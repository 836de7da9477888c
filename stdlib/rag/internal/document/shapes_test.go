package document

import (
	"strings"
	"testing"
)

func TestCSVHeaders(t *testing.T) {
	for text, want := range map[string]string{
		"Item,Price,,\nname,net,tax,note\nTea,1.50,0.30,green\n": "Item > name: Tea\nPrice > net: 1.50\nPrice > tax: 0.30\nPrice > note: green",
		"item,Sales,Sales\n,2025,first half\nTea,1,2\n":          "item: Tea\nSales > 2025: 1\nSales > first half: 2",
		"Who,,Where,\nfirst,last,city,land\nAda,King,Bath,UK\n":  "Who > first: Ada\nWho > last: King\nWhere > city: Bath\nWhere > land: UK",
		"item,weight,price\n,(kg),$\nTea,1,2\n":                  "item: Tea\nweight (kg): 1\nprice ($): 2",
		"item,note,\nTea,green,new\nCake,sweet,\n":               "item: Tea\nnote: green\nnew",
		",item,price\n0,Tea,1\n1,Cake,2\n":                       "0\nitem: Tea\nprice: 1",
		"item,price\nTea,n/a\nCake,2\n":                          "item: Tea\nprice: n/a",
		"item,price\nTea, green,2\nCake,3\nBun,4\nPie,5\n":       "item | price\nTea | green | 2",
		"item,price,,\nTea,n/a,,\nCake,2,,\n":                    "item: Tea\nprice: n/a",
	} {
		if got, err := read(CSV, 500, strings.NewReader(text)); err != nil || len(got) == 0 || got[0] != (Chunk{"row=2", "", want}) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

func TestNothingThatAReaderSeesIsLost(t *testing.T) {
	check(t, JSONLines, 500, `{"_id": "a", "title": "T", "text": "x", "tags": ["b"], "metadata": {"url": "u"}}`, Chunk{"a", "T", "x\n\ntags: b"})
	check(t, Markdown, 500, "---\n\nIt is hot.\nWarning: wait\n\n---\n", Chunk{"", "", "It is hot.\nWarning: wait"})
	check(t, HTML, 500, `<main hidden>old</main><main><p hidden="until-found">folded</main>`, Chunk{"", "", "folded"})
}

func TestSmallFilesStaySmall(t *testing.T) {
	for _, c := range []struct {
		format Format
		text   string
	}{
		{HTML, "<table>" + strings.Repeat("<tr>"+strings.Repeat("<td colspan=99 rowspan=99>z", 40), 50)},
		{HTML, "<table><tr>" + strings.Repeat("<td>z", 2000) + strings.Repeat("<tr><td>z", 2000)},
		{HTML, strings.Repeat("<blockquote>", 400) + strings.Repeat("z<br>", 500)},
		{JSONLines, `{"` + strings.Repeat("k", 500) + `":[` + strings.Repeat(`"z",`, 5000) + `1]}`},
		{JSONLines, `{"_id":"` + strings.Repeat("i", 50_000) + `","text":"` + strings.Repeat("z ", 25_000) + `"}`},
	} {
		chunks, err := read(c.format, 500, strings.NewReader(c.text))
		size, kept := 0, 0
		for _, chunk := range chunks {
			size, kept = size+len(chunk.Anchor)+len(chunk.Text()), kept+strings.Count(chunk.Body, "z")
		}
		if err != nil || size > 10*len(c.text) || kept < strings.Count(c.text, "z") {
			t.Errorf("%.40q: %d bytes became %d, with %d words: %v", c.text, len(c.text), size, kept, err)
		}
	}
}

func TestPastTheLimits(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{CSV, "a,b\n1,2\n" + strings.Repeat("1,", maxRow), "the row below line 2 is longer than 4 MiB"},
		{Markdown, strings.Repeat(strings.Repeat(">", 20)+"\n\n", 50_001), "more than a million"},
	} {
		if _, err := read(c.format, 500, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.text, err, c.want)
		}
	}
}
