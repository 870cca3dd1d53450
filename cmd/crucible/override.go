package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/reconcile"
	"github.com/crucible-dev/crucible/state"
)

// override is a command that gives one order to each of some issues.
type override struct {
	reconcile.Override
	parkedFor string // in place of keys: every open issue parked for this reason
}

func (c *cli) overrideCommands() []*cobra.Command {
	approve, approval := c.overrideCommand(reconcile.VerbApprove, "Approve the pack on offer, so that its run may start", "approve 12 --digest 3f2a9c1b")
	approve.Flags().StringVar((*string)(&approval.Digest), "digest", "", "approve only the pack whose digest starts with `HEX`")

	park, parking := c.overrideCommand(reconcile.VerbPark, "Set issues aside until a person unparks them", `park 12 14 --reason "after the release"`)
	park.Flags().StringVar(&parking.Reason, "reason", "", "why, for whoever finds it parked")
	cobra.CheckErr(park.MarkFlagRequired("reason"))

	unpark, _ := c.overrideCommand(reconcile.VerbUnpark, "Lift parks, and carry on where the work stood", "unpark --parked-for failures")

	rescope, rescoping := c.overrideCommand(reconcile.VerbRescope, "Give up the present pack, and have a new one written", `rescope 12 --reason "test the public API"`)
	rescope.Flags().StringVar(&rescoping.Reason, "reason", "", "guidance for the agent that writes the new pack")

	bump, _ := c.overrideCommand(reconcile.VerbBump, "Move issues to the front of the queue", "bump acme/widgets#12")
	stop, _ := c.overrideCommand(reconcile.VerbStop, "End the turn under way and park; a run first publishes what it has kept", "stop 12")
	return []*cobra.Command{
		approve, park, unpark, rescope, bump, stop,
		c.switchCommand(reconcile.VerbPause, "Start no more paid turns"),
		c.switchCommand(reconcile.VerbResume, "Undo pause"),
	}
}

func (c *cli) overrideCommand(verb reconcile.Verb, short, example string) (*cobra.Command, *override) {
	o := &override{Override: reconcile.Override{Verb: verb}}
	cmd := &cobra.Command{
		Use:     string(verb) + " KEY...",
		Short:   short,
		Long:    short + ".\nA KEY is OWNER/REPO#N, the issue's URL, or its number when the profile has one repository.",
		Example: "  crucible " + example,
		Args: func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) == (o.parkedFor == "") {
				return errors.New("name the issues, by KEY or in one other way")
			}
			return nil
		},
		ValidArgsFunction: c.completeKeys(),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.atDesk(cmd.Context(), true, func(d *desk) error { return c.give(cmd.Context(), d, o, args) })
		},
	}
	if verb == reconcile.VerbUnpark || verb == reconcile.VerbRescope || verb == reconcile.VerbPark {
		cmd.Flags().StringVar(&o.parkedFor, "parked-for", "", "in place of keys, every open issue parked for this `REASON`: a code from inbox, or a person's own words")
		completeFlag(cmd, "parked-for", reconcile.Reasons())
	}
	return cmd, o
}

func (c *cli) give(ctx context.Context, d *desk, o *override, args []string) error {
	keys, err := o.keys(d.Store, args)
	if err == nil && o.Verb == reconcile.VerbApprove {
		o.Actor, err = c.approver(ctx, d)
	}
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		fmt.Fprintf(c.out, "no open issue is parked for %q\n", o.parkedFor)
		return nil
	}
	answers, err := d.ask(ctx, o.Override, keys...)
	for i, answer := range answers {
		w := c.out
		if answer.Refused {
			if w = c.errOut; err == nil {
				err = errReported
			}
		}
		fmt.Fprintln(w, keys[i], inert.Line(strings.ReplaceAll(answer.Text, "KEY`", keys[i].String()+"`")))
	}
	return err
}

func (o *override) keys(store *state.Store, args []string) (keys []domain.Key, err error) {
	if o.parkedFor != "" {
		return state.Query(store, func(r state.Reader) ([]domain.Key, error) { return r.ParkedFor(o.parkedFor) })
	}
	for _, arg := range args {
		key, keyErr := parseKey(store, arg)
		keys, err = append(keys, key), errors.Join(err, keyErr)
	}
	return keys, err
}

// approver is who `crucible approve` speaks for. Whoever can write the state folder runs the
// loop already, but a list of approvers names forge accounts, so then the forge is asked.
func (c *cli) approver(ctx context.Context, d *desk) (domain.Login, error) {
	p, err := d.inForce()
	if err != nil || len(p.Approval.Approvers) == 0 {
		return d.actor, err
	}
	var login domain.Login
	client, err := forge.New(p.Forge, c.env, forge.Options{})
	if err == nil {
		login, err = client.Whoami(ctx)
	}
	if err == nil && login == "" {
		err = errors.New("an App is not a person; approve on the pull request")
	}
	if err != nil {
		return "", fmt.Errorf("approval.approvers is set, so the forge token must show who you are: %w", err)
	}
	return login, nil
}

func (c *cli) switchCommand(verb reconcile.Verb, short string) *cobra.Command {
	o := reconcile.Override{Verb: verb}
	cmd := &cobra.Command{
		Use: string(verb), Short: short, Example: "  crucible " + string(verb), Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.atDesk(cmd.Context(), true, func(d *desk) error {
				text, err := d.insist(cmd.Context(), o)
				if err == nil {
					fmt.Fprintln(c.out, text)
				}
				return err
			})
		},
	}
	if verb == reconcile.VerbPause {
		cmd.Flags().StringVar(&o.Reason, "reason", "", "why, for whoever finds it paused")
	}
	return cmd
}
