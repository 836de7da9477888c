package beir

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestEvaluate(t *testing.T) {
	questions, err := ReadQuestions(strings.NewReader("\ufeff{\"_id\": 1, \"text\": \"a\"}\r\n\r\n\ufeff{\"_id\": \"2\", \"text\": \"b\"}\r\n{\"_id\": \"3\", \"text\": \"unjudged\"}"))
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

func TestJudgementsAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"q\ta b.md\t2", "query-id,corpus-id,score\nq,a b.md,2\n,,\n", "\"q\";\"a b.md\";\"2\"", "q\tQ0\ta b.md\t2\nq\t0\ta b.md\t2.0",
		"Score\tQuery ID\tcorpus_id\n2\tq\ta b.md", "query-id\tcorpus-id\tscore\tround\nq\ta b.md\t2\t7\t\n", "topic\tfile\trank\nq\ta b.md\t2",
	} {
		if got, err := ReadJudgements(strings.NewReader(text)); err != nil || len(got) != 1 || len(got["q"]) != 1 || got["q"]["a b.md"] != 2 {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"q\td\t1,5": "not a number", "q\td\t1\nq\td\t2": "line 2 gives", "q\td\t1\t7": "line 1 does not have"} {
		if _, err := ReadJudgements(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Whatever is read can be scored, and each score lies between 0 and 1.
func FuzzEvaluate(f *testing.F) {
	f.Add(`{"_id": 1, "text": "a"}`, "query-id\tcorpus-id\tscore\n1\ta\t2\n1\tb\t-1\n")
	f.Add(`{"_id": "q", "text": "c.jsonl#d"}`, "q Q0 d 1\nq,e,0.5")
	f.Fuzz(func(t *testing.T, queries, qrels string) {
		questions, _ := ReadQuestions(strings.NewReader(queries))
		judgements, err := ReadJudgements(strings.NewReader(qrels))
		if questions = judgements.Judged(questions); err != nil || len(questions) == 0 {
			return
		}
		s, err := Evaluate(questions, judgements, func(q string, _ int) ([]string, error) { return []string{"b", q, "e"}, nil })
		if err != nil || !(min(s.NDCG, s.Recall, s.MRR) >= 0 && max(s.NDCG, s.Recall, s.MRR) <= 1+1e-9) {
			t.Fatalf("got %+v, %v", s, err)
		}
	})
}
