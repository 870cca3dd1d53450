package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/render"
)

func (c *cli) deployCommand() *cobra.Command {
	deploy := &cobra.Command{
		Use:   "deploy",
		Short: "Make the controller's Kubernetes manifests",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	deploy.AddCommand(c.renderCommand())
	return deploy
}

func (c *cli) renderCommand() *cobra.Command {
	var controller bool
	var out string
	cmd := &cobra.Command{
		Use:   "render --controller [--out DIR]",
		Short: "Write the manifests that the profile's deploy section describes",
		Long: `Write the manifests that the profile's deploy section describes, to stdout or to a folder.
It reads the working tree, and needs no cluster and no credential. A running controller commits
the same bytes to rendered/PROFILE/.`,
		Example: `  crucible deploy render --controller --out rendered/default
  crucible deploy render --controller | kubectl apply -f -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !controller {
				return errors.New("nothing to render: pass --controller")
			}
			config, err := c.preview(cmd.Context())
			if err != nil {
				return err
			}
			files, err := render.Controller(config.Name, config.Profile)
			if err != nil {
				return err
			}
			if out == "" {
				_, err = c.out.Write(render.Stream(files))
				return err
			}
			if err := writeManifests(out, files); err != nil {
				return fmt.Errorf("write the manifests: %w", err)
			}
			fmt.Fprintf(c.errOut, "Wrote %d files to %s. Commit them for Flux or Argo CD, or run: kubectl apply -k %[2]s\n", len(files), out)
			return nil
		},
	}
	cmd.Flags().BoolVar(&controller, "controller", false, "the controller's Deployment and all that it needs")
	cmd.Flags().StringVar(&out, "out", "", "folder to write, with a kustomization.yaml")
	_ = cmd.MarkFlagRequired("controller") // it fails only for an unknown flag
	return cmd
}

// writeManifests replaces what an earlier render left in dir, and never a person's file.
func writeManifests(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	present, err := fs.Glob(os.DirFS(dir), "*.yaml")
	if err != nil {
		return err
	}
	var stale []string
	for _, name := range present {
		path := filepath.Join(dir, name)
		data, err := os.ReadFile(path)
		switch _, wanted := files[name]; {
		case err != nil:
			return err
		case wanted && !render.IsOurs(data):
			return fmt.Errorf("%s was not rendered by Crucible, and would be lost: move it, or choose another folder", path)
		case !wanted && render.IsOurs(data):
			stale = append(stale, path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := renameio.WriteFile(filepath.Join(dir, name), files[name], 0o644); err != nil {
			return err
		}
	}
	for _, path := range stale {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}
