package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/pack"
	"github.com/crucible-dev/crucible/internal/schema"
)

// packCheck is the answer of check.
type packCheck struct {
	Valid  bool           `json:"valid"`
	Digest domain.Digest  `json:"digest,omitempty"`
	Errors []schema.Fault `json:"errors"`
}

func (c *cli) checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check PACK",
		Short: "Check the shape of a pack",
		Long: `Check the folder of a pack: pack.yaml, files/ and good.patch. It reports every fault and exits 1,
or prints the pack's digest. It runs nothing; selftest proves that the judge discriminates.`,
		Example: "  crucible check packs/acme/widgets/12",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			p, err := pack.Read(args[0])
			answer := packCheck{Valid: err == nil, Errors: append([]schema.Fault{}, schema.FaultsOf(args[0], err)...)}
			if answer.Valid {
				answer.Digest = p.Digest()
			}
			switch dir := inert.Line(args[0]); {
			case asJSON:
				err = printJSON(c.out, answer)
			case answer.Valid:
				_, err = fmt.Fprintf(c.out, "pack %s is valid\ngoal:   %s\njudge:  %s: %s\ndigest: %s\n", dir, inert.Line(p.Goal), p.Judge.Kind, inert.Line(p.Judge.Run), answer.Digest)
			default:
				_, err = fmt.Fprintf(c.out, "%v\npack %s is invalid\n", schema.Faults(answer.Errors), dir)
			}
			return verdictOf(answer.Valid, err)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole answer as JSON")
	return cmd
}
