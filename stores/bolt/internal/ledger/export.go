package ledger

import (
	"iter"
	"time"

	"github.com/agrun/agrun/stores"
)

// Export yields all of an app's state. Nothing may update the DB meanwhile.
func (l *Ledger) Export(app string) iter.Seq2[stores.Item, error] {
	return func(yield func(stores.Item, error) bool) {
		more := true
		err := l.read(&Request{Caller: Caller{App: app}}, func(rd *reader) {
			rd.export(func(item stores.Item) bool {
				more = more && yield(item, nil)
				return more
			})
		})
		if err != nil && more {
			yield(stores.Item{}, err)
		}
	}
}

// export gives up soon after give returns false.
func (rd *reader) export(give func(stores.Item) bool) {
	for ids := rd.tx.Ascend(rd.key(tableID), nil); ids.Next(); {
		number := readNumber(ids.Value())
		run := stores.Tombstone(string(ids.Suffix()))
		if number != 0 {
			run = rd.rowAt(number).Run
		}
		if !give(stores.Item{Run: &run}) {
			return
		} else if number == 0 {
			continue
		}
		for c := rd.tx.Ascend(rd.runKey(number).tag(partRecord), nil); c.Next(); {
			give(stores.Item{Record: &stores.Record{Key: string(c.Suffix()), Value: append([]byte{}, c.Value()...)}})
		}
		for c := rd.tx.Ascend(rd.runKey(number).tag(partMailKey), nil); c.Next(); {
			give(stores.Item{UsedKey: &stores.UsedKey{Key: string(c.Suffix()), Nonce: string(c.Value())}})
		}
	}
	for c := rd.tx.Ascend(rd.key(tablePause), nil); c.Next(); {
		give(stores.Item{Pause: new(decode(c.Value(), codePause))})
	}
	for c := rd.tx.Ascend(rd.key(tableHolds), nil); c.Next(); {
		root, rest := cutName(c.Suffix())
		space, _ := cutSpace(rest)
		give(stores.Item{Held: &stores.HeldSpace{Space: space, Root: root}})
	}
	for c := rd.tx.Ascend(rd.key(tableCell), nil); c.Next(); {
		cell := stores.SpaceCell{Cell: decode(c.Value(), codeCell)}
		space, rest := cutSpace(c.Suffix())
		if cell.Space, cell.Key = space, string(rest); !give(stores.Item{Cell: &cell}) {
			return
		}
	}
}

func (rd *reader) count(now time.Time) (census stores.Census) {
	for _, c := range rd.byStatus(&stores.RunFilter{Statuses: []stores.Status{stores.Running, stores.Waiting, stores.Paused}}, nil) {
		for c.Next() {
			r := rd.rowAt(readNumber(c.Value()))
			if !r.Wake.IsZero() && !r.Wake.After(now) {
				r.enqueue(r.Wake)
			}
			switch status := r.view().Status; {
			case status == stores.Paused:
				census.Paused++
			case status == stores.Waiting:
				census.Waiting++
			case r.leased():
				census.Running++
			default:
				if census.Queued++; census.Oldest.IsZero() || r.ready.Before(census.Oldest) {
					census.Oldest = r.ready
				}
			}
		}
	}
	return census
}
