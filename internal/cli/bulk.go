package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/events"
)

// bulkCommand is a command that replays, retries or discards many events, dead letters or quarantined requests.
type bulkCommand struct {
	*apiFlags
	// job points to the request that the command's flags fill in.
	job events.Job
	// These words form the messages, such as "Would replay 1 dead letter" and "Replayed 2 dead letters".
	verb, pastVerb, noun string
	// filters names two of the command's filter flags, for an error message.
	filters string
	// resume returns a hint on how to continue after an interruption.
	resume func(events.BulkProgress) string
}

func rerunHint(events.BulkProgress) string { return "run the same command again to continue" }

func (b *bulkCommand) addFlags(command *cobra.Command, all, dryRun *bool) {
	command.Flags().BoolVar(all, "all", false, b.verb+" all "+b.noun+"s; required if no id or filter is given")
	command.Flags().BoolVar(dryRun, "dry-run", false, "count the selection without changing anything")
}

// addRequest adds the flags of a job on events or dead letters, and returns the job.
func (b *bulkCommand) addRequest(command *cobra.Command) *events.BulkRequest {
	request := new(events.BulkRequest)
	b.job, b.filters = request, "--type or --since"
	b.addFlags(command, &request.All, &request.DryRun)
	command.Flags().Uint64Var(&request.After, "after", 0, "select only messages after this `sequence`")
	command.Flags().Float64Var(&request.Rate, "rate", 0, "maximum number of "+b.noun+"s per second (default: no limit)")
	return request
}

// check returns an error if the request selects everything and the user did not pass --all.
func (b *bulkCommand) check() error {
	if !b.job.HasSelection() {
		return fmt.Errorf("pass ids, a filter such as %s, or --all", b.filters)
	}
	return nil
}

// runAsDiscard adds the flag --yes, and makes the command send its job to an API path after a confirmation.
func (b *bulkCommand) runAsDiscard(command *cobra.Command, path string) {
	yes := command.Flags().BoolP("yes", "y", false, "do not ask for confirmation before discarding several "+b.noun+"s")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if !*yes && !b.job.IsDryRun() {
			if err := b.confirm(command, path); err != nil {
				return err
			}
		}
		return b.run(command, path)
	}
}

// confirm counts the selected messages, and asks the user if there are several. It then limits the job to the counted
// sequences, so that a message that arrives in the meantime is not discarded.
func (b *bulkCommand) confirm(command *cobra.Command, path string) error {
	if err := b.check(); err != nil {
		return err
	}
	found, err := b.client.RunBulk(command.Context(), path, b.job.AsDryRun(), func(events.BulkProgress) {})
	if err != nil {
		return err
	}
	if found.Total == 0 {
		found.After, found.Through = 1, 1 // This range is empty.
	}
	b.job = b.job.Within(found.After, found.Through)
	question := fmt.Sprintf("Permanently discard %s of namespace %s?", pluralize(found.Total, b.noun), b.client.Namespace)
	if found.Total <= 1 || askYesNo(command, question) {
		return nil
	}
	return errors.New("nothing was discarded; type y, or pass --yes")
}

// run sends the request to an API path, shows its progress, and prints the result.
func (b *bulkCommand) run(command *cobra.Command, path string) error {
	if err := b.check(); err != nil {
		return err
	}
	bar := &progressBar{out: command.ErrOrStderr()}
	last, err := b.client.RunBulk(command.Context(), path, b.job, bar.show)
	bar.close()
	if err != nil {
		if command.Context().Err() != nil {
			err = errors.New("interrupted")
		}
		if last.Total > 0 {
			err = fmt.Errorf("%w, after at least %d of %d; %s", err, last.Done, last.Total, b.resume(last))
		}
		return err
	}
	err = printResult(command, *b.output, last, func(out io.Writer) { b.printSummary(out, last) })
	if err == nil && len(last.Skipped)+len(last.Staying) > 0 {
		return errNegativeResult
	}
	return err
}

func (b *bulkCommand) printSummary(out io.Writer, last events.BulkProgress) {
	if b.job.IsDryRun() {
		fmt.Fprintf(out, "Would %s %s.\n", b.verb, pluralize(last.Total, b.noun))
	} else {
		fmt.Fprintf(out, "%s %s.\n", b.pastVerb, pluralize(last.Done-last.Repeats, b.noun))
	}
	if last.Repeats > 0 {
		fmt.Fprintf(out, "%d more were already replayed within the duplicate window, and will not be delivered again.\n", last.Repeats)
	}
	printRetryResults(out, last)
	for _, skip := range last.Skipped {
		fmt.Fprintf(out, "Skipped %d: %s.\n", skip.Count, wire.Printable(skip.Reason))
	}
}

// pluralize returns a count with its noun, such as "1 event" or "2 events".
func pluralize(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// progressBar shows the progress of a bulk request. On a terminal, it draws a bar. On any output, it prints what the request is
// waiting for.
type progressBar struct {
	out     io.Writer
	bar     *progressbar.ProgressBar
	waiting string
}

func (p *progressBar) show(progress events.BulkProgress) {
	if progress.Waiting != "" && progress.Waiting != p.waiting {
		p.close()
		p.waiting = progress.Waiting
		fmt.Fprintln(p.out, "Waiting for", wire.Printable(p.waiting))
	}
	if p.bar == nil && !progress.Finished && term.IsTerminal(int(os.Stderr.Fd())) {
		p.bar = progressbar.NewOptions(progress.Total,
			progressbar.OptionSetWriter(p.out), progressbar.OptionShowCount(), progressbar.OptionShowIts(),
			progressbar.OptionSetItsString("events"), progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	if p.bar != nil {
		_ = p.bar.Set(progress.Done) // A failure to draw must not stop the request.
	}
}

func (p *progressBar) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
