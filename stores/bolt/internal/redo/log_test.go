package redo

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/agrun/agrun/stores/bolt/internal/disk"
)

func testID() ID { return ID([]byte("01234567")) }

// Whatever the files held on earlier turns, opening gives the frames still needed.
func TestTurnsAndRestarts(t *testing.T) {
	for seed := range uint64(5) {
		r, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		var payloads [][]byte
		var after, turned int
		for range 10 {
			l, frames, err := Open(dir, testID(), uint64(after), disk.Hooks{})
			if err != nil || len(frames) != len(payloads)-after {
				t.Fatalf("seed %d: got %d of %d frames, %v", seed, len(frames), len(payloads)-after, err)
			}
			for i, f := range frames {
				if !bytes.Equal(f.Payload, payloads[after+i]) {
					t.Fatalf("seed %d: frame %d is wrong", seed, f.Number)
				}
			}
			for range r.IntN(20) {
				if len(payloads) > turned && r.IntN(5) == 0 {
					after, turned = turned, len(payloads)
					l.Turn()
				}
				// Each payload quotes a frame, as a stored copy of the log would.
				payload := appendFrame(make([]byte, r.IntN(1<<r.IntN(17))), testID(), 999, []byte("quoted"), 0)
				payloads = append(payloads, payload)
				err = errors.Join(err, l.Append(uint64(len(payloads)), payload))
			}
			if err := errors.Join(err, l.Close()); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestGapAtTheEndOfTheOlderFile(t *testing.T) {
	dir := t.TempDir()
	older := appendFrame(nil, testID(), 1, []byte("one"), 0)
	older = appendFrame(older, testID(), 2, []byte("two"), int64(len(older)))
	paths := Paths(dir)
	if err := errors.Join(os.WriteFile(paths[0], older[:len(older)-1], 0o600), os.WriteFile(paths[1], appendFrame(nil, testID(), 3, []byte("three"), 0), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Open(dir, testID(), 0, disk.Hooks{}); !errors.Is(err, disk.ErrDamaged) || !bytes.Contains([]byte(err.Error()), []byte(paths[0])) {
		t.Fatalf("got %v", err)
	}
}

// Any bytes may surround a frame, which is found all the same; and whatever is
// found is exactly a frame.
func FuzzScan(f *testing.F) {
	f.Add([]byte(nil), []byte("payload"), []byte(nil))
	f.Add([]byte("01234567\x01\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff...."), []byte("01234567"), []byte("0123456"))
	f.Add(appendFrame(nil, testID(), 1, []byte("x"), 0), []byte{0}, appendFrame(nil, testID(), 3, []byte("y"), 0))
	f.Fuzz(func(t *testing.T, before, payload, after []byte) {
		file := append(appendFrame(bytes.Clone(before), testID(), 2, payload, int64(len(before))), after...)
		found := len(payload) == 0
		for _, frame := range scan(file, testID()) {
			if !bytes.HasPrefix(file[frame.offset:], appendFrame(nil, testID(), frame.Number, frame.Payload, frame.offset)) {
				t.Fatalf("made up a frame at %d", frame.offset)
			}
			found = found || frame.offset == int64(len(before)) && bytes.Equal(frame.Payload, payload)
		}
		if !found {
			t.Fatal("missed the frame")
		}
	})
}

// Whatever overwrites part of a log or cuts it short, opening gives every frame that
// was acknowledged, or refuses.
func FuzzDamage(f *testing.F) {
	f.Add([]byte("first"), []byte("last"), uint16(0), []byte(nil), false)
	f.Add([]byte("first"), []byte("last"), uint16(2*headerSize+6), []byte("x"), false)
	f.Add([]byte("first"), []byte("01234567"), uint16(headerSize+5), []byte(nil), true)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, first, last []byte, offset uint16, scribble []byte, cut bool) {
		if len(first) == 0 || len(last) == 0 {
			return
		}
		file := appendFrame(nil, testID(), 1, first, 0)
		file = appendFrame(file, testID(), 2, last, int64(len(file)))
		at, whole := int(offset)%len(file), bytes.Clone(file)
		if copy(file[at:], scribble); cut {
			file = file[:at]
		}
		if err := errors.Join(os.WriteFile(Paths(dir)[0], file, 0o600), os.WriteFile(newWitness(dir).path, appendTestimony(nil, testID(), 2), 0o600)); err != nil {
			t.Fatal(err)
		}
		l, frames, err := Open(dir, testID(), 0, disk.Hooks{})
		if err == nil {
			err = l.Close()
		}
		if (err == nil) != bytes.Equal(file, whole) || err == nil && (!bytes.Equal(frames[0].Payload, first) || !bytes.Equal(frames[1].Payload, last)) {
			t.Fatalf("got %v, %v", frames, err)
		}
	})
}
