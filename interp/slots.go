package interp

// takeSlots reserves up to n slots. Each must be launched on or given back.
func (e *Engine) takeSlots(n int) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.isClosing() {
		return 0
	}
	n = max(min(n, e.slots-e.busy), 0)
	e.busy += n
	e.starved = e.starved || n == 0
	e.wg.Add(n)
	return n
}

func (e *Engine) giveSlots(n int) {
	if n > 0 {
		e.mu.Lock()
		e.freeLocked(n)
		e.mu.Unlock()
		e.wg.Add(-n)
	}
}

func (e *Engine) freeLocked(n int) {
	if e.busy -= n; e.starved {
		e.starved = false
		e.nudgeLocked("")
	}
}

// lendSlot frees x's slot while it only waits for children.
func (x *execution) lendSlot() (takeBack func()) {
	e := x.eng
	e.mu.Lock()
	defer e.mu.Unlock()
	if x.lent++; x.lent == 1 {
		e.freeLocked(1)
	}
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if x.lent--; x.lent == 0 {
			e.busy++
		}
	}
}
