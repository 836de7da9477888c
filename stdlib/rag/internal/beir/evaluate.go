package beir

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

const depth = 10

// Scores are means over the questions that have a relevant document, computed
// as trec_eval does.
type Scores struct {
	NDCG    float64 `json:"ndcg@10"`
	Recall  float64 `json:"recall@10"`
	MRR     float64 `json:"mrr@10"`
	Queries int     `json:"queries"`
	P50     float64 `json:"p50_ms"`
	P95     float64 `json:"p95_ms"`
}

// Judged returns the questions that have a relevant document.
func (j Judgements) Judged(questions []Question) []Question {
	return slices.DeleteFunc(slices.Clone(questions), func(q Question) bool { return len(j.ideal(q)) == 0 })
}

// ideal returns the grades of a question's relevant documents, best first.
func (j Judgements) ideal(q Question) []float64 {
	grades := slices.DeleteFunc(slices.Sorted(maps.Values(j[q.ID])), func(grade float64) bool { return grade <= 0 })
	slices.Reverse(grades)
	return grades
}

// Evaluate asks search for the sources of each question's k best passages. A
// document ranks where its best passage does. There must be a question, and all
// must be Judged.
func Evaluate(questions []Question, judgements Judgements, search func(question string, k int) ([]string, error)) (Scores, error) {
	var s Scores
	var times []float64
	judged := map[string]bool{}
	for _, grades := range judgements {
		for id := range grades {
			judged[id] = true
		}
	}
	for _, q := range questions {
		grades, ideal := judgements[q.ID], judgements.ideal(q)
		began := time.Now()
		ranked, err := rank(judged, func(k int) ([]string, error) { return search(q.Text, k) })
		if err != nil {
			return Scores{}, fmt.Errorf("query %s: %w", q.ID, err)
		}
		times = append(times, float64(time.Since(began).Microseconds())/1000)

		var gains []float64
		found := 0
		for i, id := range ranked {
			gains = append(gains, max(grades[id], 0))
			if grades[id] > 0 {
				if found++; found == 1 {
					s.MRR += 1 / float64(i+1)
				}
			}
		}
		s.NDCG += dcg(gains) / dcg(ideal)
		s.Recall += float64(found) / float64(len(ideal))
		s.Queries++
	}
	n := float64(s.Queries)
	slices.Sort(times)
	percentile := func(p float64) float64 { return times[int(math.Ceil(p*n))-1] }
	return Scores{s.NDCG / n, s.Recall / n, s.MRR / n, s.Queries, percentile(0.5), percentile(0.95)}, nil
}

// rank asks for more passages until they make up enough documents.
func rank(judged map[string]bool, search func(k int) ([]string, error)) ([]string, error) {
	const maxPassages = 2000
	for k := 2 * depth; ; k *= 4 {
		sources, err := search(k)
		if err != nil {
			return nil, err
		}
		var ranked []string
		for _, source := range sources {
			if id := documentOf(source, judged); len(ranked) < depth && !slices.Contains(ranked, id) {
				ranked = append(ranked, id)
			}
		}
		if len(ranked) == depth || len(sources) < k || k > maxPassages {
			return ranked, nil
		}
	}
}

// documentOf names a passage's document as the judgements do: by its whole
// source, by its _id in JSON Lines, or else by its file.
func documentOf(source string, judged map[string]bool) string {
	if judged[source] {
		return source
	}
	for at := range source {
		if source[at] == '#' && document.FormatOf(source[:at]) == document.JSONLines {
			return source[at+1:]
		}
	}
	if at := strings.LastIndexByte(source, '#'); at >= 0 {
		return source[:at]
	}
	return source
}

func dcg(gains []float64) (sum float64) {
	for i, gain := range gains[:min(depth, len(gains))] {
		sum += gain / math.Log2(float64(i+2))
	}
	return sum
}
