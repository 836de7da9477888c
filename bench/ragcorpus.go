package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// A ragCorpus makes documents and questions of real English that every machine
// which runs this has: the sentences in the comments of Go's own source.
type ragCorpus struct {
	sentences []string
	random    *rand.Rand
}

func newRagCorpus() *ragCorpus {
	c := &ragCorpus{random: rand.New(rand.NewPCG(1, 1))}
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	prose := regexp.MustCompile(`^[A-Z][A-Za-z0-9,'-]*( [A-Za-z0-9,'-]+){7,40}$`)
	seen := map[string]bool{}
	check(fs.WalkDir(os.DirFS(filepath.Join(root, "src")), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") {
			return err
		}
		text, _ := os.ReadFile(filepath.Join(root, "src", name)) // one folder's name ends in .go
		var comments strings.Builder
		for line := range strings.Lines(string(text)) {
			if comment, ok := strings.CutPrefix(strings.TrimSpace(line), "// "); ok {
				comments.WriteString(comment + " ")
			}
		}
		for sentence := range strings.SplitSeq(comments.String(), ". ") {
			if !seen[sentence] && prose.MatchString(sentence) {
				sentence = strings.Clone(sentence)
				seen[sentence] = true
				c.sentences = append(c.sentences, sentence)
			}
		}
		return nil
	}))
	return c
}

// words gives at most the first n words of some sentence.
func (c *ragCorpus) words(n int) string {
	words := strings.Fields(c.sentences[c.random.IntN(len(c.sentences))])
	return strings.Join(words[:min(n, len(words))], " ")
}

const chunksPerFile = 10

// file gives Markdown whose sections have about 900 characters, and so are one chunk each.
func (c *ragCorpus) file() []byte {
	var text []byte
	for range chunksPerFile {
		text = fmt.Appendf(text, "## %s\n\n", c.words(5))
		for end := len(text) + 850; len(text) < end; {
			text = fmt.Appendf(text, "%s. ", c.words(50))
		}
		text = append(text, "\n\n"...)
	}
	return text
}

// fill writes a folder of documents, and gives the path of one.
func (c *ragCorpus) fill(folder string, chunks int) (name string) {
	for i := range chunks / chunksPerFile {
		name = filepath.Join(folder, fmt.Sprint(i/100), fmt.Sprint(i, ".md"))
		check(os.MkdirAll(filepath.Dir(name), 0o750))
		check(os.WriteFile(name, c.file(), 0o600))
	}
	return name
}

// questions have 5 to 15 words.
func (c *ragCorpus) questions(n int) []string {
	questions := make([]string, n)
	for i := range questions {
		questions[i] = c.words(5 + c.random.IntN(11))
	}
	return questions
}
