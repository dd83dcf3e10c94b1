package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UseForBackfill is the value of the label UseLabel that allows hookjet to send the values of a Secret to a provider's API. Anyone
// who can edit an endpoint in the namespace can read such a Secret, because they choose the API's URL.
const UseForBackfill = "backfill"

// ConditionBackfilled is the type of a condition that only an endpoint with spec.backfill has. It does not affect Ready.
const ConditionBackfilled = "Backfilled"

// These reasons explain why Backfilled is false. The reasons of ResolvedRefs for a Secret or a URL can also appear there.
const (
	ReasonFetching             Reason = "Fetching"
	ReasonGaveUp               Reason = "GaveUp"
	ReasonSecretNotForBackfill Reason = "SecretNotForBackfill"
	ReasonAPIRefused           Reason = "APIRefused"
	ReasonAPIThrottled         Reason = "APIThrottled"
	ReasonAPIUnavailable       Reason = "APIUnavailable"
	ReasonAPIResponseInvalid   Reason = "APIResponseInvalid"
	ReasonHookDisabled         Reason = "HookDisabled"
)

// ReasonNotChecked explains why Backfilled is unknown: no dispatcher has finished a run recently.
const ReasonNotChecked Reason = "NotChecked"

// Backfill configures the dispatchers to ask the provider's API which deliveries have failed, and to fetch the events
// that are missing. Set the one of `github`, `gitlab` and `stripe` that is the endpoint's provider.
type Backfill struct {
	// SecretRef names the API token, or the private key of a GitHub App. The Secret must have the label
	// `hookjet.dev/use: backfill`. White space around the value is ignored.
	// +kubebuilder:validation:XValidation:rule="!has(self.optional) || !self.optional",message="cannot be optional: remove spec.backfill to turn backfill off"
	SecretRef SecretKeyRef `json:"secretRef"`

	// GitHub identifies the webhook on GitHub.
	// +optional
	GitHub *GitHubHook `json:"github,omitempty"`

	// GitLab identifies the webhook on GitLab.
	// +optional
	GitLab *GitLabHook `json:"gitlab,omitempty"`

	// Stripe identifies the webhook endpoint on Stripe.
	// +optional
	Stripe *StripeHook `json:"stripe,omitempty"`

	// APIURL is the base URL of the provider's API. The defaults are `https://api.github.com`,
	// `https://gitlab.com/api/v4` and `https://api.stripe.com`. For GitHub Enterprise Server, use `https://HOST/api/v3`.
	// For self-managed GitLab, use `https://HOST/api/v4`. The URL must be a public HTTPS URL, name a Service in the
	// endpoint's namespace, or have an address in the chart's `egress.allowedCIDRs`.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/?#@ ]+(/[^?# ]*)?$') && isURL(self)",message="must be an http or https URL with no user, no query and no fragment"
	APIURL string `json:"apiURL,omitempty"`

	// CASecretRef names the PEM certificates that the dispatcher trusts for `apiURL`, instead of the public certificate
	// authorities.
	// +optional
	CASecretRef *SecretKeyRef `json:"caSecretRef,omitempty"`

	// Interval is the time between two runs, from 1s to 24h. The default is 5m. Each run makes at least one request to
	// the API, which counts toward the token's rate limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]{1,3})?[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h in units of h, m or s, such as 5m"
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// GitHubHook identifies the webhook of a repository, of an organization or of a GitHub App.
//
// +kubebuilder:validation:XValidation:rule="[has(self.repository), has(self.organization), has(self.appID)].exists_one(isSet, isSet)",message="must have exactly one of repository, organization and appID"
// +kubebuilder:validation:XValidation:rule="has(self.hookID) || has(self.appID)",message="is required for a repository or an organization",fieldPath=".hookID"
type GitHubHook struct {
	// Repository is the repository that has the webhook, as in `acme/shop`.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][-A-Za-z0-9_]*/[-A-Za-z0-9_.]+$') && !self.matches('/[.]{1,2}$')",message="must be an owner and a repository, such as acme/shop"
	Repository string `json:"repository,omitempty"`

	// Organization is the organization that has the webhook.
	// +optional
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][-A-Za-z0-9_]*$')",message="must be the name of an organization, such as acme"
	Organization string `json:"organization,omitempty"`

	// AppID is the id of the GitHub App that has the webhook. The secret must then be one of the App's private keys.
	// +optional
	// +kubebuilder:validation:Minimum=1
	AppID int64 `json:"appID,omitempty"`

	// HookID is the number at the end of the URL of the webhook's settings. GitHub also sends it in the header
	// `X-GitHub-Hook-ID`. An App does not need it.
	// +optional
	// +kubebuilder:validation:Minimum=1
	HookID int64 `json:"hookID,omitempty"`
}

// GitLabHook identifies the webhook of a project or of a group.
//
// +kubebuilder:validation:XValidation:rule="has(self.project) != has(self.group)",message="must have either project or group"
type GitLabHook struct {
	// Project is the full path of the project that has the webhook, as in `acme/shop`, or its id in quotes.
	// +optional
	Project GitLabPath `json:"project,omitempty"`

	// Group is the full path of the group that has the webhook, or its id in quotes.
	// +optional
	Group GitLabPath `json:"group,omitempty"`

	// HookID is the number in the URL of the webhook's settings.
	// +kubebuilder:validation:Minimum=1
	HookID int64 `json:"hookID"`
}

// GitLabPath is the full path or the id of a project or a group.
//
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9_][-A-Za-z0-9_.]*(/[-A-Za-z0-9_.]+)*$')",message="must be a full path such as acme/shop, or an id"
type GitLabPath string

// StripeHook identifies a webhook endpoint of a Stripe account.
type StripeHook struct {
	// WebhookEndpointID is the id of the webhook endpoint, which starts with `we_`. Only the types of event that this
	// webhook endpoint has enabled are fetched.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self.matches('^we_[A-Za-z0-9_]+$')",message="must be the id of a webhook endpoint, which starts with we_"
	WebhookEndpointID string `json:"webhookEndpointID"`
}

// secretNames returns the names of the Secrets that the settings refer to. The receiver may be nil.
func (b *Backfill) secretNames() (names []string) {
	if b != nil {
		names = append(names, b.SecretRef.Name)
		if b.CASecretRef != nil {
			names = append(names, b.CASecretRef.Name)
		}
	}
	return names
}
