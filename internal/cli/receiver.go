package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookjet/hookjet/internal/kube"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/process"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/receiver/service"
)

func newReceiver() *cobra.Command {
	command := &cobra.Command{
		Use:   "receiver",
		Short: "Verify, deduplicate and store webhooks",
	}
	config := service.Config{Listen: ":8443", AdminListen: ":8081", Sealer: new(kept.Sealer)}
	cluster := addPodFlags(command.Flags())
	addServeFlags(command, &config)
	command.Flags().StringVar(&config.SpoolDir, "spool-dir", "", "`directory` of the spool; without it, there is no spool")
	command.Flags().DurationVar(&config.DrainDelay, "drain-delay", 5*time.Second, "how long to keep accepting requests after SIGTERM")

	command.RunE = func(command *cobra.Command, _ []string) error {
		pod, err := cluster.start("hookjet receiver")
		if err != nil {
			return err
		}
		js, err := natsconn.Connect(cluster.nats, "hookjet receiver", pod.log)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		service, err := service.Open(js, config, pod.log)
		if err != nil {
			return err
		}
		defer service.Close()
		service.Admin.Handle("GET "+process.NATSUserPath, process.JSONHandler(func() string { return natsconn.User(js.Conn()) }))
		// Routes must stay current while the receiver drains.
		watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(command.Context()))
		defer stopWatching()
		if err := kube.WatchSealingKey(watchCtx, pod.kube, pod.namespace, config.Sealer); err != nil {
			return err
		}
		if err := kube.WatchRoutes(watchCtx, pod.kube, pod.namespace, pod.log, service.Receiver.Apply); err != nil {
			return err
		}
		return service.Run(command.Context())
	}
	return command
}
