package analysis

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func matched(t *testing.T, language, question, text string) string {
	t.Helper()
	l, err := Lookup(language)
	if err != nil {
		t.Fatal(err)
	}
	a := New(l)
	var words []string
	for _, span := range a.Matches(a.Query(question), text) {
		words = append(words, text[span.Start:span.End])
	}
	return strings.Join(words, "|")
}

func TestWhatAQuestionFinds(t *testing.T) {
	for _, c := range []struct{ language, question, text, want string }{
		{"", "refunded", "Refunds take a week", "Refunds"},
		{"", "how do I get a refund", "How a refund is made", "refund"},
		{"", "HOW DO I GET A REFUND", "HOW a refund is made", "refund"},
		{"", "parseHTTPResponse", "func parseHTTPResponse()", "parseHTTPResponse"},
		{"", "http response", "call parseHTTPResponse now", "parseHTTPResponse"},
		{"", "parsehttpresponse", "call parseHTTPResponse now", "parseHTTPResponse"},
		{"", "atomicwritejson", "def __atomic_write_json__(x)", "atomic_write_json"},
		{"", "email", "Send an e-mail", "e-mail"},
		{"", "C++", "C, C# and C++ differ", "C++"},
		{"", "c#", "C, C# and C++ differ", "C#"},
		{"", "url", "Two URLs", "URLs"},
		{"", "3.6", "3 of 6 use 3.6.", "3.6"},
		{"", "15", "1-5 or 15", "15"},
		{"", "IT policy", "it is what IT says", "IT"},
		{"", "refund AND card", "AND a card", "card"},
		{"", "who we are", "Who we are", "Who|we|are"},
		{"", "member", "the member’s disk", "member’s"},
		{"", "cafe zurich strasse", "Café in Zu\u0308rich, Straße 4", "Café|Zu\u0308rich|Straße"},
		{"", "office", "the oﬃce, ＯＦＦＩＣＥ, of\u00adfice", "oﬃce|ＯＦＦＩＣＥ|of\u00adfice"},
		{"", "退款", "申请退款需要七天", "退款"},
		{"", "データ", "そのデータをDBに", "データ"},
		{"", "db", "そのデータをDBに", "DB"},
		{"fr", "rembourser l'école", "Les écoles sont remboursées", "écoles|remboursées"},
		{"fr-CA", "reglement", "le règlement", "règlement"},
		{"German", "Häuser", "das Haus", "Haus"},
		{"ru", "возвраты", "срок возврата", "возврата"},
		{"none", "refunds", "refund refunds", "refunds"},
		{"", "?! --", "anything ?! --", ""},
	} {
		if got := matched(t, c.language, c.question, c.text); got != c.want {
			t.Errorf("%q in %q matched %q, want %q", c.question, c.text, got, c.want)
		}
	}
}

func TestRepeatedWordsCountEachTime(t *testing.T) {
	l, _ := Lookup("")
	want := Query{{"refund", 2}, {"card", 1}}
	if got := New(l).Query("refund the card, refunds"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTokensAreOrderedRangesOfAnyText(t *testing.T) {
	alphabet := []string{"a", "B", "cd", "7", "_", "-", ".", "'", "’", "+", "#", " ", "é", "\u0301", "\u00ad", "退", "ー", "ﬁ", "İ", "\xff", "\xe2", "ﾞ", "½", "ͺ", "ا", "я"}
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range languages() {
		a := New(&l)
		for range 1500 {
			text := ""
			for range random.IntN(12) {
				text += alphabet[random.IntN(len(alphabet))]
			}
			end := 0
			a.Tokens(text, func(token Token) {
				if token.Start < end || token.End <= token.Start || token.End > len(text) || len(token.Parts) == 0 {
					t.Fatalf("%s: %q gave %+v after %d", l.Name, text, token, end)
				}
				end = token.End
			})
		}
	}
}
