package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/app"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/gateway"
	"github.com/crucible-dev/crucible/internal/inert"
)

// finding is the result of one of doctor's checks.
type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"` // when not OK: the cause and the remedy
}

type doctor struct {
	*cli
	asJSON   bool
	findings []finding
}

func (c *cli) doctorCommand() *cobra.Command {
	d := &doctor{cli: c}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the credentials, the sandbox, the agent, and each repository's setup and tests",
		Long: `Check the forge token's access, the models, the sandbox and the agent program, and that each repository's
setup and test pass in the sandbox. It spends nothing and writes nothing, and exits 1 if a check fails.`,
		Example: "  crucible doctor --profile quick",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&d.asJSON, "json", false, "print JSON")
	return cmd
}

func (d *doctor) run(ctx context.Context) error {
	cfg, err := d.preview(ctx)
	if d.report("profile "+d.profile, err) {
		for _, warning := range profile.Warnings(cfg.Profile) {
			fmt.Fprintln(d.errOut, "warning:", inert.Line(warning))
		}
		d.checkModels(ctx, cfg.Profile)
		if err := d.inWorkshop(cfg.Profile, func(shop *app.Workshop, client *forge.Client) error {
			d.checkRepos(ctx, cfg.Profile, shop, client)
			return nil
		}); err != nil {
			d.report("forge credential", err)
		}
	}
	if d.asJSON {
		if err := printJSON(d.out, d.findings); err != nil {
			return err
		}
	}
	for _, f := range d.findings {
		if !f.OK {
			return errReported
		}
	}
	return nil
}

func (d *doctor) report(check string, err error) (ok bool) {
	f, line := finding{Check: check, OK: true}, "ok    "+check
	if err != nil {
		f.OK, f.Detail = false, err.Error()
		line = "FAIL  " + check + "\n      " + strings.ReplaceAll(strings.TrimSpace(inert.Text(f.Detail)), "\n", "\n      ")
	}
	if d.findings = append(d.findings, f); !d.asJSON {
		fmt.Fprintln(d.out, line)
	}
	return f.OK
}

func (d *doctor) checkModels(ctx context.Context, p *domain.Profile) {
	gate := gateway.New(gateway.Options{Env: d.env, Log: d.logger(slog.LevelError)})
	d.report(fmt.Sprintf("ranker: %s on %s", p.Ranker.Model, p.Ranker.Provider), gate.Check(ctx, p.Ranker))
	d.report(fmt.Sprintf("agent: %s on %s", p.Agent.Model.Model, p.Agent.Provider), gate.Check(ctx, p.Agent.Model))
}

func (d *doctor) checkRepos(ctx context.Context, p *domain.Profile, shop *app.Workshop, client *forge.Client) {
	login, err := client.Whoami(ctx)
	if !d.report("forge credential at "+p.Forge.APIURL, err) {
		return
	}
	written := map[domain.Repo]bool{}
	for _, repo := range p.Repos {
		if !d.report(fmt.Sprintf("%s: can be read", repo.Name), checkReadable(ctx, client, repo.Name)) {
			continue
		}
		// An App's permissions are its installation's, which no request about a person reveals.
		for _, target := range []domain.Repo{repo.PushRepo(), p.ApprovalRepo(repo.Name)} {
			if login != "" && !written[target] {
				written[target] = true
				d.report(fmt.Sprintf("%s: %s can push", target, login), checkWritable(ctx, client, target, login))
			}
		}
		if p.Runner.Kind == domain.RunnerKubernetes {
			fmt.Fprintf(d.errOut, "not checked: the agent, setup and test of %s, which run in the cluster; `crucible status` reports their trouble\n", repo.Name)
			continue
		}
		stop := d.showProgress(func() string { return fmt.Sprintf("%s: running setup and test", repo.Name) })
		err := shop.CheckRepo(ctx, domain.NewTurnSpec(p, repo, "scope-0-doctor", domain.TurnScope, domain.Key{Repo: repo.Name, Number: 1}))
		stop()
		d.report(fmt.Sprintf("%s: sandbox, agent program, setup and test", repo.Name), err)
	}
}

func checkReadable(ctx context.Context, client *forge.Client, repo domain.Repo) error {
	info, err := client.Repo(ctx, repo)
	switch {
	case errors.Is(err, domain.ErrNotFound):
		return fmt.Errorf("%w: check the name, and give the token access to the repository", err)
	case err == nil && info.Archived:
		return errors.New("it is archived: unarchive it, or take it out of `repos`")
	default:
		return err
	}
}

func checkWritable(ctx context.Context, client *forge.Client, repo domain.Repo, login domain.Login) error {
	can, err := client.CanWrite(ctx, repo, login)
	if err == nil && !can {
		err = errors.New("give that account write access, or name repositories that it can write to in `repos[].push_to` and `approval.repo`")
	}
	return err
}
