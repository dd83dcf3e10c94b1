package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hookjet/hookjet/consumer"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

// TestCredentials runs its scenarios in order, on one installation.
func TestCredentials(t *testing.T) {
	t.Parallel()
	in := installBundled(t)
	in.addTeam("shop")
	in.apply(subscriptionManifest("shop", "endpointRef: {name: github}"))
	in.awaitRow("shop", "True Ready")
	r := rotation{in, in.apiArgs(in.tokenOf("team", "hookjet-operator", "shop")), in.apiArgs(in.tokenOf("admin", "hookjet-admin", ""))}
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, rotation)
	}{
		{"an upgrade", upgradedCredentials},
		{"rights and confirmation", rotationGuards},
		{"a subscription with a running application", subscriptionRotation},
		{"a deleted Secret", deletedConnectionSecret},
		{"a signing secret", signingSecretRotation},
		{"the components under load", componentRotation},
		{"receivers without the controller and the API server", func(t *testing.T, r rotation) { kubernetesOutage(t, r.installation) }},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			sub := *in
			sub.installation = in.as(t)
			scenario.run(t, rotation{&sub, r.team, r.admin})
		})
	}
}

// rotation is an installation with the API flags of two users.
type rotation struct {
	*bundled
	team, admin []string
}

func (r rotation) command(user []string, args string) *exec.Cmd {
	return exec.CommandContext(r.t.Context(), "hookjet", append(strings.Fields("credentials rotate "+args), user...)...)
}

// rotate runs the command, and checks its exit code and a part of its output.
func (r rotation) rotate(user []string, args string, code int, want string) {
	r.t.Helper()
	command := r.command(user, args)
	output, _ := command.CombinedOutput() // The exit code is checked below.
	r.t.Logf("rotate %s\n%s", args, output)
	if command.ProcessState.ExitCode() != code || !strings.Contains(string(output), want) {
		r.t.Fatalf("got %s, want the exit code %d and %q", command.ProcessState, code, want)
	}
}

// awaitDryRun waits until a dry run prints some text.
func (r rotation) awaitDryRun(user []string, args, want string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		output, err := r.command(user, args+" --dry-run").CombinedOutput()
		if !strings.Contains(string(output), want) {
			err = fmt.Errorf("want %q in: %s", want, output)
		}
		return err
	})
}

// upgradedCredentials starts the controller on a subscription as the released version has left it.
func upgradedCredentials(t *testing.T, r rotation) {
	testkit.Check(t, r.controller.Terminate())
	uid := r.kubectl("get", "whs", "ci", "-n", "shop", "-o", "jsonpath={.metadata.uid}")
	grant := credentials.Grant{UID: uid, Name: "shop_ci"}
	released := testkit.Must(r.keys.SubscriberCredentials(grant))
	r.setCredentials("shop", "ci-nats", released)
	r.kubectl("patch", "whs", "ci", "-n", "shop", "--subresource", "status", "--type", "merge", "-p", `{"status":null}`)
	admin := r.login(testkit.Must(r.keys.Credentials(credentials.System)))
	testkit.Check(t, (&credentials.Issuer{Keys: r.keys, System: admin}).Issue(t.Context(), []credentials.Grant{grant}))
	application, dispatcher := r.login(released), r.login(r.releasedDispatcher())
	testkit.Check(t, r.controller.Start())
	r.awaitRow("shop", "True Ready")
	testkit.Check(t, errors.Join(application.Flush(), dispatcher.Flush()))
	if !bytes.Equal(r.credentials("shop", "ci-nats"), released) {
		t.Error("the subscription's credentials were replaced")
	}
	if !bytes.Equal(r.secret(system, "hookjet-nats-server").Data["accounts.conf"], testkit.Must(os.ReadFile(r.serverDir+"/accounts.conf"))) {
		t.Error("the servers' accounts were replaced")
	}
	testkit.Must(r.login(r.credentials(system, "hookjet-nats-dispatcher")).Request("$JS.API.STREAM.UPDATE.MISSING", nil, time.Minute))
	r.remount(r.mounts["dispatcher-0"], system, "hookjet-nats-dispatcher")
}

func rotationGuards(t *testing.T, r rotation) {
	versions := func() string {
		return fmt.Sprint(r.secret("shop", "ci-nats").ResourceVersion, " ", r.secret(system, "hookjet-nats-receiver").ResourceVersion, " ",
			r.secret(system, "hookjet-nats-server").ResourceVersion)
	}
	before := versions()
	r.rotate(r.team, "--subscription ci -n shop --dry-run", 0, "Would write new credentials into Secret ci-nats")
	r.rotate(r.team, "--subscription ci -n shop", 1, "nothing was rotated")
	r.rotate(r.team, "--subscription ci -n default --yes", 1, "may not update webhooksubscriptions")
	r.rotate(r.team, "--component receiver -n shop --yes", 1, "may not update webhookcredentials")
	r.rotate(r.admin, "--component receiver --dry-run", 0, "when every receiver uses the new ones")
	if versions() != before {
		t.Error("a Secret was changed")
	}
}

