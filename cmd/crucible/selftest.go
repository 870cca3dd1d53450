package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/app"
	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/forge"
	"github.com/crucible-dev/crucible/internal/pack"
)

func (c *cli) selftestCommand() *cobra.Command {
	var repo string
	cmd := &cobra.Command{
		Use:     "selftest PACK",
		Short:   "Prove that a pack's judge fails on the default branch and passes with good.patch",
		Example: "  crucible selftest packs/acme/widgets/12 --repo acme/widgets",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.selftest(cmd.Context(), args[0], repo) },
	}
	cmd.Flags().StringVar(&repo, "repo", "", "the pack's `OWNER/REPO`, if the profile has several")
	return cmd
}

func (c *cli) selftest(ctx context.Context, dir, repoName string) error {
	judge, err := pack.Read(dir)
	if err != nil {
		return err
	}
	cfg, err := c.preview(ctx)
	if err != nil {
		return err
	}
	p := cfg.Profile
	repo, known := p.Repos[0], len(p.Repos) == 1
	if repoName != "" {
		name, _ := domain.ParseRepo(repoName)
		repo, known = p.Repo(name)
	}
	if !known {
		return fmt.Errorf("say with --repo which of the profile's repositories the pack is for: %v", p.RepoNames())
	}
	return c.inWorkshop(p, func(shop *app.Workshop, _ *forge.Client) error {
		spec := domain.NewTurnSpec(p, repo, "selftest-0-byhand", domain.TurnSelftest, domain.Key{Repo: repo.Name, Number: 1})
		spec.Pack, spec.Runner.Kind = judge, domain.RunnerLocal
		stop := c.showProgress(func() string { return "running the judge" })
		result, err := shop.Run(ctx, spec)
		if stop(); err != nil {
			return err
		}
		if result.Outcome != domain.OutcomeDone {
			return fmt.Errorf("%s failed its selftest: %s", dir, result.Detail)
		}
		printProof(c.out, *result.Proof)
		return nil
	})
}

// inWorkshop runs do with an engine of its own, in a folder that is gone afterwards.
func (c *cli) inWorkshop(p *domain.Profile, do func(*app.Workshop, *forge.Client) error) error {
	opts, _ := c.appOptions(slog.LevelError)
	dir, err := os.MkdirTemp("", "crucible-")
	if err != nil {
		return err
	}
	opts.StateDir = dir
	shop, client, err := app.OpenWorkshop(opts, p)
	if err == nil {
		err = do(shop, client)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
