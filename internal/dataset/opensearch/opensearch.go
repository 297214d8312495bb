// Package opensearch reads datasets on OpenSearch and Elasticsearch.
package opensearch

import (
	"context"
	"errors"
	"time"

	_ "github.com/opensearch-project/opensearch-go/v4" // the client

	"github.com/sluice/sluice/internal/dataset"
)

var errNotBuilt = errors.New("the driver opensearch is not built yet")

// Open is a dataset.Opener.
func Open(context.Context, string, dataset.Dataset, *time.Location) (dataset.Reader, error) {
	return nil, errNotBuilt
}

// Greet is a doctor.Greeter.
func Greet(context.Context, string) (string, error) { return "", errNotBuilt }
