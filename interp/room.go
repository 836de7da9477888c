package interp

// fullBatch is how many bytes of values a batch takes before further results wait for the next.
const fullBatch = 2 * maxPendingBytes

// lockWithRoom takes the mutex once the batch has room for a result. The results of a wide
// fan-out would otherwise gather behind one commit, into another that no store takes.
func (x *execution) lockWithRoom() {
	x.mu.Lock()
	for x.next.bytes >= fullBatch {
		if x.syncLocked() != nil {
			return // the failure has halted the execution, which reports it
		}
	}
}
