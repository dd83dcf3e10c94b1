package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hookjet/hookjet/controllers"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/natsconn"
)

// controllerFlags holds the flags of the controller. The doctor command takes the same flags, because it must see the
// installation as the controller does.
type controllerFlags struct {
	*podFlags
	controllers.Options
	bundledNATS, selfSign bool
}

func addControllerFlags(flags *pflag.FlagSet) *controllerFlags {
	f := &controllerFlags{podFlags: addPodFlags(flags)}
	f.Policy.Streams = provision.Policy{Replicas: 3, UsesDefaultMaxBytes: true, NamespaceQuota: 4 << 30}
	addPolicyFlags(flags, &f.Policy)
	flags.BoolVar(&f.bundledNATS, "bundled-nats", false, "generate credentials for the chart's NATS, and an account for each subscription")
	flags.BoolVar(&f.selfSign, "self-signed-certificate", false, "generate the receivers' certificate, unless its Secret exists")
	flags.BoolVar(&f.LeaderElect, "leader-elect", true, "reconcile only while this process is the elected leader")
	flags.StringVar(&f.ProbeListen, "probe-listen", ":8081", "`address` for /healthz and /readyz, or 0 for none")
	flags.StringVar(&f.MetricsListen, "metrics-listen", ":8080", "`address` for /metrics, or 0 for none")
	flags.StringVar(&f.APIListen, "api-listen", ":8443", "`address` for the management API and the console, over TLS, or 0 for none")
	return f
}

func newController() *cobra.Command {
	command := &cobra.Command{
		Use:   "controller",
		Short: "Reconcile endpoints and subscriptions into streams, routes and consumers",
	}
	f := addControllerFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		pod, js, err := f.start(command.Context(), "hookjet controller")
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		return controllers.Run(command.Context(), pod.kube, js, f.Options)
	}
	return command
}

// start checks the flags, fills in the rest of f.Options, and connects to NATS.
func (f *controllerFlags) start(ctx context.Context, name string) (*pod, jetstream.JetStream, error) {
	if err := checkPolicy(f.Policy); err != nil {
		return nil, nil, err
	}
	pod, err := f.podFlags.start(name)
	if err != nil {
		return nil, nil, err
	}
	f.Namespace, f.Log = pod.namespace, pod.log
	f.Connection = controllers.Connection{URL: natsconn.WithoutCredentials(f.nats.URL), Domain: f.nats.Domain}
	if f.nats.CAFile != "" {
		if f.Connection.CA, err = os.ReadFile(f.nats.CAFile); err != nil {
			return nil, nil, err
		}
	}
	if err := f.bootstrap(ctx, pod); err != nil {
		return nil, nil, err
	}
	js, err := natsconn.Connect(f.nats, name, pod.log)
	return pod, js, err
}

// bootstrap loads or generates the certificates and the NATS credentials that the flags ask for.
func (f *controllerFlags) bootstrap(ctx context.Context, pod *pod) error {
	core, err := corev1client.NewForConfig(pod.kube)
	if err != nil {
		return err
	}
	bootstrap := controllers.Bootstrap{Secrets: core.Secrets(pod.namespace), Namespace: pod.namespace}
	if f.APIListen != "0" {
		if f.APICertificate, err = bootstrap.APICertificate(ctx); err != nil {
			return err
		}
	}
	if f.selfSign {
		var hosts []string
		if public, err := url.Parse(f.Policy.Endpoints.PublicURL); err == nil && public.Host != "" {
			hosts = append(hosts, public.Hostname())
		}
		if err := bootstrap.ReceiverCertificate(ctx, hosts...); err != nil {
			return err
		}
	}
	if !f.bundledNATS {
		return nil
	}
	keys, ca, err := bootstrap.NATS(ctx)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	configFor := func(role credentials.Role) natsconn.Config {
		return natsconn.Config{URL: f.nats.URL, Options: []nats.Option{keys.Login(role), nats.Secure(&tls.Config{RootCAs: roots})}}
	}
	system, err := natsconn.Connect(configFor(credentials.System), "hookjet accounts", pod.log)
	if err != nil {
		return err
	}
	f.nats, f.Connection.Bootstrap = configFor(credentials.Controller), bootstrap
	f.Connection.CA, f.Connection.Issuer = ca, &credentials.Issuer{Keys: keys, System: system.Conn()}
	return nil
}
