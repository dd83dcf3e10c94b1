//go:build chaos && linux

package chaos

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/hookjet/hookjet/internal/cli/simulate"
	"github.com/hookjet/hookjet/internal/provider"
	"github.com/hookjet/hookjet/test/testkit"
)

const (
	githubSecret = "chaos"
	// hookID is a part of the identity of each event from GitHub.
	hookID = 1
)

var sendGridKey = testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))

// signedRequest returns an event's request as its provider would send it.
func signedRequest(ctx context.Context, url string, id eventID, body []byte) *http.Request {
	if providerOf(id.endpoint()) == "github" {
		github := simulate.Sender{Provider: provider.Lookup("github"), Secret: []byte(githubSecret), URL: url}
		request := testkit.Must(github.Request(ctx, provider.SampleRequest{ID: fmt.Sprint(id), Body: body}))
		request.Header.Set("X-GitHub-Hook-ID", fmt.Sprint(hookID))
		return request
	}
	timestamp := fmt.Sprint(time.Now().Unix())
	digest := sha256.Sum256(append([]byte(timestamp), body...))
	signature := testkit.Must(ecdsa.SignASN1(rand.Reader, sendGridKey, digest[:]))
	request := testkit.Must(http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Twilio-Email-Event-Webhook-Timestamp", timestamp)
	request.Header.Set("X-Twilio-Email-Event-Webhook-Signature", base64.StdEncoding.EncodeToString(signature))
	return request
}
