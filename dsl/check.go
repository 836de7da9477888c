package dsl

func (l *loader) checkScripts() {}
func (l *loader) checkGraph()   {}
