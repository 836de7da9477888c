package ledger

import (
	"fmt"
	"time"

	"github.com/agrun/agrun/stores"
)

func (w *writer) commit(c *stores.Commit, out *stores.Outcome) error {
	w.now = micro(c.Now)
	if c.Now.IsZero() {
		w.now = micro(time.Now())
	}
	// Ids come first: two requests for one id carry the same first Token and Seq,
	// and the second must not pass for a resend.
	for i := range c.Create {
		run := &c.Create[i].Run
		if r := w.row(run.ID); r != nil && (run.Nonce == "" || r.Nonce != run.Nonce) {
			return fmt.Errorf("run %s: %w", run.ID, stores.ErrExists)
		}
	}
	u := c.Update
	if u != nil {
		if r := w.row(u.Run); r != nil && r.outcome != nil && r.updater == u.Token && r.Seq == u.Seq {
			*out = decode(r.outcome, codeOutcome)
			return nil
		}
	}
	w.changeCells(c.Cells)
	if err := w.create(c.Create); err != nil {
		return err
	}
	var updated *row
	if u != nil {
		updated = w.row(u.Run)
		if updated == nil || !updated.leased() || updated.Token != u.Token || updated.Seq+1 != u.Seq {
			return fmt.Errorf("run %s: %w", u.Run, stores.ErrFenced)
		}
		if err := w.update(updated, u, out); err != nil {
			return err
		}
	}
	for i := range c.Mail {
		out.Mail = append(out.Mail, w.deliver(&c.Mail[i]))
	}
	if updated != nil {
		out.Inbox, out.Status = updated.Mail, updated.Status
		updated.outcome = encode(out, codeOutcome)
	}
	return nil
}

func (w *writer) create(creates []stores.Create) error {
	if len(creates) == 0 {
		return nil
	}
	counter := key{tableNumber}
	number := readNumber(w.tx.Get(counter))
	for i := range creates {
		c := &creates[i]
		if r := w.row(c.Run.ID); r != nil && r.stored.status != "" {
			continue // a resend
		} else if r != nil || w.taken(c.Run.ID) || !w.takePlace(c) {
			return fmt.Errorf("run %s: %w", c.Run.ID, stores.ErrExists)
		}
		if err := w.needProgram(c.Run.Program); err != nil {
			return err
		}
		number++
		r := w.track(&row{Run: c.Run, number: number})
		if r.Root == "" {
			r.Root = r.ID
		}
		r.Created, r.Updated = w.now, w.now
		r.Token, r.Seq, r.Mail, r.Crashes = 0, 0, 0, 0
		r.enqueue(w.now)
		if c.Lease {
			w.grant(r, 0)
		}
		w.putRecords(r, c.Records)
	}
	w.tx.Put(counter, key(nil).number(number))
	return nil
}

// takePlace reports whether c is in no series, or is the latest in it.
func (w *writer) takePlace(c *stores.Create) bool {
	if c.Series == "" {
		return true
	}
	raise := stores.Change{Op: stores.Add, Space: stores.SeriesSpace(), Key: c.Series}
	last, _ := w.cell(&raise)
	if raise.Delta = c.Place - last.Count; raise.Delta > 0 {
		w.changeCells([]stores.Change{raise})
	}
	return raise.Delta > 0
}

func (w *writer) needProgram(program string) error {
	if !w.tx.Has(w.spaceKey(stores.ProgramSpace()).last(program)) {
		return fmt.Errorf("program %s: %w", program, stores.ErrNoProgram)
	}
	return nil
}

func (w *writer) update(r *row, u *stores.Update, out *stores.Outcome) error {
	if u.Program != "" {
		if err := w.needProgram(u.Program); err != nil {
			return err
		}
		r.Program = u.Program
	}
	r.Seq, r.updater, r.Updated, r.dirty = u.Seq, u.Token, w.now, true
	if u.State != nil {
		r.State = u.State
	}
	if u.Progress {
		r.Crashes = 0
	}
	w.putRecords(r, u.Records)
	for _, id := range u.Close {
		w.closePause(id)
	}
	for i := range u.Open {
		w.openPause(&u.Open[i])
	}
	for i := range u.Tries {
		out.Tries = append(out.Tries, w.try(r, &u.Tries[i]))
	}
	if u.Release != nil {
		w.settle(r, u.Release)
	}
	return nil
}

func (w *writer) putRecords(r *row, records []stores.Record) {
	for _, rec := range records {
		if k := w.runKey(r.number).tag(partRecord).last(rec.Key); rec.Value == nil {
			w.tx.Delete(k)
		} else {
			w.tx.Put(k, rec.Value)
		}
	}
}

func (w *writer) try(r *row, t *stores.Try) bool {
	for i := range t.Cells {
		if !w.holds(&t.Cells[i]) {
			return false
		}
	}
	if t.Close != "" && !w.closePause(t.Close) {
		return false
	}
	w.changeCells(t.Cells)
	w.putRecords(r, t.Records)
	for i := range t.Mail {
		w.deliver(&t.Mail[i])
	}
	return true
}

func (w *writer) settle(r *row, rel *stores.Release) {
	r.release()
	if rel.Status == stores.Running || rel.Status == stores.Waiting && r.Mail > rel.Seen {
		r.enqueue(w.now)
		return
	}
	r.Status = rel.Status
	if r.Status.Ended() {
		w.closePausesOf(r)
	} else if !rel.Wake.IsZero() {
		r.Wake = micro(rel.Wake)
	}
	w.tell(stores.Notice{Kind: stores.NoticeSettled, Run: r.ID, Root: r.Root}, w.session)
}

func (w *writer) deliver(m *stores.Mail) stores.Delivery {
	r := w.row(m.Run)
	if r == nil {
		return stores.NoRun
	}
	usedKey := func() key { return w.runKey(r.number).tag(partMailKey).last(m.Key) }
	if m.Key != "" {
		if nonce := w.tx.Get(usedKey()); nonce != nil && m.Nonce != "" && string(nonce) == m.Nonce {
			return stores.Delivered
		} else if nonce != nil {
			return stores.Duplicate
		}
	}
	if r.Status.Ended() && !m.Reopen {
		return stores.RunEnded
	}
	if m.Answers != "" && !w.closePause(m.Answers) {
		return stores.NotOpen
	}
	if m.Key != "" {
		w.tx.Put(usedKey(), []byte(m.Nonce))
	}
	r.Mail++
	r.dirty = true
	w.tx.Put(w.runKey(r.number).tag(partRecord).last(stores.MailKey(r.Mail)), m.Body)
	if r.Status != stores.Running {
		r.enqueue(w.now)
	} else if s := w.state.sessions[r.holder]; s != nil && s.notify != nil {
		w.notices = append(w.notices, notice{s.notify, stores.Notice{Kind: stores.NoticeMail, Run: r.ID, Root: r.Root}})
	}
	return stores.Delivered
}
