package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CredentialsStatus says which NATS credentials of a subscription work.
type CredentialsStatus struct {
	// IssuedAt is when the credentials in the Secret were issued.
	IssuedAt metav1.Time `json:"issuedAt"`

	// PreviousValidUntil is when the credentials from before the last rotation are revoked. If it is missing, all
	// earlier credentials are revoked.
	// +optional
	PreviousValidUntil *metav1.Time `json:"previousValidUntil,omitempty"`

	// PreviousIssuedAt is when the credentials that work until previousValidUntil were issued. It is missing if hookjet
	// did not record that time.
	// +optional
	PreviousIssuedAt *metav1.Time `json:"previousIssuedAt,omitempty"`
}
