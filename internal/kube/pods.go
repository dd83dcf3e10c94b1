// Package kube connects hookjet's pods to each other through Kubernetes. Receivers and dispatchers use it to watch the Secrets
// that carry their routes. The controller and `hookjet doctor` use it to find those pods and to read their admin ports.
//
// Start with WatchRoutes and ReadyPods.
package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hookjet/hookjet/internal/process"
)

const adminPortName = "admin"

// NameLabel has the value "hookjet" on every object that belongs to hookjet.
const NameLabel = "app.kubernetes.io/name"

// httpClient has its own transport, so that it never uses an HTTP proxy.
var httpClient = &http.Client{Timeout: time.Second, Transport: &http.Transport{IdleConnTimeout: time.Minute}}

// PodLabels returns the labels of the pods and Secrets that belong to one of hookjet's components.
func PodLabels(component string) map[string]string {
	return map[string]string{NameLabel: "hookjet", "app.kubernetes.io/component": component}
}

// ScheduledPods returns the pods of a component that are starting or running, sorted by name.
func ScheduledPods(ctx context.Context, reader client.Reader, namespace, component string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels(PodLabels(component)))
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "" && pod.Status.PodIP == "" || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	}), err
}

// RunningPods returns the scheduled pods of a component that have an IP address.
func RunningPods(ctx context.Context, reader client.Reader, namespace, component string) ([]corev1.Pod, error) {
	scheduled, err := ScheduledPods(ctx, reader, namespace, component)
	return slices.DeleteFunc(scheduled, func(pod corev1.Pod) bool { return pod.Status.PodIP == "" }), err
}

// ReadyPods returns the running pods of a component that are ready and are not being deleted.
func ReadyPods(ctx context.Context, reader client.Reader, namespace, component string) ([]corev1.Pod, error) {
	running, err := RunningPods(ctx, reader, namespace, component)
	return slices.DeleteFunc(running, func(pod corev1.Pod) bool { return !IsReady(pod) }), err
}

// IsReady reports whether a pod is ready and is not being deleted.
func IsReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// PodMetrics returns the Prometheus metrics of a pod, by metric name.
func PodMetrics(ctx context.Context, pod corev1.Pod) (map[string]*dto.MetricFamily, error) {
	return metricsAt(ctx, pod, process.MetricsPath)
}

// NonZeroPodMetrics is like PodMetrics, but may leave out the series whose value is 0.
func NonZeroPodMetrics(ctx context.Context, pod corev1.Pod) (map[string]*dto.MetricFamily, error) {
	return metricsAt(ctx, pod, process.NonZeroMetricsPath)
}

func metricsAt(ctx context.Context, pod corev1.Pod, path string) (map[string]*dto.MetricFamily, error) {
	response, err := get(ctx, pod, path, http.Header{"Accept": {string(expfmt.NewFormat(expfmt.TypeProtoDelim))}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	decoder, families := expfmt.NewDecoder(response.Body, expfmt.ResponseFormat(response.Header)), map[string]*dto.MetricFamily{}
	for {
		family := &dto.MetricFamily{}
		switch err := decoder.Decode(family); {
		case errors.Is(err, io.EOF):
			return families, nil
		case err != nil:
			return nil, err // In a partial result, the missing counters would look as if they were reset.
		}
		families[family.GetName()] = family
	}
}

// GetFromPod sends a GET request to a pod's admin port, and returns the response body.
func GetFromPod(ctx context.Context, pod corev1.Pod, path string) (io.ReadCloser, error) {
	response, err := get(ctx, pod, path, http.Header{})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func get(ctx context.Context, pod corev1.Pod, path string, header http.Header) (*http.Response, error) {
	address, err := adminAddress(pod)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, errors.New(response.Status)
	}
	return response, nil
}

func adminAddress(pod corev1.Pod) (string, error) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == adminPortName {
				return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort))), nil
			}
		}
	}
	return "", errors.New("the pod has no port named " + adminPortName)
}
