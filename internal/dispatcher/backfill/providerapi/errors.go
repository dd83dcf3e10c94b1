package providerapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/hookjet/hookjet/api/v1alpha1"
	"github.com/hookjet/hookjet/internal/egress"
)

const (
	// defaultRetryAfter applies if an API throttles a request without saying for how long. GitHub asks for at least a minute, and
	// GitLab counts resends by the minute.
	defaultRetryAfter = time.Minute
	// maxRetryAfter is GitHub's longest window.
	maxRetryAfter = time.Hour
)

// Error is a failure of a provider's API. Its message never quotes a response, because a response can repeat the token.
type Error struct {
	Reason  v1alpha1.Reason
	Message string
	// Status is the HTTP status, or 0 if there was no response.
	Status int
	// RetryAfter is how long the API has asked to be left alone.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// ConcernsOneEvent reports whether the API has refused to fetch one event, and may still fetch others.
func (e *Error) ConcernsOneEvent() bool {
	return e.Reason == v1alpha1.ReasonAPIRefused && e.Status >= http.StatusBadRequest &&
		e.Status != http.StatusUnauthorized && e.Status != http.StatusForbidden
}

func errorf(reason v1alpha1.Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalidf returns the Error for a response that does not follow the API's description.
func Invalidf(format string, args ...any) *Error {
	return errorf(v1alpha1.ReasonAPIResponseInvalid, format, args...)
}

var errTooLarge = Invalidf("the API's response has over %d MiB", maxResponseBytes>>20)

// statusError explains a response that is not 2xx.
func statusError(response *http.Response) *Error {
	failure := &Error{Reason: v1alpha1.ReasonAPIRefused, Status: response.StatusCode}
	var advice string
	switch status := response.StatusCode; {
	case isThrottled(response):
		failure.Reason, failure.RetryAfter, advice = v1alpha1.ReasonAPIThrottled, retryAfter(response.Header), "its rate limit is reached"
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		failure.Reason, advice = v1alpha1.ReasonAPIUnavailable, "check the provider's status"
	case status == http.StatusUnauthorized:
		advice = "the secret in spec.backfill.secretRef is wrong or has expired"
	case status == http.StatusForbidden:
		advice = "give the token the permission to read and to resend the webhook's deliveries"
	case status < http.StatusBadRequest:
		advice = "hookjet follows no redirect, so put the current name and URL into spec.backfill"
	default:
		advice = "check the webhook's id and its owner in spec.backfill, and that the token may see them"
	}
	failure.Message = fmt.Sprintf("the API responded with %d; %s", response.StatusCode, advice)
	return failure
}

// isThrottled recognises a rate limit. GitHub also uses 403 for its rate limits, and sometimes says so only in the body.
func isThrottled(response *http.Response) bool {
	if response.StatusCode != http.StatusForbidden {
		return response.StatusCode == http.StatusTooManyRequests
	}
	start, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	return response.Header.Get("Retry-After") != "" || response.Header.Get("X-RateLimit-Remaining") == "0" ||
		bytes.Contains(start, []byte("rate limit"))
}

func retryAfter(header http.Header) time.Duration {
	wait := defaultRetryAfter
	reset, resetErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = time.Until(at)
	} else if resetErr == nil && header.Get("X-RateLimit-Remaining") == "0" {
		wait = time.Until(time.Unix(reset, 0))
	}
	return min(max(wait, time.Second), maxRetryAfter)
}

// transportError explains why a request got no complete response. It does not use the text of err, because net/http quotes what a
// server has sent.
func transportError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if forbidden, is := errors.AsType[egress.ForbiddenError](err); is {
		return errorf(v1alpha1.ReasonURLForbidden, "spec.backfill.apiURL: %v", forbidden)
	}
	cause := "the connection broke, or the response was not HTTP"
	if errors.As(err, new(*net.DNSError)) {
		cause = "its host name cannot be resolved"
	} else if errors.As(err, new(*tls.CertificateVerificationError)) {
		cause = "its certificate is not valid; for a private certificate authority, set spec.backfill.caSecretRef"
	} else if failure, is := errors.AsType[net.Error](err); is && failure.Timeout() {
		cause = "it did not respond in time"
	} else if errno, is := errors.AsType[syscall.Errno](err); is {
		cause = errno.Error()
	}
	return errorf(v1alpha1.ReasonAPIUnavailable, "the API cannot be reached: %s", cause)
}
