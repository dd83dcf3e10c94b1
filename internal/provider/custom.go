package provider

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"slices"

	sig "github.com/hookjet/hookjet/internal/provider/signature"
	"github.com/hookjet/hookjet/internal/route"
)

// CustomName is the value of spec.provider for an endpoint that describes its provider in spec.custom.
const CustomName = "custom"

// customMethods maps each value of spec.custom.algorithm to a signing method with its default encodings.
var customMethods = map[string]sig.Method{
	"hmac-sha1":      {Algorithm: sig.HMAC(crypto.SHA1), Encoding: sig.Hex},
	"hmac-sha256":    {Algorithm: sig.HMAC(crypto.SHA256), Encoding: sig.Hex},
	"hmac-sha384":    {Algorithm: sig.HMAC(crypto.SHA384), Encoding: sig.Hex},
	"hmac-sha512":    {Algorithm: sig.HMAC(crypto.SHA512), Encoding: sig.Hex},
	"ed25519":        withPublicKey(sig.Ed25519),
	"ecdsa-sha256":   withPublicKey(sig.ECDSA(crypto.SHA256)),
	"ecdsa-sha384":   withPublicKey(sig.ECDSA(crypto.SHA384)),
	"ecdsa-sha512":   withPublicKey(sig.ECDSA(crypto.SHA512)),
	"rsa-sha256":     withPublicKey(sig.RSA(crypto.SHA256)),
	"rsa-sha512":     withPublicKey(sig.RSA(crypto.SHA512)),
	"rsa-pss-sha256": withPublicKey(sig.RSAPSS(crypto.SHA256)),
	"rsa-pss-sha512": withPublicKey(sig.RSAPSS(crypto.SHA512)),
	"token":          {Algorithm: sig.Token},
	"basic":          {Algorithm: sig.Token, Label: "Basic ", Encoding: sig.Base64},
}

var timeFormats = map[string]sig.TimeFormat{"milliseconds": sig.Milliseconds, "rfc3339": sig.RFC3339}

// custom builds a provider from an endpoint's spec.custom.
func custom(c route.Custom) (*Provider, error) {
	scheme, err := customScheme(c.Scheme)
	if err != nil {
		return nil, fmt.Errorf("spec.custom.%w", err)
	}
	p := &Provider{
		Name: CustomName, Secret: "The key that spec.custom describes", Scheme: scheme, Deadline: c.Deadline, FormField: c.FormField,
		Retries: RetriesUnknown,
		Sample:  Sample{IDPrefix: "evt_", Type: "sample", Body: `{"id":$id,"type":$type}`},
	}
	if c.Batch != "" {
		p.Batch = &Batch{Path: c.Batch}
	}
	return p.prepare(), nil
}

func customScheme(c route.Scheme) (scheme sig.Scheme, err error) {
	method, known := customMethods[c.Algorithm]
	if !known {
		return scheme, fmt.Errorf("algorithm %q is not in this version of hookjet", c.Algorithm)
	}
	method.Label, method.KeyPrefix = cmp.Or(c.Prefix, method.Label), c.KeyPrefix
	method.Encoding, method.KeyEncoding = encodingOr(c.Encoding, method.Encoding), encodingOr(c.KeyEncoding, method.KeyEncoding)
	scheme = sig.Scheme{Header: cmp.Or(c.Header, "Authorization"), Separator: c.Separator, Methods: []sig.Method{method}}
	scheme.Signed, err = sig.ParseTemplate(cmp.Or(c.Signed, "{body}"))
	if err != nil {
		return scheme, fmt.Errorf("signed: %w", err)
	}
	if c.TimestampHeader != "" || c.TimestampPrefix != "" {
		scheme.Timestamp = &sig.Timestamp{Header: c.TimestampHeader, Label: c.TimestampPrefix, Format: timeFormats[c.TimestampFormat]}
	}
	if slices.Contains(scheme.Signed, sig.Time()) != (scheme.Timestamp != nil) {
		return scheme, errors.New("signed must have {timestamp} if and only if timestampHeader or timestampPrefix is set")
	}
	return scheme, nil
}

func encodingOr(name string, fallback sig.Encoding) sig.Encoding {
	if name == "text" {
		return sig.Verbatim
	}
	return cmp.Or(sig.Encoding(name), fallback)
}
