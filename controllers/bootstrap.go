package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/hookjet/hookjet/consumer/shared/wire"
	"github.com/hookjet/hookjet/internal/control/credentials"
	"github.com/hookjet/hookjet/internal/management/auth"
)

// The controller generates these Secrets. The other pods wait for them before they start.
const (
	rootSecret        = "hookjet-nats-root"
	serverSecret      = "hookjet-nats-server"
	receiverTLSSecret = "hookjet-receiver-tls"
	apiTLSSecret      = "hookjet-api-tls"
)

// accountsKey is the key in serverSecret that holds the accounts with which a NATS server starts.
const accountsKey = "accounts.conf"

// generationAnnotation, followed by a role, is the annotation on serverSecret that records the role's latest generation. Keys are
// derived from their generation, so without this record a Secret that is deleted during a rotation would get the same key again.
const generationAnnotation = "hookjet.dev/generation-"

// Bootstrap generates the credentials of an installation in the cluster, unless they already exist. Because the Helm chart
// does not generate them, it always renders the same manifests, and a reinstallation finds the existing credentials.
type Bootstrap struct {
	Secrets   corev1client.SecretInterface
	Namespace string
}

// NATS creates the Secrets of the bundled NATS servers and of hookjet's own users. It returns the keys and the servers' CA.
func (b Bootstrap) NATS(ctx context.Context) (keys credentials.Keys, ca []byte, err error) {
	root, err := b.ensureSecret(ctx, rootSecret, func() (map[string][]byte, error) {
		if _, err := b.Secrets.Get(ctx, serverSecret, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return nil, errors.Join(errors.New("it is gone, and a new key would not open the stored events; restore it from a backup"), err)
		}
		return map[string][]byte{"key": credentials.NewRoot()}, nil
	})
	if err != nil {
		return keys, nil, err
	}
	keys, err = credentials.KeysFrom(root["key"])
	if err != nil {
		return keys, nil, fmt.Errorf("the Secret %s: %w", rootSecret, err)
	}
	server, err := b.ensureSecret(ctx, serverSecret, func() (map[string][]byte, error) { return b.newServerSecret(ctx, keys) })
	if err != nil {
		return keys, nil, err
	}
	account, err := keys.StreamsAccountIn(server[accountsKey])
	if err != nil {
		return keys, nil, fmt.Errorf("the Secrets %s, hookjet-nats-receiver and hookjet-nats-dispatcher come from another key than %s; "+
			"delete those three, and then all of hookjet's pods", serverSecret, rootSecret)
	}
	for _, role := range credentials.PodRoles {
		if _, err := b.ensureUser(ctx, keys, role, account.Revoked[role], nil); err != nil {
			return keys, nil, err
		}
	}
	return keys, server[credentials.CAKey], nil
}

// newServerSecret returns the data of the servers' Secret. It first creates the Secrets of the pods' users. Once the servers'
// Secret exists, a missing Secret of a user has therefore been deleted.
func (b Bootstrap) newServerSecret(ctx context.Context, keys credentials.Keys) (map[string][]byte, error) {
	for _, role := range credentials.PodRoles {
		_, err := b.ensureSecret(ctx, userSecret(role), func() (map[string][]byte, error) {
			file, err := keys.Credentials(role)
			return map[string][]byte{wire.KeyCredentials: file}, err
		})
		if err != nil {
			return nil, err
		}
	}
	data, err := b.newCertificate("hookjet-nats", "*.hookjet-nats-peers."+b.Namespace+".svc")
	if err == nil {
		data[accountsKey], err = keys.ServerConfig()
	}
	return data, err
}

func userSecret(role credentials.Role) string { return "hookjet-nats-" + string(role) }

