package dsl

// Source returns the text of a file as it was when the program loaded it.
func (p *Program) Source(name string) (string, bool) {
	text, ok := p.texts[name]
	return text, ok
}
