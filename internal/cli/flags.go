package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/receiver"
	"github.com/hookjet/hookjet/receiver/service"
)

// byteSize is a flag value for a number of bytes, written as a Kubernetes quantity such as 256Mi.
type byteSize int64

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}
func (b *byteSize) Type() string { return "size" }

func (b *byteSize) Set(text string) error {
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 {
		return errors.New("want a size such as 256Mi")
	}
	*b = byteSize(quantity.Value())
	return nil
}

func addNATSFlags(flags *pflag.FlagSet, config *natsconn.Config, urlUsage string) {
	flags.StringVar(&config.URL, "nats-url", "", urlUsage)
	flags.StringVar(&config.AuthDir, "nats-auth", "", "`directory` of credential files: creds, nkey, token, user and password, tls.crt and tls.key")
	flags.StringVar(&config.Domain, "nats-domain", "", "JetStream domain")
	flags.StringVar(&config.CAFile, "nats-ca", "", "`file` with the CA of the NATS servers' certificates")
}

// addServeFlags adds the flags of a receiver. The addresses in config are the defaults.
func addServeFlags(command *cobra.Command, config *service.Config) {
	flags := command.Flags()
	config.LedgerMemory, config.BodyMemory, config.SpoolSize = 256<<20, receiver.DefaultBodyMemory, 1<<30
	flags.StringVar(&config.Listen, "listen", config.Listen, "`address` for webhooks")
	flags.StringVar(&config.AdminListen, "admin-listen", config.AdminListen, "`address` for probes and metrics")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "certificate `file`, which is reloaded when it changes")
	flags.StringVar(&config.TLSKey, "tls-key", "", "private key `file`")
	flags.Var((*byteSize)(&config.LedgerMemory), "ledger-memory", "memory for the ledger, which takes 16 bytes for each event id")
	flags.Var((*byteSize)(&config.BodyMemory), "body-memory", "memory for receiving bodies over 64Ki; one body may use half of it")
	flags.Var((*byteSize)(&config.SpoolSize), "spool-size", "disk space for the events that NATS cannot store at once, or 0 for no spool")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.Func("trusted-proxies", "comma-separated `CIDRs` of proxies that may report a sender's address and scheme", func(list string) error {
		return appendPrefixes(&config.Proxies.Trusted, list)
	})
	flags.BoolVar(&config.Proxies.TLSEndsEarlier, "tls-ends-before-proxy", false, "accept requests that reached a trusted proxy as plain HTTP")
}

// appendPrefixes parses a comma-separated list of CIDRs, and appends them to a slice.
func appendPrefixes(to *[]netip.Prefix, list string) error {
	for text := range strings.SplitSeq(list, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil || prefix.Bits() == 0 {
			return errors.New("want CIDRs such as 10.0.0.0/8 or 10.1.2.3/32; /0 is not allowed")
		}
		*to = append(*to, prefix.Masked())
	}
	return nil
}

func parseHTTPURL(flag, text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("%s: want a URL that starts with https:// or http://", flag)
	}
	return parsed, nil
}

func addLogFlag(flags *pflag.FlagSet, level slog.Level) *slog.Level {
	flags.TextVar(&level, "log-level", level, "lowest `level` to log: debug, info, warn or error")
	return &level
}

// podLogger returns a logger that writes JSON to standard error. It also sends the libraries' logs there.
func podLogger(level slog.Level) *slog.Logger {
	handler := slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level})
	routeLibraryLogs(handler)
	return slog.New(handler)
}

// routeLibraryLogs sends the logs of controller-runtime and client-go to handler.
func routeLibraryLogs(handler slog.Handler) {
	ctrl.SetLogger(logr.FromSlogHandler(handler))
	klog.SetSlogLogger(slog.New(handler))
}
