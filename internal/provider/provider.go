// Package provider describes the services that send webhooks, such as GitHub and Stripe. For each provider, it verifies a
// request and reads the events in that request.
//
// A provider is a Provider struct literal. The literal says how the provider signs a request, and where an event has its id and
// type. A provider needs code only for behaviour that the fields cannot describe.
//
// To add a provider, write a file named builtin_NAME.go and add the provider to the list in catalogue.go. Start reading at
// builtin_stripe.go, and then read Provider, Provider.Verify and Provider.Identify.
package provider

import (
	"cmp"
	"context"
	"time"

	"github.com/hookjet/hookjet/internal/provider/content"
	"github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/route"
)

// defaultTolerance is the replay window of most providers.
const defaultTolerance = 5 * time.Minute

// assumedDeadline is the deadline that hookjet assumes for a provider that documents no deadline.
const assumedDeadline = 10 * time.Second

// generousBodySize is the body limit for a provider that documents no maximum size and does not retry after a 413 response.
// A body of this size still fits in one message on the bundled NATS, so the namespace needs no body store for it.
const generousBodySize = 7 << 20

// Provider describes one service that sends webhooks.
type Provider struct {
	Name string
	// Secret tells users which value to put in the Secret. It is empty if the provider needs no secret.
	Secret string
	// SecretPrefix is how the provider's secrets start, if that prefix is a part of the key.
	SecretPrefix string
	// Checked says how the signature scheme was checked.
	Checked Evidence

	// Scheme describes how the provider signs a request.
	Scheme signature.Scheme
	// OtherSchemes describes more signatures that the provider adds with the same secret. hookjet does not verify them, but it adds
	// them when it signs as the provider, because an application may verify them.
	OtherSchemes []*signature.Scheme
	// SignsWithEachSecret means that a request has one signature for each active secret, and that the provider's libraries try all
	// of those signatures.
	SignsWithEachSecret bool
	// CompleteURL, if set, appends parameters to the URL of a request before hookjet signs the request.
	CompleteURL func(*Request)
	// InBody, if set, reads the signatures from the body when a request does not have the scheme's header.
	InBody *InBody
	// CredentialFields names the JSON members and form fields that contain a signature or a token. Package redact hides them.
	CredentialFields []string
	// VerifyRemotely, if set, replaces the usual verification. It uses a public key that is fetched from the provider.
	VerifyRemotely func(context.Context, *Request) (signature.Match, error)
	// HasPrivateKey means that the provider signs with a private key, although Scheme accepts a secret.
	HasPrivateKey bool
	// Configure, if set, applies an endpoint's options to a copy of the provider.
	Configure func(*Provider, route.Options) error
	// NeedsURL means that verification needs the public URL, although the URL is not a signed part of Scheme.
	NeedsURL bool
	// SignatureOmitsBody means that a signature can also be valid for another body. The receiver then accepts each signature for
	// only one event.
	SignatureOmitsBody bool
	// IDIsUnsigned means that the signature covers the body but not the event id, and that no two events have the same body. It
	// matters with a long replay window. If a body arrives a second time, the receiver uses the id from the first request.
	IDIsUnsigned bool

	// Tolerance is the default replay window. If it is left out and Scheme has a timestamp, it becomes defaultTolerance. It stays
	// 0 if the provider signs no time.
	Tolerance time.Duration
	// Deadline is how long the provider waits for a response. If it is left out, it becomes assumedDeadline.
	Deadline time.Duration
	// MaxBodySize is a limit that allows the provider's largest request. It is 0 if the default of BodyLimit is enough.
	MaxBodySize int64
	// Methods lists the HTTP methods other than POST with which the provider sends events.
	Methods []string

	// FormField names the form field that contains the JSON payload, if the provider can send its JSON inside a form.
	FormField string
	// Batch describes a request that contains several events. It is nil if a request always contains one event.
	Batch *Batch
	// These fields say where an event has its attributes. Each field is optional.
	ID, Type, Action, Time, Resource Field
	// Scope locates the value within which an id is unique, for example an app id. It is nil if ids are unique within the
	// endpoint.
	Scope Field
	// ByPayload identifies events by their payload, if the provider's ids are missing or ambiguous.
	ByPayload PayloadIdentity
	// SentAt locates the time of sending in the signed body, in Unix milliseconds, if Scheme has no timestamp.
	SentAt Field
	// ExtraFields lists the values that the provider's own functions read from an item, in addition to the fields above.
	ExtraFields Field
	// Refine, if set, corrects an event after the fields above have been read.
	Refine func(*Request, *item, *Event)
	// Require, if set, returns an error if a verified event is malformed.
	Require func(*Request, *Event) error
	// TimeBoundsReplay applies the replay window to the event's own time if the request has no signed timestamp.
	TimeBoundsReplay bool
	// ForwardHeaders lists the request headers that are stored with the event. It must not include credentials.
	ForwardHeaders []string
	// Headers contains the usual values of the provider's headers. A request that hookjet builds has them unless other values were
	// stored.
	Headers map[string]string
	// TypeSeparator is the character between the parts of a type, if the type is in a header and the character is not a dot.
	TypeSeparator string
	// Restore, if set, corrects a stored event before its request is rebuilt.
	Restore func(*Stored)

	// UnsignedHandshake returns the response to a handshake that needs no signature, and nil for any other request.
	// A handshake is a request with which the provider checks the URL. The receiver does not store it.
	UnsignedHandshake func(*Request) *Response
	// Handshake returns the response to a handshake that has a valid signature, and nil for any other request.
	// A provider that has a Batch cannot have a Handshake.
	Handshake func(*Request, *Event) *Response
	// Respond, if set, returns the response to an event. The default is an empty 200 response.
	Respond func(*Event) *Response
	// RequiresEmpty401 means that the response to a rejected request must have no body.
	RequiresEmpty401 bool
	// Retries says whether the provider sends a refused request again for long enough to outlast an outage.
	Retries Retries
	// DropsOn429 means that the provider does not retry after any 4xx status, including 429.
	DropsOn429 bool

	Sample    Sample
	Behaviour Behaviour

	// prepare derives these fields from the fields above.
	selector   *content.Selector
	formFields []string
}

