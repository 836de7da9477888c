// Package spell finds the name that an author most likely meant.
// Which names there are is left to the caller.
package spell

import "strings"

// Nearest returns the candidate closest to name, or "" if none is close.
// Letter case is ignored, and swapping two neighbours counts as one edit.
func Nearest(name string, candidates []string) string {
	if len(name) > 100 {
		return ""
	}
	folded := strings.ToLower(name)
	best, limit := "", (len(name)+2)/3
	if len(name) < 3 {
		limit = 0
	}
	for _, c := range candidates {
		if c == name || len(c) > len(name)+limit || len(name) > len(c)+limit {
			continue
		}
		if d := distance(folded, strings.ToLower(c)); d <= limit {
			best, limit = c, d-1
		}
	}
	return best
}

// Hint returns " (did you mean X?)" for the nearest candidate, or "".
func Hint(name string, candidates []string) string {
	if n := Nearest(name, candidates); n != "" {
		return " (did you mean " + n + "?)"
	}
	return ""
}

func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := last[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], before[j-2]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
