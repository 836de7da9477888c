package ledger

import (
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
)

// The functions here fix the layout of stored values. A change to one, or to the
// keys, needs a new kv.Format.

func codeRun(c *codec.Coder, r *stores.Run) {
	for _, s := range [...]*string{&r.ID, &r.Root, &r.Parent, &r.Tenant, &r.Owner, &r.Thread, &r.Start, &r.Program, &r.Digest, &r.Nonce} {
		codec.String(c, s)
	}
	codec.Bool(c, &r.Keep)
	codec.Int(c, &r.Limit)
	codec.String(c, &r.Status)
	codec.Time(c, &r.Created)
	codec.Time(c, &r.Updated)
	codec.Time(c, &r.Wake)
	codec.Bytes(c, &r.State)
	codec.Int(c, &r.Token)
	codec.Int(c, &r.Seq)
	codec.Int(c, &r.Mail)
	codec.Int(c, &r.Crashes)
}

func codeRow(c *codec.Coder, r *row) {
	codeRun(c, &r.Run)
	codec.Int(c, &r.asks)
	codec.Time(c, &r.ready)
	codec.Int(c, &r.holder.Process)
	codec.Int(c, &r.holder.Number)
	codec.Int(c, &r.lease)
	codec.Int(c, &r.claim)
	codec.Bool(c, &r.crashed)
	codec.Int(c, &r.updater)
	codec.Bytes(c, &r.outcome)
}

func codeOutcome(c *codec.Coder, o *stores.Outcome) {
	codec.List(c, &o.Tries, codec.Bool)
	codec.List(c, &o.Mail, codec.Int)
	codec.Int(c, &o.Inbox)
	codec.String(c, &o.Status)
}

func codePause(c *codec.Coder, p *stores.Pause) {
	for _, s := range [...]*string{&p.ID, &p.Run, &p.Root, &p.Tenant} {
		codec.String(c, s)
	}
	codec.Bool(c, &p.Signal)
	codec.Time(c, &p.Opened)
	codec.Bytes(c, &p.Body)
}

// codeCell leaves the key out.
func codeCell(c *codec.Coder, cell *stores.Cell) {
	codec.Int(c, &cell.Count)
	codec.Bytes(c, &cell.Value)
}

func encode[T any](v *T, code func(*codec.Coder, *T)) []byte {
	c := codec.Writer(nil)
	code(&c, v)
	return c.Written()
}

// decode must be called in a transaction, which reports its panic as damage.
func decode[T any](b []byte, code func(*codec.Coder, *T)) (v T) {
	c := codec.Reader(b)
	code(&c, &v)
	mustBeWhole(&c)
	return v
}

func mustBeWhole(c *codec.Coder) {
	if err := c.Err(); err != nil {
		panic(err)
	}
}
