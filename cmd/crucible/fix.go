package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

func (c *cli) scopeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scope --propose KEY",
		Short:   "Have a pack written for one issue, test it and offer it for approval",
		Example: "  crucible scope --propose 12",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.byHand(cmd.Context(), args[0], func(d *desk, key domain.Key) error {
				order, reached := wishFor(reconcile.WishScope)
				is, err := c.pursue(cmd.Context(), d, key, order, reached)
				if err != nil {
					return err
				}
				if is.Fix != nil {
					fmt.Fprintln(c.out, key, "already has its pull request:", is.Fix.URL)
					return nil
				}
				return printOffer(c.out, d.Store, is)
			})
		},
	}
	cmd.Flags().Bool("propose", false, "offer the pack as a draft pull request")
	cobra.CheckErr(cmd.MarkFlagRequired("propose"))
	return cmd
}

func (c *cli) fixCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fix KEY",
		Short:   "Take one issue to its draft pull request, asking you to approve its pack",
		Example: "  crucible fix https://github.com/acme/widgets/issues/12",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.byHand(cmd.Context(), args[0], func(d *desk, key domain.Key) error { return c.fix(cmd.Context(), d, key) })
		},
	}
}

func (c *cli) fix(ctx context.Context, d *desk, key domain.Key) error {
	order, offered := wishFor(reconcile.WishScope)
	is, err := c.pursue(ctx, d, key, order, offered)
	if err != nil {
		return err
	}
	if is.Park != nil {
		return parked(is)
	}
	if is.Fix == nil && is.Pack.Approval == nil {
		if approved, err := c.askApproval(ctx, d, is); err != nil || !approved {
			return err
		}
	}
	order, _ = wishFor(reconcile.WishFix)
	if is, err = c.pursue(ctx, d, key, order, delivered(func(is *reconcile.Issue) bool { return is.Fix != nil })); err == nil {
		fmt.Fprintf(c.out, "%s has its draft pull request, for %s in all: %s\n", key, is.Spent, is.Fix.URL)
	}
	return err
}

// delivered also waits for our comments to be posted, unless GitHub is in the way.
func delivered(reached func(*reconcile.Issue) bool) func(*reconcile.Issue) bool {
	return func(is *reconcile.Issue) bool { return reached(is) && (len(is.Outbox) == 0 || is.Retry.Deferrals > 0) }
}

// askApproval approves the very pack that it showed, and only on a clear yes.
func (c *cli) askApproval(ctx context.Context, d *desk, is *reconcile.Issue) (bool, error) {
	if err := printOffer(c.out, d.Store, is); err != nil {
		return false, err
	}
	yes, err := confirm(ctx, c.in, c.errOut, "Approve this pack and run it?")
	if err != nil || !yes {
		fmt.Fprintf(c.out, "Not approved. The pack stays on offer; `crucible fix %s` asks again.\n", is.Key)
		return false, err
	}
	actor, err := c.approver(ctx, d)
	if err == nil {
		_, err = d.insist(ctx, reconcile.Override{Verb: reconcile.VerbApprove, Actor: actor, Digest: is.Pack.Digest}, is.Key)
	}
	return err == nil, err
}

func confirm(ctx context.Context, in io.Reader, prompt io.Writer, question string) (bool, error) {
	fmt.Fprintf(prompt, "\n%s [y/N] ", question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // the end of the input is a no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		return false, errors.New("interrupted")
	}
}

// printOffer shows all that an approval covers.
func printOffer(w io.Writer, store *state.Store, is *reconcile.Issue) error {
	offer := is.Pack
	pack, err := state.Query(store, func(r state.Reader) (*domain.Pack, error) { return r.Pack(is.Key, offer.Digest) })
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "\nPack %s for %s: %s\n", offer.Digest.Short(), is.Key, inert.Line(is.Upstream.Title))
	printQuoted(w, "pack.yaml", string(pack.Source))
	for _, f := range pack.Files {
		printQuoted(w, "files/"+f.Path, string(f.Data))
	}
	printProof(w, *offer.Proof)
	if is.PackOutdated() {
		fmt.Fprintln(w, "The issue has been edited since; a run would see the old text.")
	}
	fmt.Fprintf(w, "Price: at most %s for the run, and %s with %d review rounds.\nOffer: %s\n", offer.Terms.Run, offer.Terms.Ceiling, offer.Terms.Rounds, offer.Offer.URL)
	return nil
}

func printProof(w io.Writer, proof domain.Proof) {
	if strings.TrimSpace(proof.Before.Output) == "" {
		fmt.Fprintf(w, "\nThe judge prints nothing on %s.\n", proof.Base.Short())
	} else {
		printQuoted(w, "the judge on "+proof.Base.Short(), proof.Before.Output)
	}
	if before, after := proof.Before.Score, proof.After.Score; before != nil && after != nil {
		fmt.Fprintf(w, "\nSelftest: it scores %g on the base, and %g with good.patch.\n", *before, *after)
		return
	}
	fmt.Fprintln(w, "\nSelftest: it fails on the base, and passes with good.patch.")
}

// printQuoted marks each line of an agent's text, so that none can pass for ours.
func printQuoted(w io.Writer, title, text string) {
	const most = 16 << 10
	fmt.Fprintf(w, "\n%s\n", inert.Line(title))
	for line := range strings.Lines(inert.Text(inert.Head(text, most))) {
		fmt.Fprintf(w, "  │ %s\n", strings.TrimSuffix(line, "\n"))
	}
	if len(text) > most {
		fmt.Fprintf(w, "  (%d more bytes are not shown here)\n", len(text)-most)
	}
}
