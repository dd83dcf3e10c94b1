package providerapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/route"
)

// Timeout limits one request, including its response. GitLab responds to a resend only after the delivery.
// It is a variable so that the tests can shorten it.
var Timeout = 30 * time.Second

const (
	// maxResponseBytes limits the memory for one response. It has room for one payload of the largest size.
	maxResponseBytes = 32 << 20
	// A response of over largeResponseBytes is read only while it holds the semaphore largeResponses.
	largeResponseBytes = 2 << 20
)

// largeResponses lets the process keep one large response in memory at a time, so that a few APIs cannot take all of its memory.
var largeResponses = make(chan struct{}, 1)

// client makes the requests to one API. It builds each URL from the configured base and follows no redirect, so the token reaches
// no other host.
type client struct {
	base      string
	transport http.RoundTripper
	// header is sent with each request.
	header http.Header
	// token returns the bearer token for a request.
	token func() (string, error)
}

func newClient(backfill route.Backfill, transport http.RoundTripper) *client {
	return &client{
		base: strings.TrimRight(backfill.APIURL, "/"), transport: transport,
		header: http.Header{"Accept": {"application/json"}, "User-Agent": {"hookjet"}},
		token:  func() (string, error) { return string(backfill.Token.Value), nil },
	}
}

// get sends a GET with a query, and decodes the JSON response.
func get[T any](ctx context.Context, c *client, path string, query url.Values) (T, http.Header, error) {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return call[T](ctx, c, http.MethodGet, path, nil)
}

// post sends a POST with a form, and decodes the JSON response.
func post[T any](ctx context.Context, c *client, path string, form url.Values) (T, error) {
	result, _, err := call[T](ctx, c, http.MethodPost, path, form)
	return result, err
}

// call sends one request. The path must be escaped. Unless ctx has ended, every error is an *Error.
func call[T any](ctx context.Context, c *client, method, path string, form url.Values) (result T, _ http.Header, _ error) {
	token, err := c.token()
	if err != nil {
		return result, nil, err
	}
	limited, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, method, c.base+path, strings.NewReader(form.Encode()))
	if err != nil {
		return result, nil, errorf(v1alpha1.ReasonURLForbidden, "spec.backfill.apiURL is not a URL")
	}
	request.Header = c.header.Clone()
	request.Header.Set("Authorization", "Bearer "+token)
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return result, nil, transportError(ctx, err)
	}
	defer response.Body.Close()
	if !isSuccess(response.StatusCode) {
		return result, nil, statusError(response)
	}
	err = readBody(limited, response.Body, func(body []byte) error {
		if (len(body) > 0 || method != http.MethodPost) && json.Unmarshal(body, &result) != nil {
			return Invalidf("the API's response is not the expected JSON; check spec.backfill.apiURL")
		}
		return nil
	})
	if err != nil && !errors.As(err, new(*Error)) {
		err = transportError(ctx, err)
	}
	if err != nil {
		return *new(T), nil, err
	}
	return result, response.Header, nil
}

// readBody reads a body within the limits on memory, and calls decode with it.
func readBody(ctx context.Context, body io.Reader, decode func([]byte) error) error {
	data, err := io.ReadAll(io.LimitReader(body, largeResponseBytes))
	if err == nil && len(data) == largeResponseBytes {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case largeResponses <- struct{}{}:
			defer func() { <-largeResponses }()
		}
		data, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(data), body), maxResponseBytes+1))
	}
	switch {
	case err != nil:
		return err
	case len(data) > maxResponseBytes:
		return errTooLarge
	default:
		return decode(data)
	}
}

func isSuccess(status int) bool { return status/100 == 2 }
