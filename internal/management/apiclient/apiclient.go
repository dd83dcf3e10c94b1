// Package apiclient is the Go client for the management API, which the hookjet commands use.
// Build a Request with Get or Post, and send it with Call, Lines or Client.RunBulk.
package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/gorilla/schema"

	"github.com/hookjet/hookjet/internal/management"
	"github.com/hookjet/hookjet/internal/management/events"
)

// Client calls the API of one server. If Namespace is set, the paths of requests are relative to that namespace.
type Client struct {
	Server, Namespace string
	// Transport is optional. The default is http.DefaultTransport.
	Transport http.RoundTripper
}

// In returns a copy of the client for another namespace. An empty namespace selects the paths that belong to no namespace.
func (c Client) In(namespace string) Client {
	c.Namespace = namespace
	return c
}

// Request describes a call. Input has one of the API's input types. It is sent as the query of a GET, and otherwise as a JSON body.
type Request struct {
	Method, Path string
	Input        any
}

// Get returns a GET request. The query may be nil.
func Get(path string, query any) Request { return Request{http.MethodGet, path, query} }

// Post returns a POST request. The body may be nil.
func Post(path string, body any) Request { return Request{http.MethodPost, path, body} }

// Call sends a request and decodes the JSON response.
func Call[Out any](ctx context.Context, c Client, r Request) (output Out, err error) {
	for output, err = range Lines[Out](ctx, c, r) {
		break
	}
	return output, err
}

// Lines sends a request and yields each JSON line of the response. The sequence always ends with an error, even at the end of the
// response, so the caller must stop when it has the last line that it expects.
func Lines[Out any](ctx context.Context, c Client, r Request) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		body, err := c.Open(ctx, r)
		if err != nil {
			yield(*new(Out), err)
			return
		}
		defer body.Close()
		for lines := json.NewDecoder(body); err == nil; {
			var line Out
			err = lines.Decode(&line)
			if err != nil {
				err = fmt.Errorf("the response was cut off: %w", err)
			}
			if !yield(line, err) {
				return
			}
		}
	}
}

// RunBulk runs a replay, a retry or a discard, and calls report with each progress report.
// It returns the last report that it received, even with an error, so that the caller can resume the operation.
func (c Client) RunBulk(
	ctx context.Context, path string, request events.Job, report func(events.BulkProgress),
) (last events.BulkProgress, _ error) {
	for progress, err := range Lines[events.BulkProgress](ctx, c, Post(path, request)) {
		if err != nil {
			return last, err
		}
		last = progress
		if last.Error != "" {
			return last, errors.New(last.Error)
		}
		report(last)
		if last.Finished {
			break
		}
	}
	return last, nil
}

var queryEncoder = func() *schema.Encoder {
	encoder := schema.NewEncoder()
	encoder.SetAliasTag("query")
	encoder.RegisterEncoder(time.Time{}, func(at reflect.Value) string { return at.Interface().(time.Time).Format(time.RFC3339Nano) })
	return encoder
}()

func (c Client) newRequest(ctx context.Context, r Request) (_ *http.Request, err error) {
	address, query := strings.TrimRight(c.Server, "/")+management.Path+"/", url.Values{}
	if c.Namespace != "" {
		address += "namespaces/" + url.PathEscape(c.Namespace) + "/"
	}
	var body []byte
	if r.Input != nil && r.Method == http.MethodGet {
		err = queryEncoder.Encode(r.Input, query)
	} else if r.Input != nil {
		body, err = json.Marshal(r.Input)
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address+r.Path, bytes.NewReader(body))
	if err == nil {
		request.URL.RawQuery = query.Encode()
		request.Header.Set("Content-Type", management.JSON)
	}
	return request, err
}

// Open sends a request and returns the body of a successful response. If the API responds with a problem, the error is a
// *management.Problem.
func (c Client) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	request, err := c.newRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: c.Transport}).Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s does not respond: %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var body struct{ Detail, Message string } // The API sends Detail. The proxy of the Kubernetes API server sends Message.
	_ = json.NewDecoder(response.Body).Decode(&body)
	switch {
	case body.Detail != "":
		return nil, management.Problemf(response.StatusCode, "%s", body.Detail)
	case body.Message != "":
		return nil, fmt.Errorf("the cluster cannot reach hookjet's controller: %s", body.Message)
	default:
		return nil, fmt.Errorf("%s responded with %s, and is not the management API", c.Server, response.Status)
	}
}
