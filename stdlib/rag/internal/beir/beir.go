// Package beir scores a search function against questions and relevance
// judgements in the layout of the BEIR benchmark. Searching is left to the
// caller.
package beir

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/agrun/agrun/stdlib/rag/internal/document"
)

// A Question is one line of queries.jsonl.
type Question struct{ ID, Text string }

// Judgements holds the grade of each judged document, by question and document.
type Judgements map[string]map[string]float64

func eachLine(src io.Reader, visit func(line string) error) error {
	lines := bufio.NewScanner(document.Decode(src))
	lines.Buffer(nil, document.MaxSize)
	for number := 1; lines.Scan(); number++ {
		if line := strings.TrimSpace(lines.Text()); line != "" {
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

// ReadJudgements reads lines of question, document and grade, below an optional
// header. TREC's layout, with an unused second column, is read too.
func ReadJudgements(src io.Reader) (Judgements, error) {
	judgements := Judgements{}
	first := true
	err := eachLine(src, func(line string) error {
		header := first
		first = false
		cells := strings.Split(line, "\t")
		if len(cells) < 3 {
			cells = strings.Fields(line)
		}
		if len(cells) == 4 {
			cells = []string{cells[0], cells[2], cells[3]}
		}
		if len(cells) != 3 {
			return errors.New("does not have a query id, a document id and a score, with tabs between them")
		}
		for i, cell := range cells {
			cells[i] = strings.Trim(cell, `" `)
		}
		grade, err := strconv.ParseFloat(cells[2], 64)
		if err != nil && header {
			return nil
		} else if err != nil || grade-grade != 0 {
			return fmt.Errorf("has the score %q, which is not a number", cells[2])
		}
		if judgements[cells[0]] == nil {
			judgements[cells[0]] = map[string]float64{}
		}
		judgements[cells[0]][cells[1]] = grade
		return nil
	})
	return judgements, err
}
