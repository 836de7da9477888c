package document

import (
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"
)

func read(format Format, size int, src io.Reader) ([]Chunk, error) {
	var chunks []Chunk
	err := NewReader(size, "").Read(context.Background(), format, src, func(c Chunk) { chunks = append(chunks, c) })
	return chunks, err
}

func check(t *testing.T, format Format, size int, text string, want ...Chunk) {
	t.Helper()
	got, err := read(format, size, strings.NewReader(text))
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%q\n got %q, %v\nwant %q", text, got, err, want)
	}
}

func TestMarkdownSections(t *testing.T) {
	check(t, Markdown, 500, "Before.\n\n# Shop\n\n## The `refund` *rules* & [more](x.md)\nOne.\n```sh\n# not a heading\n\nls\n```\n<!-- hidden -->\n\nUsage\n---\nTwo.\n### Usage\nThree.\n## Empty\n## Own {#mine}\n\n    # code\n",
		Chunk{"", "", "Before."},
		Chunk{"the-refund-rules--more", "Shop > The refund rules & more", "One.\n\n```sh\n# not a heading\n\nls\n```"},
		Chunk{"usage", "Shop > Usage", "Two."},
		Chunk{"usage-1", "Shop > Usage", "Three."},
		Chunk{"empty", "Shop > Empty", ""},
		Chunk{"mine", "Shop > Own", "    # code"},
	)
}

func TestFrontMatter(t *testing.T) {
	for _, matter := range []string{"---\ntitle: 'Guide'\n# comment\nweight: 3\n---\n", "\n+++\ntitle = \"Guide\"\n+++\n"} {
		check(t, Markdown, 500, matter+"## A\nText.", Chunk{"a", "Guide > A", "Text."})
		check(t, Markdown, 500, matter+"# Own\nText.", Chunk{"own", "Own", "Text."})
	}
	check(t, Markdown, 500, "---\ntitle: Refunds: a guide\n---\nText.", Chunk{"", "Refunds: a guide", "Text."})
	check(t, Markdown, 500, "---\n\nOnly prose.\n\n---\nMore.", Chunk{"", "", "Only prose.\n\nMore."})
}

func TestBlocksStayWholeOrKeepTheirFrame(t *testing.T) {
	const head = "| a | b |\n|---|---|\n"
	table := head + strings.Repeat("| one | two |\n", 2)
	check(t, Markdown, 60, "Some words that come first.\n\n"+table,
		Chunk{"", "", "Some words that come first."}, Chunk{"", "", strings.TrimSpace(table)})
	check(t, Markdown, 60, head+strings.Repeat("| one | two |\n", 4),
		Chunk{"", "", strings.TrimSpace(table)}, Chunk{"", "", strings.TrimSpace(table)})
	line := "print(1234567890123456)\n"
	check(t, Markdown, 60, "```py\n"+strings.Repeat(line, 4)+"```\n",
		Chunk{"", "", "```py\n" + line + line + "```"}, Chunk{"", "", "```py\n" + line + line + "```"})
}

func TestCodeIsCitedByLine(t *testing.T) {
	first, second := "func a() {\n\tone()\n\n\ttwo()\n}", "func b() {\n\tthree()\n\tfour()\n\tfive()\n\tsix()\n}"
	check(t, Code, 50, "\n"+first+"\n\n"+second+"\n", Chunk{"L2-L6", "", first}, Chunk{"L8-L13", "", second})
	check(t, Code, 500, first, Chunk{"", "", first})
}

func TestHTML(t *testing.T) {
	check(t, HTML, 500, `<title>Shop</title><style>p{}</style><nav>Home</nav><script>x()</script>
		<h2>Fees &amp; <a href="/x">limits</a><a href="#f">¶</a></h2><p>amount &gt; _limit_ <img alt="chart" src="c.png"><p># one<p hidden>no</p>
		<table><tr><td>a</td><td>b</td><tr><td>1</td><td>2</td></table><pre>a &lt; b\*</pre>`,
		Chunk{"fees--limits", "Shop > Fees & limits", "amount > _limit_ chart\n\n# one\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```\na < b\\*\n```"})
}

