package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/cmd/agrun/internal/hub"
)

func (c *cli) hubCommand() *cobra.Command {
	const files = "\n\nSNAPSHOTS is a file from `agrun describe --json`, or a folder of .json files.\nRECORDS is a file from `agrun records export`, or a folder of .jsonl files."
	var html, listen string
	show := &cobra.Command{
		Use:   "show SNAPSHOTS RECORDS",
		Short: "Sum a mesh up, or write it as one HTML file",
		Args:  cobra.ExactArgs(2),
		RunE:  func(_ *cobra.Command, args []string) error { return c.hubShow(args[0], args[1], html) },
	}
	show.Flags().StringVar(&html, "html", "", "write a page that needs no other file to `FILE`")
	ui := &cobra.Command{
		Use:   "ui SNAPSHOTS RECORDS",
		Short: "Serve a mesh's page, following its files",
		Args:  cobra.ExactArgs(2),
		RunE:  func(cmd *cobra.Command, args []string) error { return c.hubUI(cmd.Context(), args[0], args[1], listen) },
	}
	ui.Flags().StringVar(&listen, "listen", "127.0.0.1:8090", "the loopback `ADDR` to listen on")
	show.Long, ui.Long = show.Short+files, ui.Short+files
	cmd := group("hub", "See a mesh's topology, traces, contracts and stable model steps")
	cmd.ResetFlags() // it needs no app
	cmd.AddCommand(show, ui)
	return cmd
}

func (c *cli) noteDamage(h *hub.Hub) {
	for _, text := range h.Damage {
		c.note("left out: %s", text)
	}
	if more := h.Damaged - len(h.Damage); more > 0 {
		c.note("left out: %d more", more)
	}
}

func (c *cli) hubShow(snapshots, records, html string) error {
	h, err := hub.Load(snapshots, records, html != "")
	if err != nil {
		return usagef("%w", err)
	}
	if c.noteDamage(h); h.Damaged > 0 && len(h.Applications) == 0 {
		return usagef("nothing could be read\n    give the snapshots first, and then the records")
	}
	if html != "" {
		var document bytes.Buffer
		if err := h.WriteHTML(&document); err != nil {
			return err
		}
		if err := os.WriteFile(html, document.Bytes(), 0o666); err != nil {
			return usagef("%w", err)
		}
		c.note("wrote %s (applications: %d, runs: %d)", html, len(h.Applications), h.Runs)
	}
	if c.json {
		return c.printJSON(h)
	}
	if html == "" {
		_, err = io.WriteString(c.stdout, printable(h.Text()))
	}
	return err
}

func (c *cli) hubUI(ctx context.Context, snapshots, records, listen string) error {
	if !isLoopback(listen) {
		return usagef("the hub shows every tenant's runs and has no caller, so it listens only on loopback\n    to share it, write a file with: agrun hub show --html FILE")
	}
	handler := &hub.Server{Snapshots: snapshots, Records: records, Loaded: c.noteDamage}
	if _, err := handler.Refresh(); err != nil {
		return usagef("%w", err)
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return usagef("%w\n    choose another address with --listen", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // it only reads, so nothing is cut short
	c.note("listening on http://%s", l.Addr())
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
