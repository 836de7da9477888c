package document

import (
	"slices"
	"strings"
	"unicode"
)

// headerRows is how many rows [joinHeader] wants to see.
const headerRows = 8

// joinHeader takes a table's first rows, and gives its columns' names and the rows of
// data. A header may go on for a second row of names under merged cells, and then for a
// row of units. Since data can look like either, each needs evidence.
func joinHeader(rows [][]string) (names []string, data [][]string) {
	names, data = rows[0], rows[1:]
	if len(data) > 1 && groups(names, data[0], data[1:]) {
		top, group := names, ""
		names = make([]string, max(len(top), len(data[0])))
		for i := range names {
			// A merged cell is saved as its text and then empty cells.
			if below := cell(data[0], i); cell(top, i) != "" || below == "" {
				group = cell(top, i)
			}
			names[i] = strings.Join(slices.DeleteFunc(slices.Compact([]string{group, cell(data[0], i)}), isEmpty), " > ")
		}
		data = data[1:]
	}
	if len(data) > 1 && units(data[0], data[1:]) {
		for i := range names {
			if unit := strings.Trim(cell(data[0], i), "()[]"); unit != "" {
				names[i] = cell(names, i) + " (" + unit + ")"
			}
		}
		data = data[1:]
	}
	for i := range names {
		names[i] = clip(names[i])
	}
	return names, data
}

// groups reports whether top names groups of the columns that second names.
func groups(top, second []string, data [][]string) bool {
	merged, beforeName, overNumbers := 0, false, false
	for i := range second {
		name := cell(second, i)
		overNumbers = overNumbers || name != "" && !isNumber(name) && holdsNumbers(data, i)
		if isNumber(name) && !isYear(name) {
			return false
		}
		if i > 0 && name != "" && cell(second, i-1) != name && (cell(top, i) == "" || cell(top, i) == cell(top, i-1)) {
			merged++
		} else if merged > 0 && cell(top, i) != "" {
			beforeName = true
		}
	}
	// With no numbers to go by, one column without a name proves nothing.
	return merged > 0 && overNumbers || merged > 1 && (beforeName || filled(second) == len(second))
}

// units reports whether row has nothing but a few letters above columns of numbers.
func units(row []string, data [][]string) bool {
	const longest = 12
	for i := range row {
		if unit := cell(row, i); unit != "" && (isNumber(unit) || length(unit) > longest || !holdsNumbers(data, i)) {
			return false
		}
	}
	return len(row) > 1
}

func holdsNumbers(rows [][]string, column int) (found bool) {
	for _, row := range rows {
		if text := cell(row, column); text != "" {
			if found = isNumber(text); !found {
				break
			}
		}
	}
	return found
}

// isNumber is true of amounts, dates and times, however they are punctuated.
func isNumber(text string) bool {
	return strings.ContainsFunc(text, unicode.IsDigit) && !strings.ContainsFunc(text, unicode.IsLetter)
}

func isYear(text string) bool { return len(text) == 4 && text >= "1900" && text < "2100" }

func isEmpty(text string) bool { return strings.TrimSpace(text) == "" }

func cell(row []string, i int) string {
	if i >= len(row) {
		return ""
	}
	return strings.TrimSpace(row[i])
}
