package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/management/apiclient"
	"github.com/hookjet/hookjet/internal/management/events"
)

func addPayloadFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("payload", false, "print only the payload, unchanged unless the output is a terminal")
}

// writePayload prints the payload of the message at an API path. On a terminal, it escapes control characters.
func writePayload(command *cobra.Command, client apiclient.Client, path string) error {
	payload, err := client.Open(command.Context(), apiclient.Get(path+"/payload", nil))
	if err != nil {
		return err
	}
	defer payload.Close()
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		_, err = io.Copy(command.OutOrStdout(), payload)
		return err
	}
	whole, err := io.ReadAll(payload)
	printLines(command.OutOrStdout(), string(whole))
	return err
}

// fetchContent returns the headers and the payload of the message at an API path. If the user has no permission to read them,
// fetchContent prints a note and returns nil.
func fetchContent(command *cobra.Command, client apiclient.Client, path string) (*events.Content, error) {
	content, err := apiclient.Call[*events.Content](command.Context(), client, apiclient.Get(path+"/content", nil))
	if hasStatus(err, http.StatusForbidden) {
		command.PrintErrln("The headers and the payload are not shown:", wire.Printable(err.Error()))
		return nil, nil
	}
	return content, err
}

func printContent(out io.Writer, content *events.Content) {
	if content == nil {
		return
	}
	if content.RequestLine != "" {
		fmt.Fprintf(out, "\nRequest: %s\n", wire.Printable(content.RequestLine))
	}
	table := newTable(out)
	fmt.Fprintln(table, "\nHeaders:")
	for _, header := range content.Headers {
		fmt.Fprintf(table, "  %s\t%s\n", wire.Printable(header.Name), wire.Printable(header.Value))
	}
	fmt.Fprintln(table, "\nPayload:")
	_ = table.Flush() // This fails only if the output is closed.
	printLines(out, content.Text)
	switch {
	case content.Withheld != "":
		fmt.Fprintln(out, "… withheld:", wire.Printable(content.Withheld))
	case content.BodyIsGone:
		fmt.Fprintln(out, "… the large body that this event points to has been deleted")
	case content.Cut:
		fmt.Fprintf(out, "… truncated; pass --payload to get all %d bytes\n", content.Size)
	}
}

// printLines prints text line by line, and escapes control characters.
func printLines(out io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(out, wire.Printable(strings.TrimRight(line, "\r\n")))
	}
}
