// Command dbosrun is the peer's side of the command-line benchmarks: a process that
// makes durable POSTs through DBOS.
//
//	dbosrun DIR URL RUNS STEPS CHILDREN
package main

import (
	"log"
	"os"
	"strconv"

	"github.com/agrun/agrun/bench/peer"
)

func main() {
	config, err := peer.Synced(os.Args[1])
	check(err)
	d, err := peer.Launch(config, peer.Post(os.Args[2]))
	check(err)
	if children := number(5); children > 0 {
		check(d.Children(children))
	} else {
		check(d.Runs(number(3), number(4)))
	}
}

func number(arg int) int {
	n, err := strconv.Atoi(os.Args[arg])
	check(err)
	return n
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