// application runs the Go package with a mounted Secret, and counts how often it handles each event.
type application struct {
	dir     string
	mu      sync.Mutex
	handled map[string]int
}

func (r rotation) startApplication() *application {
	app := &application{dir: testkit.Files(r.t, r.secret("shop", "ci-nats").Data), handled: map[string]int{}}
	js, config, err := consumer.Connect(app.dir)
	testkit.Check(r.t, err)
	r.t.Cleanup(js.Conn().Close)
	config.Logger = testkit.NewLog(r.t, "application").Logger()
	testkit.Background(r.t, func(ctx context.Context) error {
		return consumer.Run(ctx, js, config, func(_ context.Context, event consumer.Event) error {
			app.mu.Lock()
			defer app.mu.Unlock()
			app.handled[event.ID]++
			return nil
		})
	})
	return app
}

func (a *application) count(id string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.handled[id]
}

func (r rotation) send(id string) {
	testkit.Check(r.t, r.post("shop", "one", provider.SampleRequest{ID: id}, http.StatusOK))
}

// awaitHandled waits until the application has handled an event and NATS has its ack.
func (r rotation) awaitHandled(app *application, id string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		ci, err := r.js.Consumer(r.t.Context(), "HOOKJET_shop", "shop_ci")
		if err == nil && (app.count(id) == 0 || ci.CachedInfo().NumAckPending > 0) {
			err = fmt.Errorf("event %s was handled %d times, and the consumer is %+v", id, app.count(id), ci.CachedInfo())
		}
		return err
	})
}

func subscriptionRotation(t *testing.T, r rotation) {
	app, first := r.startApplication(), r.credentials("shop", "ci-nats")
	firstConn := r.login(first)
	r.send("before")
	r.awaitHandled(app, "before")

	// Without a grace period, events wait until the application has the new file.
	r.rotate(r.team, "--subscription ci -n shop --yes", 0, "The old ones are revoked.")
	r.expectRefused(first)
	r.awaitRevoked(firstConn, first)
	r.send("waiting")
	second := r.credentials("shop", "ci-nats")
	secondConn := r.login(second)
	if app.count("waiting") > 0 {
		t.Error("the application got an event with revoked credentials")
	}
	r.remount(app.dir, "shop", "ci-nats")
	r.awaitHandled(app, "waiting")

	// During a grace period both credentials work.
	r.rotate(r.team, "--subscription ci -n shop --yes --grace-period 1h --timeout 0", 0, "Waiting for the controller")
	r.awaitDryRun(r.team, "--subscription ci -n shop", "The old ones work until")
	third := r.credentials("shop", "ci-nats")
	thirdConn := r.login(third)
	r.send("during")
	r.awaitHandled(app, "during")
	r.expectRefused(first)
	testkit.Check(t, secondConn.Flush())

	// The next rotation ends that grace period, and its own grace period ends by itself.
	r.remount(app.dir, "shop", "ci-nats")
	r.rotate(r.team, "--subscription ci -n shop --yes --grace-period 1s", 0, "The old ones are revoked.")
	r.awaitRevoked(secondConn, second)
	r.awaitRevoked(thirdConn, third)
	r.send("after")
	r.remount(app.dir, "shop", "ci-nats")
	r.awaitHandled(app, "after")
	for _, id := range []string{"before", "waiting", "during", "after"} {
		if app.count(id) != 1 {
			t.Errorf("event %s was handled %d times", id, app.count(id))
		}
	}
}

func deletedConnectionSecret(t *testing.T, r rotation) {
	first := r.credentials("shop", "ci-nats")
	conn := r.login(first)
	r.kubectl("delete", "secret", "ci-nats", "-n", "shop")
	r.awaitRevoked(conn, first)

	second := r.credentials("shop", "ci-nats")
	conn = r.login(second)
	r.awaitDryRun(r.team, "--subscription ci -n shop -o json", "Finished")
	r.controller.Kill()
	r.kubectl("delete", "secret", "ci-nats", "-n", "shop")
	testkit.Check(t, r.controller.Start())
	r.awaitRevoked(conn, second)

	// An old copy of the Secret does not bring its credentials back.
	third := r.credentials("shop", "ci-nats")
	conn = r.login(third)
	r.setCredentials("shop", "ci-nats", second)
	r.awaitRevoked(conn, third)
	r.expectRefused(second)
}

