package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hookjet/hookjet/internal/dispatcher"
	"github.com/hookjet/hookjet/internal/dispatcher/backfill"
	"github.com/hookjet/hookjet/internal/dispatcher/push"
	"github.com/hookjet/hookjet/internal/kube"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/internal/process"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/receiver"
)

func newDispatcher() *cobra.Command {
	command := &cobra.Command{
		Use:   "dispatcher",
		Short: "Post events over HTTP, write dead letters, retire old events, and run backfills",
	}
	cluster := addPodFlags(command.Flags())
	adminListen := command.Flags().String("admin-listen", ":8081", "`address` for probes and metrics")

	command.RunE = func(command *cobra.Command, _ []string) error {
		pod, err := cluster.start("hookjet dispatcher")
		if err != nil {
			return err
		}
		js, err := natsconn.Connect(cluster.nats, "hookjet dispatcher", pod.log)
		if err != nil {
			return err
		}
		defer js.Conn().Close()
		listener, err := net.Listen("tcp", *adminListen)
		if err != nil {
			return fmt.Errorf("--admin-listen: %w", err)
		}
		defer listener.Close()
		metrics := process.NewRegistry()
		pusher := push.New(js, metrics, pod.log)
		backfiller := backfill.New(js, func(ctx context.Context, endpoint route.Endpoint) (backfill.Recoverer, error) {
			return receiver.NewRecoverer(ctx, js, endpoint, receiver.RecovererOptions{})
		}, metrics, pod.log)
		err = errors.Join(
			kube.WatchAddresses(command.Context(), pod.kube, pod.namespace, func(addresses *route.ClusterAddresses) {
				pusher.SetClusterAddresses(addresses)
				backfiller.SetClusterAddresses(addresses)
			}),
			kube.WatchRoutes(command.Context(), pod.kube, pod.namespace, pod.log, pusher.Apply),
			kube.WatchRoutes(command.Context(), pod.kube, pod.namespace, pod.log, backfiller.Apply),
		)
		if err != nil {
			return err
		}
		mux := process.NewAdminMux(process.Liveness(js.Conn()), pusher.Ready, metrics)
		mux.Handle("GET "+process.RoutesPath, process.JSONHandler(pusher.Revisions))
		mux.Handle("GET "+process.NATSUserPath, process.JSONHandler(func() string { return natsconn.User(js.Conn()) }))
		// If the admin server stops, the liveness probe fails and Kubernetes restarts the pod.
		go func() { _ = process.ServeAdmin(listener, mux) }()

		process.TuneGC()
		group, ctx := errgroup.WithContext(command.Context())
		group.Go(func() error { return pusher.Run(ctx) })
		group.Go(func() error { return dispatcher.Run(ctx, js, metrics, pod.log) })
		group.Go(func() error { backfiller.Run(ctx); return nil })
		return group.Wait()
	}
	return command
}
