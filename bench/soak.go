package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"
)

const (
	soakRate = 40 // jobs a second
	// stormShare is the part of the soak that has kills. One process serves the rest.
	stormShare  = 0.4
	reloadEvery = 2 * time.Second
)

// soakSuite keeps one `agrun serve` under mixed load, kills and reloads. It fails if
// an order is paid, refunded or shipped a wrong number of times, if the server logs
// an error, or unless what the server holds levels off.
func soakSuite(b *bench) {
	bank := newBank()
	defer bank.Close()
	model := startCountingModel()
	defer model.Close()
	server := newSoakServer(b, "BANK_URL="+bank.URL, "MODEL_URL="+model.URL)
	defer server.kill()
	load := &soakLoad{server: server, bank: bank}

	began := time.Now()
	loaded, stopLoad := context.WithTimeout(context.Background(), b.soak)
	defer stopLoad()
	operated, stopOperator := context.WithCancel(context.Background())
	var clients, operator sync.WaitGroup
	clients.Go(func() { load.run(loaded) })
	operator.Go(func() { load.operate(operated) })

	kills, reloads := 0, 0
	for storm := time.Duration(stormShare * float64(b.soak)); time.Since(began) < storm; kills++ {
		time.Sleep(reloadEvery + rand.N(reloadEvery))
		reloads++
		load.reload(reloads)
		time.Sleep(rand.N(reloadEvery))
		server.kill()
		server.start()
	}
	var samples []sample
	for tick := 1; loaded.Err() == nil; tick++ {
		time.Sleep(reloadEvery / 4)
		if samples = append(samples, server.sample(began, load.keyed.Load())); tick%4 == 0 {
			reloads++
			load.reload(reloads)
		}
	}
	clients.Wait()
	server.awaitIdle()
	stopOperator()
	operator.Wait()

	header("Time", "Kills", "Reloads", "Orders", "Unknown outcomes", "Agent turns", "Searches", "Page views")
	row(b.soak.String(), strconv.Itoa(kills), strconv.Itoa(reloads), strconv.Itoa(len(bank.orders)),
		fmt.Sprint(load.unknown.Load()), fmt.Sprint(load.turns.Load()), fmt.Sprint(load.searches.Load()), fmt.Sprint(load.views.Load()))
	check(errors.Join(judge(samples), bank.audit(), load.faults.err(), server.faults.err()))
	fmt.Println("\nNothing was repeated or lost, and all four levelled off, the state but for its tombstones.")
}

// faults gathers what went wrong, so that the soak goes on and reports it all.
type faults struct {
	mu    sync.Mutex
	first []error
	count int
}

func (f *faults) add(format string, args ...any) {
	const shown = 10
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count++; f.count <= shown {
		f.first = append(f.first, fmt.Errorf(format, args...))
	}
}

func (f *faults) err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count > len(f.first) {
		return fmt.Errorf("%w\nand %d more", errors.Join(f.first...), f.count-len(f.first))
	}
	return errors.Join(f.first...)
}