func signingSecretRotation(t *testing.T, r rotation) {
	r.apply(strings.Replace(subscriptionManifest("shop", `endpointRef: {name: github}, eventTypes: [none], http: {url: "http://127.0.0.1:1"}`),
		"name: ci", "name: pushed", 1))
	old := r.secret("shop", "pushed-signing").Data["current"]
	r.rotate(r.team, "--subscription pushed -n shop --yes", 0, "hookjet signs with both")
	if data := r.secret("shop", "pushed-signing").Data; !bytes.Equal(data["previous"], old) || bytes.Equal(data["current"], old) {
		t.Error("the old secret is not the previous one")
	}
}

func componentRotation(t *testing.T, r rotation) {
	receiver, dispatcher := r.credentials(system, "hookjet-nats-receiver"), r.releasedDispatcher()
	receiverConn, dispatcherConn := r.login(receiver), r.login(dispatcher)
	r.addTeam("busy")
	stop := inBackground(t, r.steadyLoad("busy", "one"))

	// The old credentials work for as long as one pod has the old file.
	r.rotate(r.admin, "--component receiver --yes --timeout 0", 0, "receiver-0, receiver-1.")
	r.remount(r.mounts["receiver-0"], system, "hookjet-nats-receiver")
	r.awaitDryRun(r.admin, "--component receiver", "use them: receiver-1.")

	// A second rotation gives other credentials, and its end revokes both earlier ones.
	interim := r.credentials(system, "hookjet-nats-receiver")
	r.rotate(r.admin, "--component receiver --yes --timeout 600ms", 1, "the rotation has not finished")
	testkit.Check(t, receiverConn.Flush())

	r.controller.Kill()
	r.remount(r.mounts["receiver-0"], system, "hookjet-nats-receiver")
	r.remount(r.mounts["receiver-1"], system, "hookjet-nats-receiver")
	testkit.Check(t, r.controller.Start())
	r.awaitRevoked(receiverConn, receiver)
	r.expectRefused(interim)
	testkit.Check(t, dispatcherConn.Flush())

	// A grace period does not wait for a pod.
	r.rotate(r.admin, "--component dispatcher --yes --grace-period 0s", 0, "The old ones are revoked.")
	r.awaitRevoked(dispatcherConn, dispatcher)
	r.remount(r.mounts["dispatcher-0"], system, "hookjet-nats-dispatcher")
	user, _ := r.keys.RoleUserOf(credentials.Dispatcher, r.credentials(system, "hookjet-nats-dispatcher"))
	awaitPage(t, "http://"+r.dispatcher+"/nats-user", user.PublicKey)

	// Deleting a component's Secret starts a rotation too.
	second := r.credentials(system, "hookjet-nats-dispatcher")
	secondConn := r.login(second)
	r.kubectl("delete", "secret", "hookjet-nats-dispatcher", "-n", system)
	r.remount(r.mounts["dispatcher-0"], system, "hookjet-nats-dispatcher")
	r.awaitRevoked(secondConn, second)
	report := stop()
	t.Logf("%d requests, the slowest took %s", len(report.Acked), report.Latency(1))
	r.expectNoFailure("busy", report)

	// A server that starts with its first configuration keeps the revocations. So does one with the Secret and an empty volume.
	r.controller.Kill()
	r.nats.Stop()
	r.nats.Start()
	r.expectRefused(receiver)
	r.nats = testkit.StartConfiguredNATS(t, r.serverConfig())
	r.expectRefused(receiver)
	r.expectRefused(dispatcher)
	r.login(r.credentials(system, "hookjet-nats-receiver"))
}

func rotationOnOwnNATS(t *testing.T, in *installation) {
	token := in.tokenOf("administrator", "hookjet-admin", "")
	testkit.Eventually(t, func() error {
		output, err := in.tryHookjet(token, "credentials", "rotate", "--component", "receiver", "--yes")
		if err == nil || !strings.Contains(output, "does not issue credentials on a NATS of your own") {
			return errors.New("got " + output)
		}
		return nil
	})
}

// tryCredentials checks that `hookjet dev` refuses to rotate.
func tryCredentials(api *specClient) {
	for operation, owner := range map[string]string{"rotateSubscription": "subscriptions/audit", "rotateComponent": "/components/receiver"} {
		api.expect("POST "+owner+"/credentials/rotate", "{}", http.StatusConflict, "hookjet dev issues no NATS credentials")
		delete(api.untried, operation) // It succeeds only in a cluster, in TestCredentials.
	}
}