func TestCSVLayouts(t *testing.T) {
	want := []Chunk{{"row=2", "", "item: Tea, green\nprice: 1,50"}, {"row=3", "", "item: 5\" nail\nprice: 0,10"}}
	for _, text := range []string{
		"item,price\n\"Tea, green\",\"1,50\"\n\"5\"\" nail\",\"0,10\"\n",
		"item, price\n\"Tea, green\", \"1,50\"\n5\" nail, \"0,10\"",
		"item;price\nTea, green;1,50\n5\" nail;0,10\n",
		"sep=;\n\nitem;price;\n;;\nTea, green;1,50;\n\n5\" nail;0,10;\n",
		"item\tprice\nTea, green\t1,50\n5\" nail\t0,10\n",
	} {
		check(t, CSV, 500, text, want...)
	}
	check(t, CSV, 500, "Price list\n\nitem|price\nTea, green|1,50\n5\" nail|0,10\n", append([]Chunk{{"", "", "Price list"}}, want...)...)
	check(t, CSV, 500, "note\nyes, please\nno\n", Chunk{"row=2", "", "note: yes, please"}, Chunk{"row=3", "", "note: no"})
}

func TestJSONLines(t *testing.T) {
	got, err := read(JSONLines, 500, strings.NewReader(`{"_id": 7, "title": "T", "text": "caf\u00e9"}

{"q": "Why?", "a": {"parts": ["x", 2]}, "none": null}
{"cut`))
	want := []Chunk{{"7", "T", "café"}, {"L3", "", "q: Why?\na.parts: x\na.parts: 2"}}
	if _, partly := errors.AsType[*Skipped](err); !partly || !slices.Equal(got, want) || !strings.HasPrefix(err.Error(), "line 4 is not valid JSON") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	must := func(s string, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	for format, clean := range map[Format]string{
		Markdown:  "---\ntitle: Menu\n---\n## Café\nCrème brûlée.\n\n```\n# x\n```\n",
		Text:      "Menu\n\nCafé and crème.\n",
		Code:      "x = 1\n# café\n",
		HTML:      "<h1>Menu</h1>\n<pre>Café\ncrème</pre>\n",
		CSV:       "dish,note\nCafé,\"two\nlines\"\n",
		JSONLines: "{\"_id\": \"1\", \"text\": \"Menu\"}\n{\"_id\": \"2\", \"text\": \"Café\"}\n",
	} {
		want, err := read(format, 500, strings.NewReader(clean))
		if err != nil || len(want) == 0 {
			t.Fatalf("%q: %q, %v", clean, want, err)
		}
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		for _, saved := range []string{
			crlf, strings.ReplaceAll(clean, "\n", "\r"), "\ufeff" + clean, norm.NFD.String(clean), strings.TrimSpace(clean), clean + "\n\n",
			must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
			must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
		} {
			check(t, format, 500, saved, want...)
			if got, err := read(format, 500, iotest.OneByteReader(strings.NewReader(saved))); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q a byte at a time: %q, %v", saved, got, err)
			}
		}
		legacy := must(charmap.Windows1252.NewEncoder().String(clean))
		for saved, cause := range map[string]string{
			legacy: "is not valid UTF-8", "\ufeff" + legacy: "is not valid UTF-8",
			must(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(clean)): "line 1 has a NUL byte",
		} {
			if _, err := read(format, 500, strings.NewReader(saved)); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got %v, want %q", saved, err, cause)
			}
		}
	}
}

