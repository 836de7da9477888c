package folder

import (
	"context"
	"io/fs"
	"os"
	"time"
)

// A Monitor keeps the listing of one folder current at little cost. It must be
// used by one goroutine at a time.
//
// At first it scans on every call. Once scans have cost as much as a watch
// would, it asks the kernel to report changes, and scans only after a report.
// The kernel queues a report before the write returns, so no call can miss a
// change that came before it.
type Monitor struct {
	fsys  fs.FS
	dir   string
	rules Rules
	made  time.Time

	listing *Listing
	root    os.FileInfo
	scanned time.Time
	cost    time.Duration // of the last scan
	spent   time.Duration // on scans after the first
	watch   *watch
	// unwatchable is set where there are no reports, or too many folders for them.
	unwatchable bool
}

const (
	// watchCost is about how long the kernel takes to tear a watch down, which
	// a short-lived process should not have to wait for.
	watchCost = 20 * time.Millisecond
	// A scan that no report has asked for waits this many times its own cost.
	scanShare = 50
	// Network file systems report no changes made by other machines, so even a
	// watched folder is scanned this often.
	watchedRescan = 5 * time.Second
	// smallFolder is the number of entries up to which an unwatchable folder
	// is scanned on every call.
	smallFolder = 2000
)

// NewMonitor returns a Monitor that has not yet looked at the folder, which is
// in fsys, or if that is nil in the operating system.
func NewMonitor(fsys fs.FS, dir string, rules Rules) *Monitor {
	return &Monitor{fsys: fsys, dir: dir, rules: rules, made: time.Now(), unwatchable: fsys != nil}
}

// Listing returns what the folder holds now. It is the same pointer as last time
// only if nothing has changed. With force, it always scans.
func (m *Monitor) Listing(ctx context.Context, force bool) (*Listing, error) {
	if !force && m.listing != nil && m.current() {
		return m.listing, nil
	}
	if m.watch == nil && !m.unwatchable && m.spent > watchCost {
		m.watch = newWatch()
		m.unwatchable = m.watch == nil
	}
	visit := func(dir string) {
		if m.watch != nil && !m.watch.add(dir) {
			m.Close()
			m.unwatchable = true
		}
	}
	if m.watch != nil {
		m.watch.fired()
	}
	again := m.listing != nil
	began := time.Now()
	var err error
	if m.fsys != nil {
		m.listing, err = scanFS(ctx, m.fsys, m.dir, m.rules, m.made)
	} else {
		m.root, _ = os.Stat(m.dir) // Scan explains a failure.
		m.listing, err = Scan(ctx, m.dir, m.rules, visit)
	}
	m.scanned, m.cost = began, time.Since(began)
	if again {
		m.spent += m.cost
	}
	return m.listing, err
}

func (m *Monitor) current() bool {
	age := time.Since(m.scanned)
	if m.watch == nil {
		return m.unwatchable && m.listing.Entries > smallFolder && age < min(scanShare*m.cost, watchedRescan+m.cost)
	}
	if age > max(watchedRescan, scanShare*m.cost) || m.watch.fired() {
		return false
	}
	// The folder's name may be a link that a deploy has pointed elsewhere.
	root, err := os.Stat(m.dir)
	return err == nil && m.root != nil && os.SameFile(root, m.root)
}

// Close stops watching.
func (m *Monitor) Close() {
	if m.watch != nil {
		m.watch.close()
		m.watch = nil
	}
}
