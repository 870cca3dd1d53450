package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/crucible-dev/crucible/internal/domain"
	"github.com/crucible-dev/crucible/internal/inert"
	"github.com/crucible-dev/crucible/internal/runner/local"
)

// version is stamped into a release's binary.
var version string

// cli is what every command is given: its streams, its environment and the flags that all share.
// Each command is a method that returns its cobra.Command, in a file of its own.
type cli struct {
	in          io.Reader
	out, errOut io.Writer
	env         domain.Env

	config, profile, state string
	verbose                bool

	// localRunner is set by the demo and by tests alone; nil is the sandbox.
	localRunner func(local.Options) *local.Runner
}

// Exit codes.
const (
	exitOK     = 0
	exitFailed = 1 // it could not do what was asked, or a check said no
	exitUsage  = 2
)

// errReported ends a command with exitFailed when it has already said why.
var errReported = errors.New("reported")

// execute runs one command line, and maps its error to an exit code.
func (c *cli) execute(ctx context.Context, args []string) int {
	root := c.rootCommand()
	root.SetArgs(args)
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errReported):
		return exitFailed
	}
	fmt.Fprintln(c.errOut, "crucible:", inert.Text(err.Error()))
	if understood {
		return exitFailed
	}
	fmt.Fprintf(c.errOut, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func (c *cli) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "crucible",
		Short: "Work through a repository's GitHub issues unattended, between two human approvals",
		Example: `  crucible demo                 # the whole loop, offline
  crucible init acme/widgets    # start a config repo
  crucible plan                 # what would happen next, and its price
  crucible autopilot            # run the loop`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(c.in)
	root.SetOut(c.out)
	root.SetErr(c.errOut)
	flags := root.PersistentFlags()
	flags.StringVar(&c.config, "config", cmp.Or(c.env("CRUCIBLE_CONFIG"), "."), "config repo: a folder or a git URL ($CRUCIBLE_CONFIG)")
	flags.Lookup("config").DefValue = "." // a URL in the variable may hold a password
	flags.StringVar(&c.profile, "profile", cmp.Or(c.env("CRUCIBLE_PROFILE"), "default"), "profile, as in profiles/NAME.yaml ($CRUCIBLE_PROFILE)")
	flags.StringVar(&c.state, "state", c.env("CRUCIBLE_STATE"), "state folder; .crucible in a local config folder ($CRUCIBLE_STATE)")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "log every step")

	addGroup(root, "Setting up", c.demoCommand(), c.initCommand(), c.validateCommand(), c.doctorCommand(), c.deployCommand())
	addGroup(root, "Running the loop", c.triageCommand(), c.autopilotCommand(), c.backupCommand())
	addGroup(root, "Queries", c.queryCommands()...)
	addGroup(root, "Overrides", c.overrideCommands()...)
	addGroup(root, "By hand", c.fixCommand(), c.groundCommand(), c.scopeCommand(), c.checkCommand(), c.selftestCommand(), c.reverifyCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// logger writes to stderr. slog quotes whatever is not printable, so an issue's text stays text.
func (c *cli) logger(level slog.Level) *slog.Logger {
	if c.verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(c.errOut, &slog.HandlerOptions{Level: level}))
}

// printJSON writes a command's answer for programs.
func printJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}
