// Command embed is an HTTP service with an agrun engine inside it.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/serve"
	"github.com/agrun/agrun/stores/bolt"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	state := flag.String("state", ".agrun", "where runs are kept")
	dir := flag.String("app", "", "a folder to load the app from, in place of the built-in one")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *listen, *state, *dir)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, listen, state, dir string) error {
	s := &service{dir: dir, shop: newShop()}
	program, err := s.load()
	if err != nil {
		return err
	}
	store, err := bolt.Open(state, bolt.Options{})
	if err != nil {
		return err
	}
	if s.engine, err = interp.Open(ctx, store, program, interp.Options{StateDir: state}); err != nil {
		return errors.Join(err, store.Close())
	}
	s.listeners = serve.New(s.engine, serve.Options{})
	go s.engine.Work(ctx)    // timers, and runs that an earlier process left
	go s.listeners.Work(ctx) // triggers, and the listeners' own upkeep

	// The app's listeners answer /mcp and /health. Any other path goes to our routes.
	server := &http.Server{Handler: s.listeners.Middleware(s.routes()), ReadHeaderTimeout: 10 * time.Second}
	l, err := s.listeners.Listen(listen) // which refuses other addresses than loopback while /mcp has no caller
	if err == nil {
		err = serveUntil(ctx, server, l)
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return errors.Join(err, s.engine.Close(closing), server.Shutdown(closing), store.Close())
}

func serveUntil(ctx context.Context, server *http.Server, l net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	log.Printf("listening on http://%s", l.Addr())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}