// Retries says for how long a provider sends a request again after a 503 response.
type Retries int

// A receiver keeps a refused request in its spool unless the provider retries for hours.
const (
	RetriesForHours Retries = iota
	// RetriesBriefly means that the provider may never retry, or gives up within minutes.
	RetriesBriefly
	// RetriesUnknown means that each sender has its own rules.
	RetriesUnknown
)

// Behaviour describes how a provider identifies and retries its events. The texts appear in docs/reference/catalogue.md, and
// each text has one or two sentences.
type Behaviour struct {
	// UniqueWithin says within which account or app an id is unique.
	UniqueWithin string
	// NewContent says whether an id can come again with other content.
	NewContent string
	// InRetry says whether a retry has the same id.
	InRetry string
	// OtherRequests says what else the provider sends to the same URL.
	OtherRequests string
	// Retries says how long the provider retries. Disables says when the provider disables a webhook.
	Retries, Disables string
}

// Evidence says how a provider's signature scheme was checked. No scheme was checked against a live request.
type Evidence string

// These are the kinds of evidence.
const (
	ByLibrary   Evidence = "provider's library"
	ByDocs      Evidence = "provider's docs"
	Unconfirmed Evidence = "unconfirmed"
	OurOwn      Evidence = "defined by hookjet"
)

// InBody describes a provider that puts its signatures in the request body.
type InBody struct {
	// Place describes the location of the signatures, for the manual and for error messages.
	Place string
	// Read returns the signed text and the signatures of one event.
	Read func(*item) signature.Proof
	// Write returns the request's body with signatures added. It returns nil if the body has no place for a signature.
	Write func(*Provider, *Request) []byte
}

// Verify checks a request's signature.
func (p *Provider) Verify(ctx context.Context, r *Request) (signature.Match, error) {
	switch {
	case p.VerifyRemotely != nil:
		return p.VerifyRemotely(ctx, r)
	case p.InBody != nil && !p.Scheme.IsIn(r.Header):
		return p.verifyInBody(r)
	default:
		return p.Scheme.Verify(r.Keys, &r.Request)
	}
}

// verifyInBody verifies the signature of each item in the body. It stops at the first invalid item, so that a forged batch
// costs little work. The items may match different keys, because a batch can span a key rotation.
func (p *Provider) verifyInBody(r *Request) (match signature.Match, err error) {
	err = signature.ErrNoSignature
	isValid := func(it *item) bool {
		match, err = p.Scheme.VerifyProof(r.Keys, p.InBody.Read(it))
		return err == nil
	}
	r.document = document{}
	d := p.read(r, isValid)
	if p.Batch == nil {
		isValid(&d.items[0])
	} else if !d.isBatch {
		return signature.Match{}, cmp.Or(err, signature.ErrNoSignature)
	}
	return match, err
}

// TakesSecret reports whether an endpoint for this provider needs a secret.
func (p *Provider) TakesSecret() bool { return p.Secret != "" }

// UsesURL reports whether Verify needs Request.URL.
func (p *Provider) UsesURL() bool { return p.NeedsURL || p.Scheme.SignsURL() }

// Deduplicates reports whether hookjet recognises a retry of the provider's usual events as a duplicate.
func (p *Provider) Deduplicates() bool { return p.ID != nil || p.ByPayload.InPlaceOfID != nil }

// UsesNonces reports whether receivers record which event came with each signature. The argument is the endpoint's replay
// window.
func (p *Provider) UsesNonces(tolerance time.Duration) bool {
	return p.SignatureOmitsBody || p.IDIsUnsigned && tolerance > defaultTolerance
}

// BodyLimit returns the default value of an endpoint's maxBodySize.
func (p *Provider) BodyLimit() int64 { return cmp.Or(p.MaxBodySize, 1<<20) }
