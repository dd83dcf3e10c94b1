package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/apiclient"
)

const rotationPollInterval = 250 * time.Millisecond

func newCredentials() *cobra.Command {
	return addAPIGroup(&cobra.Command{
		Use:   "credentials",
		Short: "Rotate the credentials of a subscription, of the receivers or of the dispatchers",
	}, newCredentialsRotate)
}

// rotateCommand holds the flags of `credentials rotate`.
type rotateCommand struct {
	*apiFlags
	subscription, component string
	grace, timeout          time.Duration
	hasGrace, dryRun, yes   bool
}

func newCredentialsRotate(api *apiFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "rotate (--subscription NAME | --component receiver|dispatcher)",
		Short: "Issue new credentials, and revoke the old ones",
		Long: `Issue new credentials, and revoke the old ones. NATS then closes the connections that use the old credentials.

A subscription keeps its place. Its old credentials are revoked at once, so its applications get no events until
they have the new Secret. With --grace-period 2m, the kubelet has time to update a mounted Secret first.
A subscription with spec.http gets a new signing secret instead, and hookjet signs with both secrets.

A component's old credentials are revoked when all of its pods use the new ones, or at the end of --grace-period.

The command waits for the end of the rotation. The controller finishes the rotation even if you stop the command.`,
		Example: "  hookjet credentials rotate --subscription billing -n shop --grace-period 2m\n  hookjet credentials rotate --component receiver",
		Args:    cobra.NoArgs,
	}
	r, flags := &rotateCommand{apiFlags: api}, command.Flags()
	flags.StringVar(&r.subscription, "subscription", "", "`name` of the subscription")
	flags.StringVar(&r.component, "component", "", "receiver or dispatcher")
	flags.DurationVar(&r.grace, "grace-period", 0, "how long the old credentials may still work")
	flags.DurationVar(&r.timeout, "timeout", 5*time.Minute, "how long to wait beyond the grace period, or 0 not to wait")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show what would happen, and change nothing")
	flags.BoolVarP(&r.yes, "yes", "y", false, "do not ask for confirmation")
	command.MarkFlagsOneRequired("subscription", "component")
	command.MarkFlagsMutuallyExclusive("subscription", "component")
	_ = command.RegisterFlagCompletionFunc("component", // It fails only for an unknown flag.
		cobra.FixedCompletions([]string{"receiver", "dispatcher"}, cobra.ShellCompDirectiveNoFileComp))
	command.RunE = func(command *cobra.Command, _ []string) error {
		r.hasGrace = flags.Changed("grace-period")
		return r.run(command)
	}
	return command
}

func (r *rotateCommand) run(command *cobra.Command) error {
	if r.timeout < 0 {
		return errors.New("--timeout must not be negative")
	}
	if r.dryRun || !r.yes {
		state, err := r.call(command.Context(), true)
		if err != nil {
			return err
		}
		if r.dryRun {
			return r.print(command, state, r.plan(state))
		}
		printLines(command.ErrOrStderr(), r.plan(state))
		if !askYesNo(command, "Rotate?") {
			return errors.New("nothing was rotated; type y, or pass --yes")
		}
	}
	state, err := r.call(command.Context(), false)
	if err == nil && r.timeout > 0 {
		state, err = r.await(command, state)
	}
	if err != nil {
		return err
	}
	return r.print(command, state, progressOf(state))
}

func (r *rotateCommand) print(command *cobra.Command, state management.CredentialsState, text string) error {
	return printResult(command, *r.output, state, func(out io.Writer) { printLines(out, text) })
}

func (r *rotateCommand) call(ctx context.Context, dryRun bool) (management.CredentialsState, error) {
	request, client, owner := management.RotateRequest{DryRun: dryRun}, r.client, "subscriptions/"+url.PathEscape(r.subscription)
	if r.hasGrace {
		request.GracePeriod = &metav1.Duration{Duration: r.grace}
	}
	if r.component != "" {
		client, owner = client.In(""), "components/"+url.PathEscape(r.component)
	}
	return apiclient.Call[management.CredentialsState](ctx, client, apiclient.Post(owner+"/credentials/rotate", request))
}

// await prints the progress until the rotation has finished. It keeps asking while the controller restarts.
func (r *rotateCommand) await(command *cobra.Command, state management.CredentialsState) (management.CredentialsState, error) {
	ctx, cancel := context.WithTimeout(command.Context(), r.grace+r.timeout)
	defer cancel()
	var failure error
	for printed := ""; state.Phase != management.RotationFinished; {
		if progress := progressOf(state); progress != printed {
			printLines(command.ErrOrStderr(), progress)
			printed = progress
		}
		if !natsio.Sleep(ctx, rotationPollInterval) {
			return state, errors.Join(errors.New("the rotation has not finished, and it goes on; to see how far it is, use --dry-run"), failure)
		}
		switch current, err := r.call(ctx, true); {
		case err == nil:
			state, failure = current, nil
		case hasStatus(err, http.StatusNotFound):
			return state, err
		case ctx.Err() == nil:
			failure = err
		}
	}
	return state, nil
}

// plan says what a rotation would do.
func (r *rotateCommand) plan(state management.CredentialsState) string {
	var effect string
	switch {
	case state.Kind == management.SigningSecret:
		effect = "The old signing secret would become the key previous, and hookjet would sign with both. An earlier previous would be lost."
	case r.component != "" && r.hasGrace:
		effect = fmt.Sprintf("The old ones would be revoked when every %s uses the new ones, or after %s.\n"+
			"A pod that does not have the new ones by then could not use NATS until it has them.", r.component, r.grace)
	case r.component != "":
		effect = fmt.Sprintf("The old ones would be revoked when every %s uses the new ones.", r.component)
	case r.grace > 0:
		effect = fmt.Sprintf("The old ones would be revoked after %s. The subscription would keep its place.", r.grace)
	default:
		effect = "The old ones would be revoked at once. Events would wait until the applications have the new ones."
	}
	plan := fmt.Sprintf("Would write new credentials into Secret %s.\n%s", state.Secret, effect)
	if state.Phase == management.RotationFinished {
		return plan
	}
	return fmt.Sprintf("An earlier change has not finished. %s\n%s", progressOf(state), plan)
}

// progressOf says how far a rotation is.
func progressOf(state management.CredentialsState) string {
	written := "Secret " + state.Secret + " has new credentials."
	switch isSigning := state.Kind == management.SigningSecret; {
	case isSigning && state.Phase == management.RotationFinished:
		return written + " hookjet signs with both current and previous.\nSwitch your service to current, and then remove previous."
	case isSigning:
		return "Waiting until the subscription is Ready with Secret " + state.Secret + "."
	case state.Phase == management.RotationFinished:
		return written + " The old ones are revoked."
	case state.Phase == management.RotationIssuing:
		return "Waiting for the controller and NATS to issue the new credentials."
	case len(state.WaitingFor) > 0:
		return written + " Waiting for these pods to use them: " + strings.Join(state.WaitingFor, ", ") + "."
	case time.Now().Before(state.PreviousValidUntil):
		return written + " The old ones work until " + state.PreviousValidUntil.Local().Format(time.DateTime) + "."
	default:
		return written + " Waiting for NATS to revoke the old ones."
	}
}
