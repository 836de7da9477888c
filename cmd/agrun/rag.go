package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/interp"
	"github.com/agrun/agrun/stdlib/rag"
)

// A ragFunc is a subcommand of `agrun rag`, once the app has loaded.
type ragFunc func(ctx context.Context, a *app, args []string) error

func (c *cli) ragCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rag", Short: "Index, search and evaluate the app's knowledge bases", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	path := cmd.PersistentFlags().String("app", defaultApp, "the app's `FILE`")
	add := func(sub *cobra.Command, run ragFunc) *cobra.Command {
		sub.RunE = func(sub *cobra.Command, args []string) error {
			a, err := c.load(*path)
			if err != nil {
				return err
			}
			err = run(sub.Context(), a, args)
			if a.engine != nil {
				a.close()
			}
			if unfinished, ok := errors.AsType[*rag.RunError](err); ok {
				return a.report(unfinished.Run)
			}
			if err != nil && sub.Context().Err() != nil {
				return errors.New("interrupted; the last good index stands")
			}
			return err
		}
		cmd.AddCommand(sub)
		return sub
	}

	add(&cobra.Command{
		Use: "index [NAME]", Short: "Bring an index up to date now, or all of them", Args: cobra.MaximumNArgs(1),
	}, ragIndex)

	var topK int
	search := add(&cobra.Command{
		Use: "search NAME QUERY", Short: "Print the passages that answer a question", Args: cobra.MinimumNArgs(2),
		Example: "  agrun rag search policy \"how long do refunds take\"\n  agrun rag search manual -- --force",
	}, func(ctx context.Context, a *app, args []string) error {
		return ragSearch(ctx, a, args[0], strings.Join(args[1:], " "), topK)
	})
	search.Flags().IntVarP(&topK, "top-k", "k", 0, "print at most `N` passages (default: the declared top_k)")
	search.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w\nif that is part of the query, put -- before the query", err)
	})

	var queries, qrels string
	eval := add(&cobra.Command{
		Use: "eval NAME --queries FILE --qrels FILE", Short: "Score the ranking against judged questions", Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, a *app, args []string) error {
		return ragEval(ctx, a, args[0], queries, qrels)
	})
	eval.Flags().StringVar(&queries, "queries", "", "the questions: a JSON Lines `FILE` with _id and text")
	eval.Flags().StringVar(&qrels, "qrels", "", "the judgements: a `FILE` of query id, document id and score, with tabs between")
	return cmd
}

// withBase gives use a knowledge base, and shows the progress of any indexing.
// The store is opened only if a connector must run.
func (a *app) withBase(ctx context.Context, name string, use func(*rag.Handle) error) error {
	bar := newIndexBar(a.cli, name)
	h, err := rag.Open(a.program, name, rag.Options{
		StateDir: a.stateDir(), Progress: bar.show,
		Engine: func() (*interp.Engine, error) {
			if a.engine != nil {
				return a.engine, nil
			}
			if err := a.open(ctx, interp.Options{}); err != nil {
				return nil, err
			}
			return a.engine, nil
		},
		Observe: func(ev interp.Event) {
			if ev.Type == interp.Printed || ev.Type == interp.Progress || ev.Type == interp.Retrying {
				a.cli.note("%s", ev.Text)
			}
		},
	})
	if err != nil {
		return err
	}
	defer h.Close()
	defer bar.clear()
	return use(h)
}

// noteReport tells what a search did to the index, and what it could not read.
func (c *cli) noteReport(name string, r rag.Report) {
	if r.Updated() {
		c.note("indexed %s: %s", name, r)
	}
	for _, warning := range r.Warnings {
		c.note("%s: %s", name, warning)
	}
}

func (c *cli) noteSpend(spend interp.Spend) {
	if spent := spendLine(spend); spent != "" && !c.json {
		c.note("spent %s", spent)
	}
}

// An indexed is one knowledge base in the JSON of `agrun rag index`.
type indexed struct {
	Name string `json:"name"`
	*rag.Report
	Spend interp.Spend `json:"spend"`
}

func ragIndex(ctx context.Context, a *app, names []string) error {
	if len(names) == 0 {
		for _, b := range rag.Bases(a.program) {
			names = append(names, b.Name)
		}
	}
	if len(names) == 0 {
		names = []string{""} // to be told how to declare one
	}
	c, all := a.cli, []indexed{}
	var failures []error
	unread := false
	for _, name := range names {
		var result rag.Result
		var base *rag.Base
		err := a.withBase(ctx, name, func(h *rag.Handle) (err error) {
			base = h.Base()
			result, err = h.Index(ctx)
			return err
		})
		if err != nil {
			// One that fails does not keep the others from being indexed.
			failures = append(failures, err)
			continue
		}
		one, summary := indexed{Name: name, Spend: result.Spend}, "indexed"
		if report := result.Report; base.Folder != "" {
			for _, p := range report.Problems {
				c.note("%s: %s", name, p)
			}
			unread = unread || len(report.Problems) > 0
			report.Problems = append([]rag.Problem{}, report.Problems...)
			one.Report, summary = &report, strings.TrimSuffix(report.String()+"; "+report.LeftOut(), "; ")
			if report.Chunks == 0 {
				c.note("%s: the folder %s has no documents to search", name, base.Folder)
			}
		} else if !base.CanIndex() {
			summary = "nothing to do, as it has no index function"
		}
		if all = append(all, one); !c.json {
			_, err = fmt.Fprintf(c.stdout, "%s: %s\n", name, summary)
			failures = append(failures, err)
		}
		c.noteSpend(result.Spend)
	}
	if c.json && len(all) > 0 {
		failures = append(failures, c.printJSON(all))
	}
	if err := errors.Join(failures...); err != nil || !unread {
		return err
	}
	return &exitError{status: exitFailed}
}

func ragEval(ctx context.Context, a *app, name, queriesPath, qrelsPath string) error {
	if queriesPath == "" || qrelsPath == "" {
		return usagef("eval needs --queries FILE and --qrels FILE\nsee: agrun rag eval --help")
	}
	var s rag.Scores
	var report rag.Report
	err := a.withBase(ctx, name, func(h *rag.Handle) (err error) {
		s, report, err = h.Evaluate(ctx, queriesPath, qrelsPath)
		return err
	})
	if err != nil {
		return err
	}
	if a.cli.noteReport(name, report); s.Recall == 0 {
		a.cli.note("no relevant document was found; the qrels must name each by its _id, its path or its source")
	}
	if a.cli.json {
		return a.cli.printJSON(s)
	}
	_, err = fmt.Fprintf(a.cli.stdout, "queries    %d\nnDCG@10    %.4f\nrecall@10  %.4f\nMRR@10     %.4f\nlatency    %.2f ms median, %.2f ms p95\n",
		s.Queries, s.NDCG, s.Recall, s.MRR, s.P50, s.P95)
	return err
}
