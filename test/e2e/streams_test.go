package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/provision"
	"github.com/hookjet/hookjet/internal/store/streammeta"
	"github.com/hookjet/hookjet/test/testkit"
)

// tryStreams needs the unused streams that tryClaims leaves in the namespace gone.
func tryStreams(api *specClient) {
	api.await("streams", `"name":"HOOKJET_shop"`)
	api.await("/streams?namespace=gone", `"name":"HOOKJET_gone"`)
	api.expect("POST streams/purge", `{"name":"HOOKJET_shop","dryRun":true}`, 200, `"subscription":"audit","events":[1-9]`)
	api.expect("POST streams/purge", `{"name":"HOOKJET_gone","dryRun":true}`, 404, "has no stream")
	api.expect("POST /streams/purge", `{"name":"HOOKJET_gone","dryRun":true}`, 200, `"namespace":"gone"`)
	api.expect("POST /streams/delete", `{"streams":[{"name":"HOOKJET_shop"}]}`, 409, "in use")
	api.expect("POST /streams/delete", `{"streams":[{"name":"HOOKJET_gone"}],"dryRun":true}`, 200, `"name":"HOOKJET_gone"`)
}

func streamCommands(t *testing.T, in *installation) {
	in.addTeam("tidy")
	in.expect("tidy", "one", 200)
	operator, viewer := in.tokenOf("tidy-operator", "hookjet-operator", "tidy"), in.tokenOf("tidy-viewer", "hookjet-viewer", "tidy")
	stranger := in.tokenOf("tidy-stranger", "hookjet-operator", "default")
	for _, test := range []struct{ token, command, want string }{
		{viewer, "list -n tidy", "HOOKJET_tidy events tidy InUse 2"},
		{viewer, "purge HOOKJET_tidy -n tidy --yes", "may not create webhookevents/purge"},
		{stranger, "list -n tidy", "may not list"},
		{stranger, "purge HOOKJET_tidy -n tidy --yes", "may not create webhookevents/purge"},
		{stranger, "purge HOOKJET_tidy -n default --yes", "namespace default has no stream"},
		{operator, "list -A", "may not list webhookstreams"},
		{operator, "delete HOOKJET_tidy -n tidy --yes", "may not delete webhookstreams"},
		{operator, "purge HOOKJET_tidy -n tidy --yes", "Purged 2 events"},
	} {
		testkit.Eventually(t, func() error { // A new binding takes a moment to apply.
			if output, _ := in.tryHookjet(test.token, strings.Fields("streams "+test.command)...); !strings.Contains(output, test.want) {
				return fmt.Errorf("%s gave %q, want %q", test.command, output, test.want)
			}
			return nil
		})
	}

	t.Log("the namespace is deleted and created again")
	testkit.Check(t, in.controller.Terminate())
	in.kubectl("delete", "namespace", "tidy", "--wait=false")
	testkit.Must(in.try(`{"metadata":{"name":"tidy"},"spec":{"finalizers":[]}}`, "replace", "--raw", "/api/v1/namespaces/tidy/finalize", "-f", "-"))
	in.kubectl("create", "namespace", "tidy") // The objects of the earlier namespace are still there.
	in.recordAsUsed("tidy")
	expired := []string{in.addExpiredStream("long-gone", "1"), in.addExpiredStream("default", in.uidOf("default"))}
	testkit.Check(t, in.controller.Start())
	in.awaitMessage("tidy", "hookjet streams delete --unused --namespace tidy")
	testkit.Eventually(t, func() error {
		for _, name := range expired {
			if _, err := in.js.Stream(t.Context(), name); !errors.Is(err, jetstream.ErrStreamNotFound) {
				return fmt.Errorf("stream %s is not reclaimed: %w", name, err)
			}
		}
		return nil
	})
	if got := in.hookjet("streams", "delete", "--unused", "-n", "tidy", "--yes"); !strings.Contains(got, "HOOKJET_tidy of namespace tidy (NamespaceDeleted)") {
		t.Errorf("got %s", got)
	}
	in.awaitReason("tidy", "Ready")
	in.expectSoon("tidy", "one", 200)
	for _, action := range []string{"purgeStream", "deleteStreams"} {
		testkit.AwaitMatch(t, in.controller.Output.(fmt.Stringer), `"action":"`+action+`"[^\n]*"stream":"HOOKJET_tidy"`)
	}
}

func (in *installation) uidOf(namespace string) string {
	return in.kubectl("get", "namespace", namespace, "-o", "jsonpath={.metadata.uid}")
}

// recordAsUsed records the installation in a namespace's streams, which the controller does only within a minute.
func (in *installation) recordAsUsed(namespace string) {
	installation := in.uidOf(system)
	for info := range in.js.ListStreams(in.t.Context()).Info() {
		if info.Config.Metadata[wire.MetaNamespace] == namespace {
			info.Config.Metadata[wire.MetaInstallation] = installation
			testkit.Must(in.js.UpdateStream(in.t.Context(), info.Config))
		}
	}
}

// addExpiredStream creates an empty event stream that has been unused for two days, and returns its name.
func (in *installation) addExpiredStream(namespace, uid string) string {
	request := &provision.StreamRequest{
		Owner: streammeta.Owner{Namespace: namespace, UID: uid}, Stream: "EXPIRED_" + namespace, Subject: "expired." + namespace,
	}
	(&provision.Provisioner{JS: in.js, Policy: testkit.StreamPolicy()}).Provision(in.t.Context(), []*provision.StreamRequest{request})
	testkit.Check(in.t, request.Err)
	config := testkit.Stream(in.t, in.js, request.Stream).CachedInfo().Config
	config.Metadata[wire.MetaInstallation] = in.uidOf(system)
	config.Metadata[wire.MetaUnusedSince] = time.Now().Add(-48 * time.Hour).Format(time.RFC3339)
	testkit.Must(in.js.UpdateStream(in.t.Context(), config))
	return request.Stream
}
