package main

import (
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/gitstate/profile"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/schema"
)

// validation is the answer of validate.
type validation struct {
	Valid    bool                `json:"valid"`
	Profiles []profileValidation `json:"profiles"`
}

type profileValidation struct {
	Name     string         `json:"name"`
	Valid    bool           `json:"valid"`
	Errors   []schema.Fault `json:"errors"`
	Warnings []string       `json:"warnings"`
}

func (c *cli) validateCommand() *cobra.Command {
	var asJSON, editorSchema bool
	cmd := &cobra.Command{
		Use:   "validate [PROFILE...]",
		Short: "Check profiles",
		Long: `Check every profile in the config repo's working tree, or those named, against the built-in schema
and the folder's own schema.cue. It exits 1 if one is invalid; warnings do not count.`,
		Example: `  crucible validate
  crucible validate cluster --json
  crucible validate --json-schema > profile.schema.json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if editorSchema {
				data, err := profile.JSONSchema()
				if err == nil {
					_, err = c.out.Write(data)
				}
				return err
			}
			source, err := c.source()
			if err != nil {
				return err
			}
			tree, err := source.Tree(cmd.Context())
			if err != nil {
				return err
			}
			if len(names) == 0 && (cmd.Flags().Changed("profile") || c.env("CRUCIBLE_PROFILE") != "") {
				names = []string{c.profile}
			}
			return c.reportValidation(c.validateProfiles(tree, names), asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole answer as JSON")
	cmd.Flags().BoolVar(&editorSchema, "json-schema", false, "print the JSON Schema for editors, and check nothing")
	return cmd
}

func (c *cli) validateProfiles(tree fs.FS, names []string) validation {
	if len(names) == 0 {
		var err error
		if names, err = profile.Names(tree); err != nil {
			names = []string{c.profile} // loading it says what is wrong
		}
	}
	all := validation{Valid: true}
	for _, name := range names {
		cfg, err := profile.Load(tree, name, c.env)
		one := profileValidation{name, err == nil, append([]schema.Fault{}, schema.FaultsOf(profile.Dir+"/", err)...), []string{}}
		if err == nil {
			one.Warnings = append(append(one.Warnings, cfg.Overrides...), profile.Warnings(cfg.Profile)...)
		}
		all.Valid, all.Profiles = all.Valid && one.Valid, append(all.Profiles, one)
	}
	return all
}

func (c *cli) reportValidation(v validation, asJSON bool) error {
	if asJSON {
		return verdictOf(v.Valid, printJSON(c.out, v))
	}
	for _, p := range v.Profiles {
		name := inert.Line(p.Name)
		if !p.Valid {
			fmt.Fprintf(c.out, "%v\nprofile %s is invalid\n", schema.Faults(p.Errors), name)
			continue
		}
		for _, warning := range p.Warnings {
			fmt.Fprintf(c.out, "profile %s: warning: %s\n", name, warning)
		}
		fmt.Fprintf(c.out, "profile %s is valid\n", name)
	}
	return verdictOf(v.Valid, nil)
}

// verdictOf ends a check that has printed its answer.
func verdictOf(valid bool, printErr error) error {
	if printErr == nil && !valid {
		return errReported
	}
	return printErr
}
