package resource

import (
	"bytes"
	"errors"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// maxTokens is the most tokens and comments that a file may have. A value takes up to three with its punctuation, so a
// file that is within maxNodes stays below this.
const maxTokens = 4 * maxNodes

var errManyTokens = errors.New("too many tokens")

// documentStream reads a file's YAML documents, and gives up once the file has too many tokens. The YAML library has no
// such limit, and builds a document's whole tree before it returns, in a hundred times the memory of a dense file.
type documentStream struct {
	content *bytes.Reader
	decoder *yaml.Decoder
	// overAt is the line at which the stream gave up, or 0.
	overAt int
}

func newDocumentStream(content []byte) *documentStream {
	s := &documentStream{content: bytes.NewReader(content)}
	s.decoder = yaml.NewDecoder(s)
	return s
}

// Read is what the decoder calls for its next few hundred bytes.
//
// Only a YAML scanner can tell punctuation from text, and the library does not export its own. So this reads that
// scanner's counters by reflection, and every test of a file fails if an upgrade renames them.
func (s *documentStream) Read(p []byte) (int, error) {
	scanner := reflect.ValueOf(s.decoder).Elem().FieldByName("parser").Elem().FieldByName("parser")
	if int(scanner.FieldByName("tokens_parsed").Int())+scanner.FieldByName("comments").Len() > maxTokens {
		s.overAt = int(scanner.FieldByName("mark").FieldByName("line").Int()) + 1
		return 0, errManyTokens
	}
	return s.content.Read(p)
}
