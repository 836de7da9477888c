package interp

import (
	"context"
	"fmt"

	"github.com/agrun/agrun/interp/internal/journal"
	"github.com/agrun/agrun/stores"
)

// record reads the one record of a run that has a key.
func (e *Engine) record(ctx context.Context, run, key string) ([]byte, error) {
	records, err := e.session.Records(ctx, run, stores.Range{Prefix: key, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("run %s lacks its record %q; it may just have been pruned", run, key)
	}
	return records[0].Value, nil
}

func (e *Engine) spec(ctx context.Context, run string) (*journal.Spec, error) {
	b, err := e.record(ctx, run, journal.SpecKey)
	if err != nil {
		return nil, err
	}
	spec, err := journal.Unmarshal[journal.Spec](b)
	if err == nil && spec.Version > journal.Version {
		err = fmt.Errorf("run %s has journal format %d, and this agrun reads up to %d; upgrade agrun", run, spec.Version, journal.Version)
	}
	return spec, err
}

// A blobReader puts large values back into entries, reading each once.
type blobReader struct {
	read func(n uint64) (string, error)
	seen map[uint64]string
}

func (e *Engine) blobsOf(ctx context.Context, run string) *blobReader {
	return &blobReader{read: func(n uint64) (string, error) {
		if n != journal.InputBlob {
			b, err := e.record(ctx, run, journal.BlobKey(n))
			return string(b), err
		}
		spec, err := e.spec(ctx, run)
		if err != nil {
			return "", err
		}
		return spec.Input, nil
	}}
}

func (r *blobReader) fill(e *journal.Entry) error {
	if err := r.one(&e.ValueBlob, &e.Value); err != nil {
		return err
	}
	return r.one(&e.InputBlob, &e.Input)
}

func (r *blobReader) one(n *uint64, value *string) error {
	if *n == 0 {
		return nil
	}
	if _, ok := r.seen[*n]; !ok {
		b, err := r.read(*n)
		if err != nil {
			return err
		}
		if r.seen == nil {
			r.seen = map[uint64]string{}
		}
		r.seen[*n] = b
	}
	*value, *n = r.seen[*n], 0
	return nil
}

// history reads all that one stored run has recorded, oldest first.
func (e *Engine) history(ctx context.Context, run string) ([]journal.Event, error) {
	records, err := e.session.Records(ctx, run, stores.Range{Prefix: journal.HistoryPrefix})
	if err != nil {
		return nil, err
	}
	var events []journal.Event
	blobs := e.blobsOf(ctx, run)
	for _, r := range records {
		part, err := journal.Unmarshal[[]journal.Event](r.Value)
		if err != nil {
			return nil, err
		}
		for i := range *part {
			if err := blobs.fill(&(*part)[i].Entry); err != nil {
				return nil, err
			}
		}
		events = append(events, *part...)
	}
	return events, nil
}
