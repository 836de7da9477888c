package ledger

import (
	"github.com/agrun/agrun/stores"
	"github.com/agrun/agrun/stores/bolt/internal/codec"
)

// Wire is the version of the layouts in this file, which processes must agree on.
const Wire = 3

// Code writes or reads all of q but Notify.
func (q *Request) Code(c *codec.Coder) {
	codec.Int(c, &q.Op)
	codec.Int(c, &q.Session.Process)
	codec.Int(c, &q.Session.Number)
	codec.String(c, &q.App)
	codec.Int(c, &q.Lease)
	codec.Int(c, &q.Serial)
	codec.Bool(c, &q.Again)
	codec.Optional(c, &q.Commit, codeCommit)
	codec.Time(c, &q.Claim.Now)
	codec.Int(c, &q.Claim.Max)
	codec.String(c, &q.Claim.Root)
	codec.Optional(c, &q.Runs, codeRunFilter)
	codec.Optional(c, &q.Pauses, codePauseFilter)
	codec.String(c, &q.Run)
	codeSpace(c, &q.Space)
	codec.String(c, &q.Range.Prefix)
	codec.String(c, &q.Range.From)
	codec.Int(c, &q.Range.Limit)
	codec.Time(c, &q.Before)
	codec.Int(c, &q.Limit)
}

// Code writes or reads a.
func (a *Answer) Code(c *codec.Coder) {
	codeOutcome(c, &a.Outcome)
	codec.List(c, &a.Claimed.Runs, codeRun)
	codec.Time(c, &a.Claimed.Next)
	codec.List(c, &a.Runs, codeRun)
	codec.List(c, &a.Records, codeRecord)
	codec.List(c, &a.Pauses, codePause)
	codec.List(c, &a.Cells, func(c *codec.Coder, cell *stores.Cell) {
		codec.String(c, &cell.Key)
		codeCell(c, cell)
	})
	codec.Int(c, &a.Count)
	for _, n := range [...]*int{&a.Census.Running, &a.Census.Queued, &a.Census.Waiting, &a.Census.Paused} {
		codec.Int(c, n)
	}
	codec.Time(c, &a.Census.Oldest)
}

// CodeNotice writes or reads n.
func CodeNotice(c *codec.Coder, n *stores.Notice) {
	codec.Int(c, &n.Kind)
	codec.String(c, &n.Run)
	codec.String(c, &n.Root)
}

func codeCommit(c *codec.Coder, v *stores.Commit) {
	codec.Time(c, &v.Now)
	codec.List(c, &v.Cells, codeChange)
	codec.List(c, &v.Create, func(c *codec.Coder, v *stores.Create) {
		codeRun(c, &v.Run)
		codec.List(c, &v.Records, codeRecord)
		codec.Bool(c, &v.Lease)
		codec.String(c, &v.Series)
		codec.Int(c, &v.Place)
	})
	codec.Optional(c, &v.Update, codeUpdate)
	codec.List(c, &v.Mail, codeMail)
}

func codeUpdate(c *codec.Coder, u *stores.Update) {
	codec.String(c, &u.Run)
	codec.Int(c, &u.Token)
	codec.Int(c, &u.Seq)
	codec.List(c, &u.Records, codeRecord)
	codec.List(c, &u.Close, codec.String)
	codec.List(c, &u.Open, codePause)
	codec.List(c, &u.Tries, func(c *codec.Coder, t *stores.Try) {
		codec.List(c, &t.Cells, codeChange)
		codec.String(c, &t.Close)
		codec.List(c, &t.Records, codeRecord)
		codec.List(c, &t.Mail, codeMail)
	})
	codec.Bytes(c, &u.State)
	codec.String(c, &u.Program)
	codec.Bool(c, &u.Progress)
	codec.Optional(c, &u.Release, func(c *codec.Coder, r *stores.Release) {
		codec.String(c, &r.Status)
		codec.Time(c, &r.Wake)
		codec.Int(c, &r.Seen)
	})
}

func codeRecord(c *codec.Coder, r *stores.Record) {
	codec.String(c, &r.Key)
	codec.Bytes(c, &r.Value)
}

func codeMail(c *codec.Coder, m *stores.Mail) {
	for _, s := range [...]*string{&m.Run, &m.Key, &m.Nonce, &m.Answers} {
		codec.String(c, s)
	}
	codec.Bytes(c, &m.Body)
	codec.Bool(c, &m.Reopen)
}

func codeSpace(c *codec.Coder, s *stores.Space) {
	codec.String(c, &s.Tenant)
	codec.String(c, &s.Name)
}

func codeChange(c *codec.Coder, v *stores.Change) {
	codec.Int(c, &v.Op)
	codeSpace(c, &v.Space)
	codec.String(c, &v.Key)
	codec.Bytes(c, &v.Value)
	codec.Bytes(c, &v.Old)
	codec.Int(c, &v.Delta)
	codec.Int(c, &v.Limit)
}

func codeCursor(c *codec.Coder, v *stores.Cursor) {
	codec.Time(c, &v.Time)
	codec.String(c, &v.ID)
}

func codeRunFilter(c *codec.Coder, f *stores.RunFilter) {
	for _, s := range [...]*string{&f.ID, &f.Root, &f.Thread, &f.Start} {
		codec.String(c, s)
	}
	codec.Bool(c, &f.RootsOnly)
	codec.Optional(c, &f.Tenant, codec.String)
	codec.Optional(c, &f.Owner, codec.String)
	codec.List(c, &f.Statuses, codec.String)
	codec.Time(c, &f.Since)
	codec.Time(c, &f.Until)
	codec.Optional(c, &f.After, codeCursor)
	codec.Int(c, &f.Limit)
}

func codePauseFilter(c *codec.Coder, f *stores.PauseFilter) {
	codec.String(c, &f.ID)
	codec.String(c, &f.Root)
	codec.Optional(c, &f.Tenant, codec.String)
	codec.Optional(c, &f.After, codeCursor)
	codec.Int(c, &f.Limit)
}
