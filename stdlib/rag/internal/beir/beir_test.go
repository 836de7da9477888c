package beir

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestEvaluate(t *testing.T) {
	questions, err := ReadQuestions(strings.NewReader("\ufeff{\"_id\": 1, \"text\": \"a\"}\r\n\r\n{\"_id\": \"2\", \"text\": \"b\"}\r\n{\"_id\": \"3\", \"text\": \"unjudged\"}"))
	if err != nil {
		t.Fatal(err)
	}
	judgements, err := ReadJudgements(strings.NewReader("query-id\tcorpus-id\tscore\r\n1\tx\t2\r\n1\ty\t1\r\n1\tz\t0\r\n2 Q0 guide.md 1\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	// Thirty passages of one document take up one rank.
	found := map[string][]string{"a": append(slices.Repeat([]string{"c.jsonl#z"}, 30), "c.jsonl#x"), "b": {"guide.md#one", "guide.md#two"}}
	s, err := Evaluate(judgements.Judged(questions), judgements, func(q string, k int) ([]string, error) { return found[q][:min(k, len(found[q]))], nil })
	first := (2 / math.Log2(3)) / (2 + 1/math.Log2(3))
	if err != nil || s.Queries != 2 || math.Abs(s.NDCG-(first+1)/2) > 1e-12 || s.Recall != 0.75 || s.MRR != 0.75 {
		t.Errorf("got %+v, %v", s, err)
	}
}