func TestWhatCannotBeSeenIsDropped(t *testing.T) {
	check(t, Markdown, 500, "#\u00a0Log \n\n\x1b[1;32mrefund\x1b[0m\u00a0sent \t\nok", Chunk{"log", "Log", "refund sent\nok"})
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{Text, "one\ntwo\ncaf\xe9\n", "line 3 is not valid UTF-8"},
		{Markdown, strings.Repeat("> ", 50_000) + "x", "more than 128 deep"},
		{HTML, strings.Repeat("<div>", 50_000), "not valid HTML"},
		{JSONLines, strings.Repeat("[", 50_000), "more than 128 deep"},
		{JSONLines, "{\n\"a\": 1\n}\n", "one whole JSON value on each line"},
		{CSV, "a,b\n1,2\n3,\"four\n5,6\n7,8\n", "line 3 opens a quote"},
		{Text, "\x1b$BJV6b\x1b(B", "ISO-2022"},
		{Office, "PK", "save it as PDF"},
	} {
		if _, err := read(c.format, 500, strings.NewReader(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestChunksFitAndLoseNoWord(t *testing.T) {
	parts := []string{"\n", "\n\n", "\n# ", "\n### ", "\n```\n", "\n- ", "\n> ", "\n|a|b|\n|-|-|\n", " | ", "\n    ", ". ", " é ", "\n===\n", "\n<div>\n", "\n\t"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		var text strings.Builder
		words := random.IntN(80)
		for i := range words {
			fmt.Fprintf(&text, "w%dx ", i)
			if random.IntN(3) == 0 {
				text.WriteString(parts[random.IntN(len(parts))])
			}
		}
		for _, format := range []Format{Markdown, Text, Code} {
			size := 50 + random.IntN(100)
			chunks, err := read(format, size, strings.NewReader(text.String()))
			all := ""
			for _, c := range chunks {
				if all += c.Text() + "\n"; length(c.Body) > size {
					t.Fatalf("%q gave a chunk of over %d: %q", text.String(), size, c.Body)
				}
			}
			for i := range words {
				if word := fmt.Sprintf("w%dx", i); err != nil || !strings.Contains(all, word) {
					t.Fatalf("%q lost %s: %q, %v", text.String(), word, all, err)
				}
			}
		}
	}
}

// pdf returns a document with one line of text on each page.
func pdf(pages ...string) string {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"}
	kids := ""
	for _, page := range pages {
		var content strings.Builder
		packer := zlib.NewWriter(&content)
		_, _ = packer.Write([]byte("BT /F 12 Tf 20 100 Td (" + page + ") Tj ET")) // a Builder takes all
		_ = packer.Close()
		kids += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d/Filter/FlateDecode>>\nstream\n%s\nendstream", content.Len(), content.String()))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Kids[%s]/Count %d>>", kids, len(pages))
	out, table := "%PDF-1.4\n", fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		table += fmt.Sprintf("%010d 00000 n \n", len(out))
		out += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return out + table + fmt.Sprintf("trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", len(objects)+1, len(out))
}

func TestPDF(t *testing.T) {
	r := NewReader(500, "")
	defer r.Close()
	var got []Chunk
	read := func(text string) error {
		return r.Read(t.Context(), PDF, strings.NewReader(text), func(c Chunk) { got = append(got, c) })
	}
	for text, want := range map[string]string{"not one": "is not a PDF", pdf(""): "OCR"} {
		if err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	// A file that runs out of memory or time spoils nothing for the next.
	bomb := pdf("Terms) Tj" + strings.Repeat(" ", 128<<20) + "(")
	if _, err := r.pdf.pages(t.Context(), []byte(bomb), time.Hour); err == nil || !strings.Contains(err.Error(), "MiB, the most for a PDF of its size") {
		t.Errorf("a file of %d bytes that expands gave %v", len(bomb), err)
	}
	slow := pdf(slices.Repeat([]string{") Tj" + strings.Repeat(" q Q", 1<<20) + "("}, 8)...)
	if _, err := r.pdf.pages(t.Context(), []byte(slow), time.Millisecond); err == nil || !strings.Contains(err.Error(), "more than 1ms") {
		t.Errorf("a slow file gave %v", err)
	}
	want := []Chunk{{"page=1", "", "Refunds take a week."}, {"page=3", "", "Café hours"}}
	if err := read(pdf("Refunds take a week.", "", `Caf\351 hours`)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	const scan = ") Tj ET BI /W 1 /H 1 /BPC 8 /CS /G ID a EI BT ("
	got = nil
	err := read(pdf(scan, "Terms", "", scan))
	if skipped, ok := errors.AsType[*Skipped](err); !ok || skipped.Count != 1 || !strings.HasPrefix(err.Error(), "page 4 is an image") || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}
