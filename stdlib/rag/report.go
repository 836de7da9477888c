package rag

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agrun/agrun/internal/words"
	"github.com/agrun/agrun/stdlib/rag/internal/folder"
	"github.com/agrun/agrun/stdlib/rag/internal/index"
)

// Progress says how far the indexing of a folder has come.
type Progress = index.Progress

// A Problem is a file that could not be read, or only in part.
type Problem = folder.Problem

// A Report describes the index of a folder, and what was just done to it.
type Report struct {
	Files   int `json:"files"`
	Chunks  int `json:"chunks"`
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Removed int `json:"removed"`
	// Ignored, Excluded and Unknown count the entries left out by .gitignore, by
	// include or exclude, and for their file type.
	Ignored  int       `json:"ignored"`
	Excluded int       `json:"excluded"`
	Unknown  int       `json:"unknown"`
	Problems []Problem `json:"problems"`
	// Warnings word, for whoever keeps the folder, the first few Problems and
	// anything else that may make an answer incomplete.
	Warnings []string `json:"-"`
}

// maxWarnings is how many Problems come with each search.
const maxWarnings = 10

func (b *Base) report(r index.Report) Report {
	report := Report{
		Files: r.Files, Chunks: r.Chunks, Added: r.Added, Changed: r.Changed, Removed: r.Removed,
		Ignored: r.Ignored, Excluded: r.Excluded, Unknown: r.Unknown, Problems: r.Problems,
	}
	warn := func(format string, args ...any) {
		report.Warnings = append(report.Warnings, fmt.Sprintf(format, args...))
	}
	for _, p := range r.Problems[:min(len(r.Problems), maxWarnings)] {
		warn("%s", p)
	}
	if more := len(r.Problems) - maxWarnings; more > 0 {
		warn("%s more cannot be read; `agrun rag index %s` lists them all", words.Count(more, "file"), b.Name)
	}
	switch {
	case r.Stale:
		warn("the index is being updated, so this answer is from the one before")
	case r.Chunks == 0 && report.LeftOut() != "":
		warn("the folder %s has no documents to search; %s", b.Folder, report.LeftOut())
	case r.Chunks == 0:
		warn("the folder %s has no documents to search", b.Folder)
	}
	if r.Unsaved != nil {
		warn("changes are indexed in memory only: %v", r.Unsaved)
	}
	return report
}

// Updated reports whether any file was indexed or removed.
func (r Report) Updated() bool { return r.Added+r.Changed+r.Removed > 0 }

// String gives a summary such as "96 files, 995 chunks (2 added, 1 removed)".
func (r Report) String() string {
	changes := tally([]int{r.Added, r.Changed, r.Removed}, "added", "changed", "removed")
	if changes == "" {
		changes = "up to date"
	}
	return fmt.Sprintf("%s, %s (%s)", words.Count(r.Files, "file"), words.Count(r.Chunks, "chunk"), changes)
}

// LeftOut says what the folder holds that was not indexed on purpose, or is empty.
func (r Report) LeftOut() string {
	text := tally([]int{r.Ignored, r.Excluded, r.Unknown}, "by .gitignore", "by include or exclude", "of a type that include must name")
	if text == "" {
		return ""
	}
	return "left out: " + text
}

func tally(counts []int, names ...string) string {
	var parts []string
	for i, n := range counts {
		if n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+names[i])
		}
	}
	return strings.Join(parts, ", ")
}
