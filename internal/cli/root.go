// Package cli implements the hookjet command line. It defines the commands and their flags, and connects the components that
// each process runs. Start reading at NewRoot.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/egress"
)

// errNegativeResult means that a command has worked and has printed a negative result, such as a rejected request. Main then
// returns 1 and prints no error.
var errNegativeResult = errors.New("negative result")

// Main runs the command line and returns the exit code: 0 for success and 1 for an error. The commands send, verify and doctor
// follow kubectl diff: they return 1 for a negative result and 2 for an error.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal then ends the process at once.

	log.SetOutput(egress.LogWriter{Out: os.Stderr})
	root := NewRoot()
	if isPlugin() {
		actAsPlugin(root)
	}
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNegativeResult):
		return 1
	}
	fmt.Fprint(os.Stderr, "hookjet: ")
	printLines(os.Stderr, err.Error())
	if slices.Contains([]string{"send", "verify", "doctor"}, command.Name()) {
		return 2
	}
	return 1
}

// NewRoot returns the root command with all of its subcommands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "hookjet",
		Short:         "hookjet turns signed webhooks into deduplicated NATS JetStream messages",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	addGroup(root, "On your machine:", newDev(), newListen(), newSend(), newVerify())
	addGroup(root, "Reference:", newProviders())
	addGroup(root, "What happened to an event:", newBackfill(), newConsole(), newDLQ(), newEvents(), newQuarantine())
	addGroup(root, "In a cluster:",
		newDoctor(), newStreams(), newClaims(), newCredentials(), newAccounts(), newController(), newReceiver(), newDispatcher())
	root.AddCommand(newVersion())
	return root
}

// addGroup adds commands under one heading of the help text. A command takes no arguments unless it sets Args.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		if command.Args == nil {
			command.Args = cobra.NoArgs
		}
		root.AddCommand(command)
	}
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintf(command.OutOrStdout(), "hookjet %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

// version returns the tag or the commit that Go recorded in the binary.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
