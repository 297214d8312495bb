package opensearch

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/platform/fault"
)

// version is what a server says of itself at its root. Reading it takes the cluster privilege monitor.
type version struct {
	Distribution, Number string
	Flavor               string `json:"build_flavor"`
}

func (v version) isElasticsearch() bool { return v.Number != "" && v.Distribution != "opensearch" }

func (c *client) version(ctx context.Context) (version, error) {
	var root struct{ Version version }
	err := c.ask(ctx, http.MethodGet, "/", nil, &root)
	return root.Version, err
}

// isElasticsearch tells the two servers apart, once one has answered a request. A server that neither names itself in
// a header nor shows its version counts as OpenSearch.
func (c *client) isElasticsearch(ctx context.Context) (bool, error) {
	if c.sawElasticHeader.Load() {
		return true, nil
	}
	server, err := c.version(ctx)
	if err != nil && fault.Transient(err) {
		return false, err
	}
	return server.isElasticsearch(), nil
}

// Greet is a doctor.Greeter.
func Greet(ctx context.Context, address string) (string, error) {
	c, err := dial(address)
	if err != nil {
		return "", err
	}
	defer c.close()
	switch server, err := c.version(ctx); {
	case err != nil && fault.KindOf(err) == fault.Forbidden && c.sawElasticHeader.Load():
		return "Elasticsearch", nil // it accepted the user, who needs no cluster privilege to read a dataset
	case err != nil:
		return "", err
	case server.Number == "":
		return "", fault.Invalid.New("the answer is not that of OpenSearch or Elasticsearch: the URL names the server, and no index")
	case !server.isElasticsearch():
		return "OpenSearch " + server.Number, nil
	case server.Flavor == "serverless": // its number means nothing
		return "Elasticsearch Serverless", nil
	default:
		return "Elasticsearch " + server.Number, nil
	}
}
