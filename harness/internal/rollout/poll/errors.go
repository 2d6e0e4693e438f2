package poll

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/trainyard-ci/trainyard/harness/internal/diagnose"
	"github.com/trainyard-ci/trainyard/harness/internal/fault"
	"github.com/trainyard-ci/trainyard/harness/internal/sys/kube/resource"
)

// DiscoveryLag is how long a kind may stay unknown after its CRD is established.
const DiscoveryLag = 5 * time.Second

var (
	webhookDown = regexp.MustCompile(`failed calling webhook|conversion webhook for .* failed`)
	denial      = regexp.MustCompile(`admission webhook "([^"]+)" denied the request`)
	// schemaViolation matches a refusal that the API server reports as its own internal error.
	schemaViolation = regexp.MustCompile(`failed to create typed patch object`)
)

// IsWebhookDown says that the API server could not reach a webhook.
func IsWebhookDown(err error) bool { return err != nil && webhookDown.MatchString(err.Error()) }

// IsUnfitForApply says that the API server refused to merge an object, though it might create it.
func IsUnfitForApply(err error) bool { return err != nil && schemaViolation.MatchString(err.Error()) }

// IsDenial says that a webhook denied the request.
func IsDenial(err error) bool { return DeniedBy(err) != "" }

// DeniedBy returns the name of the webhook that denied the request, or "".
func DeniedBy(err error) string {
	if match := denial.FindStringSubmatch(fmt.Sprint(err)); match != nil {
		return match[1]
	}
	return ""
}

// Classify sorts the error of a request about an object into a blocker, an outage or a fault.
func Classify(ctx context.Context, object resource.Ref, err error) ([]Blocker, error) {
	var answer apierrors.APIStatus
	switch {
	case err == nil:
		return nil, nil
	case IsWebhookDown(err), apierrors.IsConflict(err):
		return []Blocker{{Subject: object.String(), Status: err.Error()}}, nil
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return []Blocker{{Subject: object.String(), Status: err.Error(), GracePeriod: diagnose.Allow(ctx, DiscoveryLag)}}, nil
	case IsUnfitForApply(err), IsDenial(err):
	case !errors.As(err, &answer), answer.Status().Code >= 500, apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err):
		return nil, err
	}
	return nil, fault.Change("the API server rejects %s", object).WithEvidence(err.Error())
}
