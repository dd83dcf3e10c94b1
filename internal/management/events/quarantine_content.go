package events

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/hookjet/hookjet/internal/provider/redact"
	"github.com/hookjet/hookjet/internal/route"
	"github.com/hookjet/hookjet/internal/store/kept"
	"github.com/hookjet/hookjet/internal/store/quarantine"
)

// Content returns the headers of a quarantined request, a preview of its body, and its whole body. All of them have their
// signatures and tokens hidden. The body is empty if the content says that it is withheld.
func (q Quarantine) Content(ctx context.Context, sequence uint64) (Content, []byte, error) {
	message, err := q.getMessage(ctx, sequence)
	if err != nil {
		return Content{}, nil, err
	}
	entry := quarantine.EntryOf(message)
	request, err := q.Sealer.Open(route.KeyOf(q.Service.Namespace, entry.Endpoint), message.Data)
	if errors.Is(err, kept.ErrUnreadable) {
		return Content{Headers: []Header{}, Size: entry.BodySize, Withheld: err.Error()}, nil, nil
	}
	if err != nil {
		return Content{}, nil, err
	}
	redactor := q.redactorFor(entry.Endpoint, request.Provider)
	body, withheld := redactor.Body(request.Header.Get("Content-Type"), request.Body)
	content := newContent(redactor.Header(request.Header), body, len(body))
	content.RequestLine = cmp.Or(request.Method, http.MethodPost) + " " + redact.URI(request.URI)
	if withheld != nil {
		content.Size, content.Withheld = entry.BodySize, withheld.Error()
	}
	return content, body, nil
}

// redactorFor returns a Redactor for the provider that an endpoint had when a request arrived, and for its current provider.
// Either of them may be the one that sent the request.
func (q Quarantine) redactorFor(endpoint, providerAtArrival string) redact.Redactor {
	redactor := redact.Redactor{Providers: []string{providerAtArrival}}
	if current, exists := q.Endpoints[endpoint]; exists {
		redactor.Providers = append(redactor.Providers, current.Spec.Provider)
		if custom := current.Spec.Custom; custom != nil {
			redactor.SignatureHeaders = append(redactor.SignatureHeaders, string(custom.Header))
		}
		if options := current.Spec.Options; options != nil {
			redactor.SignatureHeaders = append(redactor.SignatureHeaders, string(options.Header))
		}
	}
	return redactor
}
