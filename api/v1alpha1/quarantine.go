package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Quarantine configures how hookjet keeps the requests that match no secret, and the requests that fail `require`.
// Whenever the endpoint or one of its Secrets changes, hookjet verifies these requests again, and stores the events of
// those that now pass. No application can read the quarantine.
type Quarantine struct {
	// Enabled is true by default. If you set it to false, hookjet keeps no such requests, and removes those that it
	// has kept.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`

	// MaxAge is how long a request is kept, from 1m to 960h. The default is 72h. A request is never kept for longer
	// than `dedupe.ttl`, because hookjet could no longer tell whether its event is already stored.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$') && duration(self) >= duration('1m') && duration(self) <= duration('960h')",message="must be a duration from 1m to 960h in units of h, m or s, such as 72h"
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
}
