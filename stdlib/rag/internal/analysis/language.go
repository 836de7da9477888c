package analysis

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/turkish"
)

// A Language is a stemmer and a list of stop words. It is immutable.
type Language struct {
	Name string
	code string
	stem func(*snowballstem.Env) bool
	// stopWords has a space on each side of each word. An Analyzer asks once
	// per distinct word, so a scan is quick and there is no table to build.
	stopWords string
}

func languages() []Language {
	return []Language{
		{"english", "en", english.Stem, englishStopWords},
		{"arabic", "ar", arabic.Stem, ""},
		{"chinese", "zh", english.Stem, englishStopWords},
		{"danish", "da", danish.Stem, danishStopWords},
		{"dutch", "nl", dutch.Stem, dutchStopWords},
		{"finnish", "fi", finnish.Stem, ""},
		{"french", "fr", french.Stem, frenchStopWords},
		{"german", "de", german.Stem, germanStopWords},
		{"hungarian", "hu", hungarian.Stem, ""},
		{"italian", "it", italian.Stem, italianStopWords},
		{"japanese", "ja", english.Stem, englishStopWords},
		{"korean", "ko", english.Stem, englishStopWords},
		{"norwegian", "no", norwegian.Stem, norwegianStopWords},
		{"portuguese", "pt", portuguese.Stem, portugueseStopWords},
		{"romanian", "ro", romanian.Stem, ""},
		{"russian", "ru", russian.Stem, russianStopWords},
		{"spanish", "es", spanish.Stem, spanishStopWords},
		{"swedish", "sv", swedish.Stem, swedishStopWords},
		{"turkish", "tr", turkish.Stem, ""},
		{"none", "none", nil, ""},
	}
}

// Lookup finds a language by its English name or its tag ("french", "fr",
// "fr-CA"). The empty name is English, and "none" leaves words as they are.
func Lookup(name string) (*Language, error) {
	key, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "-")
	var names []string
	for _, l := range languages() {
		if name == "" || key == l.Name || key == l.code {
			return &l, nil
		}
		names = append(names, l.Name)
	}
	return nil, fmt.Errorf("unknown language %q; choose one of %s", name, strings.Join(names, ", "))
}

func (l *Language) isStop(word string) bool {
	return len(word) <= 16 && strings.Contains(l.stopWords, " "+word+" ")
}

// trimApostrophe drops what an apostrophe attaches to a word: the possessive
// of "member's", the article of "l'école". O'Brien becomes OBrien.
func (l *Language) trimApostrophe(word string) string {
	before, after, found := strings.Cut(word, "'")
	switch {
	case !found:
		return word
	case l.code == "fr" || l.code == "it":
		if l.isStop(strings.ToLower(before)) {
			return l.trimApostrophe(after)
		}
	case l.code == "tr", l.isStop(strings.ToLower(before)) && len(before) > 1, utf8.RuneCountInString(after) <= 2 && !strings.EqualFold(after, "t"):
		return before
	}
	return strings.ReplaceAll(word, "'", "")
}
