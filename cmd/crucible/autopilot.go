package main

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/app"
	"github.com/crucible-dev/crucible/reconcile/controller"
	"github.com/crucible-dev/crucible/state"
)

// lockPatience outlasts those who hold the lock only in passing: a command that records an override,
// and a child that a killed controller had forked but that has not yet become its program.
const lockPatience = 3 * time.Second

func (c *cli) autopilotCommand() *cobra.Command {
	var once bool
	var listen, gatewayListen string
	cmd := &cobra.Command{
		Use:   "autopilot",
		Short: "Run the loop",
		Long: `Run the loop: find issues, rank them, write packs, wait for approval, run and open draft pull requests.
It can be stopped or killed at any moment, and takes up where it was.`,
		Example: `  crucible autopilot --listen :8080   # with the fleet page on loopback
  crucible autopilot --once           # one pass, as from cron`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts, err := c.appOptions(slog.LevelInfo)
			if err != nil {
				return err
			}
			if opts.Listen, opts.GatewayListen = listen, gatewayListen; once {
				opts.Mode = controller.Once
			}
			a, err := app.Open(cmd.Context(), opts)
			for limit := time.Now().Add(lockPatience); errors.Is(err, state.ErrLocked) && time.Now().Before(limit); {
				time.Sleep(lockPatience / 100)
				a, err = app.Open(cmd.Context(), opts)
			}
			if errors.Is(err, state.ErrLocked) {
				return fmt.Errorf("%w: stop that one, or give this one its own --state", err)
			}
			if err != nil {
				return err
			}
			defer a.Close()
			cfg := a.Controller.InForce()
			opts.Log.Info("started", "profile", cfg.Name, "revision", cfg.Revision.Short(), "daily_usd", cfg.Profile.Caps.Daily.Decimal(), "state", opts.StateDir)
			c.warnUncommitted(cmd.Context())
			if a.Web != nil {
				opts.Log.Info("serving the fleet page", "url", a.Web.URL())
			}
			if err := a.Run(cmd.Context()); err != nil {
				return err
			}
			return logWaiting(a, opts.Log)
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "poll, work until only people, caps or timers can move things, and exit")
	cmd.Flags().StringVar(&listen, "listen", "", "serve the fleet page, queries, /metrics and /healthz at `ADDR`")
	cmd.Flags().StringVar(&gatewayListen, "gateway-listen", "", "serve the gateway to turns on Kubernetes at `ADDR`")
	return cmd
}

// logWaiting says what a controller leaves behind, so that a pass that did nothing also says why.
func logWaiting(a *app.App, log *slog.Logger) error {
	return a.Store.View(func(r state.Reader) error {
		schedule, err := r.Plan(a.Controller.InForce().Profile, time.Now())
		for _, w := range schedule.Waiting {
			log.Info("waiting", "issues", w.Count, "reason", w.Reason, "meaning", w.Reason.Meaning())
		}
		log.Info("stopped", "spent_today_usd", schedule.Budget.Spent.Decimal())
		return err
	})
}
