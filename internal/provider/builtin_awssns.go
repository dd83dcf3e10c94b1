package provider

import (
	"context"
	"crypto"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hookjet/hookjet/internal/provider/content"
	sig "github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/route"
)

var awsSNS = &Provider{
	Name:             "aws-sns",
	Checked:          ByDocs,
	InBody:           &InBody{Place: "the body's Signature"},
	CredentialFields: []string{"Signature", "Token", "SubscribeURL", "UnsubscribeURL"},
	Configure:        configureSNS,
	Tolerance:        4 * time.Hour, // SNS signs the time of publishing, and retries for up to one hour.
	Deadline:         15 * time.Second,
	MaxBodySize:      2 << 20,
	ID:               inBody("MessageId"),
	Type:             inBody("Type"),
	Time:             inBody("Timestamp"),
	ExtraFields:      inBody("Message", "Subject", "TopicArn", "SubscribeURL", "Token", "Signature", "SignatureVersion", "SigningCertURL"),
	Refine:           refineSNS,
	Handshake:        respondToSNSConfirmation,
	DropsOn429:       true,
	Retries:          RetriesBriefly,
	Sample:           Sample{Spec: `options: {topicARNs: ["arn:aws:sns:eu-west-1:123456789012:orders"]}`},
	Behaviour: Behaviour{
		UniqueWithin:  "`MessageId` is a UUID for each published message.",
		NewContent:    "No. Each published message gets a new `MessageId`.",
		InRetry:       "Yes. A retry has the `MessageId` of the first attempt.",
		OtherRequests: "SNS sends confirmations when you subscribe and unsubscribe. With raw message delivery, there is no JSON envelope.",
		Retries: "SNS retries only after 5xx, 429 or no response. By default, it retries 3 times, 20 seconds apart. " +
			"You can allow up to 1 hour.",
		Disables: "We found no rule for this.",
	},
}

var (
	snsVersions = map[string]*sig.Scheme{
		"1": {Methods: rsaMethod(crypto.SHA1), Timestamp: &sig.Timestamp{Format: sig.RFC3339}},
		"2": {Methods: rsaMethod(crypto.SHA256), Timestamp: &sig.Timestamp{Format: sig.RFC3339}},
	}
	snsTopic       = regexp.MustCompile(`^arn:aws(-cn|-us-gov)?:sns:([a-z]{2}(?:-[a-z]+)+-[0-9]+):[0-9]{12}:[A-Za-z0-9_.-]+$`)
	snsCertificate = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}[.]pem$`)
)

// snsOrigin returns the URL prefix of the certificates and confirmation URLs in a topic's region. It returns "" for an invalid
// ARN.
func snsOrigin(topic string) string {
	switch parts := snsTopic.FindStringSubmatch(topic); {
	case parts == nil:
		return ""
	case parts[1] == "-cn":
		return "https://sns." + parts[2] + ".amazonaws.com.cn/"
	default:
		return "https://sns." + parts[2] + ".amazonaws.com/"
	}
}

func configureSNS(p *Provider, options route.Options) error {
	origins := map[string]string{}
	for _, topic := range options.TopicARNs {
		origins[topic] = snsOrigin(topic)
		if origins[topic] == "" {
			return fmt.Errorf("spec.options.topicARNs: %q is not a topic ARN such as arn:aws:sns:eu-west-1:123456789012:orders", topic)
		}
	}
	if len(origins) == 0 {
		return missingOption("topicARNs")
	}
	p.VerifyRemotely = func(ctx context.Context, r *Request) (sig.Match, error) {
		return verifySNS(ctx, r, &p.read(r, nil).items[0], origins)
	}
	return nil
}

// verifySNS verifies an SNS message. It checks the topic first, because SNS signs the messages of every AWS customer's topics.
func verifySNS(ctx context.Context, r *Request, fields *item, origins map[string]string) (sig.Match, error) {
	text := fields.Text
	origin, version := origins[text("TopicArn")], text("SignatureVersion")
	file, isOwn := strings.CutPrefix(text("SigningCertURL"), origin)
	switch {
	case text("Signature") == "":
		return sig.Match{}, sig.ErrNoSignature
	case origin == "":
		return sig.Match{}, ErrOtherAccount
	case !isOwn || !snsCertificate.MatchString(file), text("Type") != "Notification" && !strings.HasPrefix(text("SubscribeURL"), origin):
		return sig.Match{}, ErrForeignKey
	case snsVersions[version] == nil:
		return sig.Match{}, sig.ErrMismatch
	}
	keys, err := certificateKey(ctx, r, origin+file, version, snsVersions)
	if err != nil {
		return sig.Match{}, err
	}
	proof := sig.Proof{Signed: snsSignedText(fields, len(r.Body)), Timestamp: text("Timestamp"), Signatures: []string{text("Signature")}}
	return snsVersions[version].VerifyProof(keys, proof)
}

// snsSignedText returns the text that SNS signs. It returns nil if different field values could produce the same text.
func snsSignedText(fields *item, size int) []byte {
	names := []string{"Message", "MessageId", "Subject", "Timestamp", "TopicArn", "Type"}
	if fields.Get("Type").Str != "Notification" {
		names = []string{"Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"}
	}
	text := make([]byte, 0, size)
	for _, name := range names {
		switch value := fields.Get(name); {
		case name == "Subject" && value.Type == gjson.Null:
		case value.Type != gjson.String, name != "Message" && strings.Contains(value.Str, "\n"):
			return nil
		default:
			text = append(append(append(text, name+"\n"...), value.Str...), '\n')
		}
	}
	return text
}

// refineSNS removes UnsubscribeURL from the payload, because anyone who knows that URL can end the SNS subscription.
func refineSNS(_ *Request, _ *item, event *Event) {
	event.ContentType, event.Payload = content.JSONType, without(event.Payload, "UnsubscribeURL")
}

func respondToSNSConfirmation(r *Request, event *Event) *Response {
	switch event.Type {
	case "Notification":
		return nil
	case "SubscriptionConfirmation":
		return &Response{Status: http.StatusOK, ConfirmURL: r.text("SubscribeURL")}
	default: // An UnsubscribeConfirmation is not stored, because its token would let a reader subscribe again.
		return EmptyResponse
	}
}
