// Package beir scores a search function against questions and relevance
// judgements in the layout of the BEIR benchmark. Searching is left to the
// caller.
package beir

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/agrun/agrun/internal/textfile"
	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// A Question is one line of queries.jsonl.
type Question struct{ ID, Text string }

// Judgements holds the grade of each judged document, by question and document.
type Judgements map[string]map[string]float64

func eachLine(src io.Reader, visit func(line string) error) error {
	lines := textfile.Lines(document.Decode(src), document.MaxSize)
	for number := 1; lines.Scan(); number++ {
		if line := lines.Text(); strings.TrimSpace(line) != "" {
			if err := visit(line); err != nil {
				return errors.Join(lines.Err(), fmt.Errorf("line %d %w", number, err))
			}
		}
	}
	return lines.Err()
}

// ReadQuestions reads JSON Lines with the keys _id and text.
func ReadQuestions(src io.Reader) ([]Question, error) {
	var questions []Question
	seen := map[string]bool{}
	err := eachLine(src, func(line string) error {
		var q struct {
			ID   json.RawMessage `json:"_id"`
			Text *string         `json:"text"`
		}
		if json.Unmarshal([]byte(line), &q) != nil || q.ID == nil || q.Text == nil {
			return errors.New(`is not a question such as {"_id": "1", "text": "how long do refunds take"}`)
		}
		id := string(q.ID)
		_ = json.Unmarshal(q.ID, &id) // A number stays as it is written.
		if seen[id] {
			return fmt.Errorf("repeats the _id %q", id)
		}
		seen[id] = true
		questions = append(questions, Question{id, *q.Text})
		return nil
	})
	return questions, err
}

// ReadJudgements reads lines of question, document and grade. A header may give them
// another order, and other columns beside. TREC's layout, with an unused second column,
// is read too.
func ReadJudgements(src io.Reader) (Judgements, error) {
	judgements := Judgements{}
	var named []int // the three columns, if a header has named them
	first := true
	err := eachLine(src, func(line string) error {
		header, cells := first, cellsOf(line)
		if strings.Join(cells, "") == "" {
			return nil
		}
		if first = false; header {
			if named = namedColumns(cells); named != nil {
				return nil
			}
		}
		at := named
		switch {
		case len(cells) == 4 && strings.EqualFold(cells[1], "Q0"):
			at = []int{0, 2, 3}
		case named != nil && len(cells) > slices.Max(named):
		case named == nil && len(cells) == 3:
			at = []int{0, 1, 2}
		case named == nil && len(cells) == 4 && (header && !strings.ContainsAny(cells[3], "0123456789") || cells[1] == "0"):
			at = []int{0, 2, 3}
		default:
			return errors.New("does not have a query id, a document id and a score, with tabs between them")
		}
		question, doc, score := cells[at[0]], cells[at[1]], cells[at[2]]
		grade, err := strconv.ParseFloat(score, 64)
		if err != nil && header && !strings.ContainsAny(score, "0123456789") {
			return nil
		} else if err != nil || grade-grade != 0 {
			return fmt.Errorf("has the score %q, which is not a number", score)
		}
		if judgements[question] == nil {
			judgements[question] = map[string]float64{}
		}
		if earlier, twice := judgements[question][doc]; twice && earlier != grade {
			return fmt.Errorf("gives %q a second score for the query %q; keep one", doc, question)
		}
		judgements[question][doc] = grade
		return nil
	})
	return judgements, err
}

// cellsOf splits a line at tabs, or as a spreadsheet or TREC writes it.
func cellsOf(line string) []string {
	line = strings.TrimRight(line, " \t")
	cells := strings.Fields(line)
	for _, separator := range "\t;," {
		row := csv.NewReader(strings.NewReader(line))
		row.Comma, row.LazyQuotes = separator, true
		if split, _ := row.Read(); len(split) >= 3 { // a failure gives too few
			cells = split
			break
		}
	}
	for i, cell := range cells {
		cells[i] = strings.Trim(cell, "\" \u00a0")
	}
	return cells
}

// namedColumns finds the query, the document and the score in a header, or is nil.
func namedColumns(header []string) (at []int) {
	for _, names := range [][]string{{"queryid", "qid", "query"}, {"corpusid", "docid", "documentid", "document"}, {"score", "grade", "relevance"}} {
		i := slices.IndexFunc(header, func(cell string) bool {
			return slices.Contains(names, strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(cell)))
		})
		if i < 0 {
			return nil
		}
		at = append(at, i)
	}
	return at
}