// ensureUser makes the Secret of a role hold credentials that work and that have this release's permissions, and returns their user.
// oldest is the oldest generation that is not revoked. If rotation is not nil, or if the Secret has lost its credentials, the Secret
// gets a generation that has never been issued.
func (b Bootstrap) ensureUser(
	ctx context.Context, keys credentials.Keys, role credentials.Role, oldest credentials.Generation, rotation *credentials.Validity,
) (user credentials.RoleUser, err error) {
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, isRace, func() error {
		secret, err := b.Secrets.Get(ctx, userSecret(role), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			secret = newSecret(b.Namespace, userSecret(role), "credentials", corev1.SecretTypeOpaque)
		} else if err != nil {
			return err
		}
		_, recorded, err := b.readGeneration(ctx, role)
		if err != nil {
			return err
		}
		var exists bool
		user, exists = keys.RoleUserOf(role, secret.Data[wire.KeyCredentials])
		validity, latest := user.Validity, max(user.Current, recorded, oldest)
		switch {
		case rotation != nil:
			validity = credentials.Validity{Current: latest + 1, PreviousUntil: rotation.PreviousUntil}
		case !exists:
			validity.Current = latest + 1
		case validity.Current < latest:
			validity = credentials.Validity{Current: latest}
		}
		if exists && validity == user.Validity && !user.IsOutdated {
			return nil
		}
		file, err := keys.RoleCredentials(role, validity)
		if err != nil {
			return err
		}
		user, _ = keys.RoleUserOf(role, file)
		secret.Data = map[string][]byte{wire.KeyCredentials: file}
		if secret.UID == "" {
			_, err = b.Secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = b.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return user, fmt.Errorf("the Secret %s: %w", userSecret(role), err)
	}
	// The record comes second, so that failed writes use up no generation. Each generation takes an entry in the account's revocations.
	return user, b.recordGeneration(ctx, role, user.Current)
}

// readGeneration returns the servers' Secret, and the latest generation of a role that it records.
func (b Bootstrap) readGeneration(ctx context.Context, role credentials.Role) (*corev1.Secret, credentials.Generation, error) {
	server, err := b.Secrets.Get(ctx, serverSecret, metav1.GetOptions{})
	if err != nil {
		return nil, 0, err
	}
	generation, _ := strconv.ParseUint(server.Annotations[generationAnnotation+string(role)], 10, 63) // A missing record gives 0.
	return server, credentials.Generation(generation), nil
}

// recordGeneration records a generation of a role in the servers' Secret, unless that Secret has the same or a later one.
func (b Bootstrap) recordGeneration(ctx context.Context, role credentials.Role, generation credentials.Generation) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		server, recorded, err := b.readGeneration(ctx, role)
		if err == nil && recorded < generation {
			metav1.SetMetaDataAnnotation(&server.ObjectMeta, generationAnnotation+string(role), fmt.Sprint(generation))
			_, err = b.Secrets.Update(ctx, server, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", serverSecret, err)
	}
	return nil
}

// ReceiverCertificate creates a self-signed certificate for the receivers' Service and for the given hosts, unless its Secret exists.
func (b Bootstrap) ReceiverCertificate(ctx context.Context, hosts ...string) error {
	generate := func() (map[string][]byte, error) { return b.newCertificate("hookjet-receiver", hosts...) }
	_, err := b.ensureSecret(ctx, receiverTLSSecret, generate)
	return err
}

// APICertificate returns the certificate of the management API. It creates a self-signed certificate if the Secret does not exist.
func (b Bootstrap) APICertificate(ctx context.Context) (tls.Certificate, error) {
	data, err := b.ensureSecret(ctx, apiTLSSecret, func() (map[string][]byte, error) { return b.newCertificate(auth.Service) })
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(data[credentials.CertificateKey], data[credentials.PrivateKey])
}

// newCertificate generates a certificate for the DNS names of a Service, for localhost, and for the given hosts.
func (b Bootstrap) newCertificate(service string, hosts ...string) (map[string][]byte, error) {
	qualified := service + "." + b.Namespace
	names := []string{service, qualified, qualified + ".svc", qualified + ".svc.cluster.local", "localhost", "127.0.0.1"}
	return credentials.NewCertificate(append(names, hosts...)...)
}

// ensureSecret returns the data of a Secret, and generates the Secret first if it does not exist.
// If several controllers start at the same time, all of them use the Secret that was created first.
func (b Bootstrap) ensureSecret(ctx context.Context, name string, generate func() (map[string][]byte, error)) (map[string][]byte, error) {
	secret, err := b.Secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = newSecret(b.Namespace, name, "credentials", corev1.SecretTypeOpaque)
		secret.Data, err = generate()
		if err == nil {
			secret, err = b.Secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
	}
	if apierrors.IsAlreadyExists(err) {
		secret, err = b.Secrets.Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", name, err)
	}
	return secret.Data, nil
}
