package link

import (
	"context"
	"crypto/sha256"
	"testing"
)

func TestABurstOfTenantsLeavesFewServers(t *testing.T) {
	p := &Pool{conns: map[[sha256.Size]byte]*conn{}}
	for i := range byte(100) {
		c := &conn{address: &Address{Name: "files"}, users: 1}
		c.life, c.end = context.WithCancelCause(t.Context())
		p.conns[[sha256.Size]byte{i}] = c
	}
	for _, c := range p.conns {
		p.release(c)
	}
	alive := 0
	for _, c := range p.conns {
		if c.life.Err() == nil {
			alive++
		}
	}
	if alive != maxIdle {
		t.Errorf("%d unused servers are left, want %d", alive, maxIdle)
	}
}
