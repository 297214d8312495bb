// Package spark reads datasets on Spark.
package spark

import (
	"context"
	"errors"
	"time"

	_ "github.com/apache/spark-connect-go/spark/sql" // the client

	"github.com/sluice/sluice/internal/dataset"
)

var errNotBuilt = errors.New("the driver spark is not built yet")

// Open is a dataset.Opener.
func Open(context.Context, string, dataset.Dataset, *time.Location) (dataset.Reader, error) {
	return nil, errNotBuilt
}

// Greet is a doctor.Greeter.
func Greet(context.Context, string) (string, error) { return "", errNotBuilt }
