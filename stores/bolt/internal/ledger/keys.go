package ledger

import (
	"encoding/binary"
	"time"

	"github.com/agrun/agrun/stores"
)

// A key begins with the letter of its table. Each run has a number, given in
// order, so that the keys of runs that are alive together lie together and a
// checkpoint touches few pages.
const (
	tableCell    = 'c' // app, space, tenant, key: a cell
	tableEnded   = 'e' // app, time, number: a root run that has ended
	tableUses    = 'g' // app, program: how many runs name it
	tableHolds   = 'h' // app, root, space, tenant: the root holds the space
	tableID      = 'i' // app, id: the run's number, or nothing for a tombstone
	tableHolders = 'j' // app, space, tenant: how many roots hold it
	tableLapses  = 'l' // process, session: how often its leases were taken away
	tableNumber  = 'n' // the last number given
	tablePause   = 'p' // app, id: a pause
	tablePauses  = 'q' // app, scope, opened, id
	tableRun     = 'r' // number: a row; beneath it, partMailKey and partRecord
	tableTimer   = 't' // app, root or nothing, wake, number
	tableListing = 'x' // app, scope, class, created, id: the run's number
)

const (
	partMailKey = 'k' // key: the nonce that it came with
	partRecord  = 'r' // key: a record
)

// A key is built by appending, so one that is to be extended twice must be cloned.
type key []byte

func newKey(table byte) key { return append(make(key, 0, 96), table) }

func (k key) tag(b byte) key { return append(k, b) }

// name appends a string that more may follow.
func (k key) name(s string) key { return append(binary.AppendUvarint(k, uint64(len(s))), s...) }

func (k key) space(s stores.Space) key { return k.name(s.Name).name(s.Tenant) }

// cutName undoes name.
func cutName(b []byte) (s string, rest []byte) {
	size, n := binary.Uvarint(b)
	return string(b[n:][:size]), b[n:][size:]
}

// cutSpace undoes space.
func cutSpace(b []byte) (s stores.Space, rest []byte) {
	s.Name, rest = cutName(b)
	s.Tenant, rest = cutName(rest)
	return s, rest
}

// last appends a string that ends the key, and sorts by its bytes.
func (k key) last(s string) key { return append(k, s...) }

func (k key) number(n uint64) key { return binary.BigEndian.AppendUint64(k, n) }

func (k key) time(t time.Time) key { return k.number(uint64(t.UnixMicro()) ^ 1<<63) }

func readNumber(b []byte) uint64 {
	if len(b) == 0 {
		return 0
	}
	return binary.BigEndian.Uint64(b)
}

func readTime(b []byte) time.Time { return time.UnixMicro(int64(readNumber(b) ^ 1<<63)).UTC() }

// micro returns t as the store would give it back.
func micro(t time.Time) time.Time { return time.UnixMicro(t.UnixMicro()).UTC() }

// A scope is one of the sets that runs or pauses are listed in.
type scope struct {
	kind byte
	name string
}

const (
	// Everything is in one of the first two. Having two spares an app without
	// tenants a second index.
	scopeNoTenant  = 'a'
	scopeAnyTenant = 'b'
	scopeTenant    = 't'
	scopeRoot      = 'r' // of runs, descendants only
	scopeRun       = 'u' // pauses whose Run is not their Root
	scopeThread    = 'h'
	scopeOwner     = 'o' // of root runs, like the next
	scopeStart     = 's'
)

func (k key) scope(s scope) key { return k.tag(s.kind).name(s.name) }

// appendTenantScopes appends the scopes that hold what belongs to tenant.
func appendTenantScopes(scopes []scope, tenant string) []scope {
	if tenant == "" {
		return append(scopes, scope{kind: scopeNoTenant})
	}
	return append(scopes, scope{kind: scopeAnyTenant}, scope{scopeTenant, tenant})
}

// tenantScopes returns the scopes that together answer a filter by tenant.
func tenantScopes(tenant *string) []scope {
	switch {
	case tenant == nil:
		return []scope{{kind: scopeNoTenant}, {kind: scopeAnyTenant}}
	case *tenant == "":
		return []scope{{kind: scopeNoTenant}}
	}
	return []scope{{scopeTenant, *tenant}}
}
