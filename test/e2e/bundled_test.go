package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hookjet/hookjet/controllers"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/natsconn"
	"github.com/hookjet/hookjet/test/testkit"
)

// bundled is an installation whose NATS has the chart's accounts. The test does the kubelet's work on mounted Secrets.
type bundled struct {
	*installation
	core *corev1client.CoreV1Client
	keys credentials.Keys
	// mounts has the directory in which each pod finds its NATS credentials. serverDir has the servers' Secret.
	mounts    map[string]string
	serverDir string
}

// installBundled starts as an installation that has just been upgraded: the dispatchers' credentials have the released permissions.
func installBundled(t *testing.T) *bundled {
	in := &bundled{installation: &installation{apiServer: startAPIServer(t), api: testkit.FreeAddress()}, mounts: map[string]string{}}
	in.core = testkit.Must(corev1client.NewForConfig(in.env.Config))
	keys, _, err := controllers.Bootstrap{Secrets: in.core.Secrets(system), Namespace: system}.NATS(t.Context())
	testkit.Check(t, err)
	in.keys = keys
	in.setCredentials(system, "hookjet-nats-dispatcher", in.releasedDispatcher())

	in.serverDir = testkit.Files(t, in.secret(system, "hookjet-nats-server").Data)
	in.nats = testkit.StartConfiguredNATS(t, in.serverConfig())
	config := natsconn.Config{URL: in.nats.URL, CAFile: in.serverDir + "/ca.crt", Options: []nats.Option{keys.Login(credentials.Controller)}}
	in.js = testkit.Must(natsconn.Connect(config, "test", slog.New(slog.DiscardHandler)))
	t.Cleanup(in.js.Conn().Close)

	argsOf := func(component, pod string) []string {
		in.mounts[pod] = testkit.Files(t, in.secret(system, "hookjet-nats-"+component).Data)
		return append(in.podArgs(component), "--nats-auth", in.mounts[pod], "--nats-ca", in.serverDir+"/ca.crt")
	}
	in.dispatcher = testkit.FreeAddress()
	launch(t, append(argsOf("dispatcher", "dispatcher-0"), "--admin-listen", in.dispatcher)...)
	in.controller = in.launchController(in.api, "--bundled-nats", "--leader-elect=false")
	in.addPodOf("dispatcher", "dispatcher-0", in.dispatcher)
	for _, pod := range []string{"receiver-0", "receiver-1"} {
		r := launchReplica(t, argsOf("receiver", pod)...)
		in.addPod(pod, r.admin)
		in.receivers = append(in.receivers, r)
	}
	return in
}

// serverConfig returns the configuration with which a server would start now.
func (in *bundled) serverConfig() string {
	return fmt.Sprintf(`%s
tls {cert_file: "%s/tls.crt", key_file: "%[2]s/tls.key"}
resolver {type: full, dir: $DIR, allow_delete: true, hard_delete: true}`, in.secret(system, "hookjet-nats-server").Data["accounts.conf"], in.serverDir)
}

// releasedDispatcher returns the credentials that the released version wrote for the dispatchers.
func (in *bundled) releasedDispatcher() []byte {
	current := testkit.Must(in.keys.Credentials(credentials.Dispatcher))
	claims := testkit.Must(jwt.DecodeUserClaims(testkit.Must(jwt.ParseDecoratedJWT(current))))
	claims.Pub.Deny.Add("$JS.API.STREAM.UPDATE.>", "$JS.API.STREAM.CREATE.>")
	token := testkit.Must(claims.Encode(accountKey(in.secret(system, "hookjet-nats-root").Data["key"], "streams")))
	return testkit.Must(jwt.FormatUserConfig(token, testkit.Must(testkit.Must(jwt.ParseDecoratedUserNKey(current)).Seed())))
}

func (in *bundled) secret(namespace, name string) (secret *corev1.Secret) {
	in.t.Helper()
	testkit.Eventually(in.t, func() (err error) {
		secret, err = in.core.Secrets(namespace).Get(in.t.Context(), name, metav1.GetOptions{})
		return err
	})
	return secret
}

func (in *bundled) credentials(namespace, name string) []byte {
	in.t.Helper()
	return in.secret(namespace, name).Data["creds"]
}

func (in *bundled) setCredentials(namespace, name string, file []byte) {
	secret := in.secret(namespace, name)
	secret.Data["creds"] = file
	testkit.Must(in.core.Secrets(namespace).Update(in.t.Context(), secret, metav1.UpdateOptions{}))
}

// remount replaces the credentials in a directory with those of a Secret.
func (in *bundled) remount(dir, namespace, name string) {
	staged := testkit.Files(in.t, in.secret(namespace, name).Data)
	testkit.Check(in.t, os.Rename(filepath.Join(staged, "creds"), filepath.Join(dir, "creds")))
}

// tryLogin opens a connection that never reconnects.
func (in *bundled) tryLogin(file []byte) (*nats.Conn, error) {
	conn, err := nats.Connect(in.nats.URL, nats.UserCredentialBytes(file), nats.RootCAs(in.serverDir+"/ca.crt"), nats.NoReconnect(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	in.t.Cleanup(conn.Close)
	return conn, err
}

func (in *bundled) login(file []byte) *nats.Conn {
	in.t.Helper()
	conn, err := in.tryLogin(file)
	testkit.Check(in.t, err)
	return conn
}

func (in *bundled) expectRefused(file []byte) {
	in.t.Helper()
	if _, err := in.tryLogin(file); !errors.Is(err, nats.ErrAuthorization) {
		in.t.Errorf("connecting with revoked credentials: %v", err)
	}
}

// awaitRevoked waits until NATS has closed a connection, and checks that its credentials cannot open another.
func (in *bundled) awaitRevoked(conn *nats.Conn, file []byte) {
	in.t.Helper()
	testkit.Eventually(in.t, func() error {
		if !conn.IsClosed() {
			return errors.New("the connection with the old credentials is open")
		}
		return nil
	})
	in.expectRefused(file)
}

// accountKey derives the key of an account as every release must.
func accountKey(root []byte, name string) nkeys.KeyPair {
	mac := hmac.New(sha256.New, root)
	fmt.Fprintf(mac, "%d %s", byte(nkeys.PrefixByteAccount), name)
	return testkit.Must(nkeys.FromRawSeed(nkeys.PrefixByteAccount, mac.Sum(nil)))
}
