package extraction

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

// recordSource calls each for every record, with one record in memory at a time. Every call starts from the first record.
type recordSource func(each func(*record) error) error

// envelope is the body of a callback, without its records. Other fields are ignored.
type envelope struct {
	ExternalID string
	Status     Status
	Error      string
	Part       *int
	Last       *bool
	hasRecords bool
}

// maxValueBytes limits one JSON value, because a decoder holds several copies of a value in memory before it can be checked.
const maxValueBytes = 4 << 20

var errLongValue = errors.New("a value is too long")

// valueLimiter is a decoder's reader. It fails once the decoder has buffered maxValueBytes of one value and asks for more.
type valueLimiter struct {
	source  io.Reader
	decoder *json.Decoder
	read    int64
}

func newDecoder(source io.Reader) *json.Decoder {
	b := &valueLimiter{source: source}
	b.decoder = json.NewDecoder(b)
	return b.decoder
}

func (b *valueLimiter) Read(p []byte) (int, error) {
	room := maxValueBytes - (b.read - b.decoder.InputOffset())
	if room <= 0 {
		return 0, errLongValue
	}
	n, err := b.source.Read(p[:min(int64(len(p)), room)])
	b.read += int64(n)
	return n, err
}

func readEnvelope(body io.Reader, each func(*record) error) (e envelope, err error) {
	decoder := newDecoder(body)
	if err := expect(decoder, '{', "the body must be a JSON object"); err != nil {
		return e, err
	}
	fields := map[json.Token]any{"external_task_id": &e.ExternalID, "status": &e.Status, "error": &e.Error, "part": &e.Part, "last": &e.Last}
	for decoder.More() {
		name, err := decoder.Token()
		switch {
		case err != nil:
			return e, malformed(err, "the body")
		case name == "records" && e.hasRecords:
			return e, fault.Invalid.New("records is given twice")
		case name == "records" && each != nil:
			if e.hasRecords, err = true, readList(decoder, each); err != nil {
				return e, err
			}
		case fields[name] != nil:
			err = decoder.Decode(fields[name])
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return e, malformed(err, fmt.Sprint(name))
		}
	}
	if err := expect(decoder, '}', "the body does not end"); err != nil {
		return e, err
	}
	return e, expectEnd(decoder)
}

func readList(decoder *json.Decoder, each func(*record) error) error {
	if err := expect(decoder, '[', "records must be a list"); err != nil {
		return err
	}
	if err := readRecords(decoder, each); err != nil {
		return err
	}
	return expect(decoder, ']', "records does not end")
}

func readRecords(decoder *json.Decoder, each func(*record) error) error {
	var raw json.RawMessage
	for i := 0; decoder.More(); i++ {
		if err := decoder.Decode(&raw); err != nil {
			return malformed(err, fmt.Sprintf("records[%d]", i))
		}
		r, err := parseRecord(raw)
		if err != nil {
			return fault.Invalid.New("records[%d]: %w", i, err)
		}
		if err := each(r); err != nil {
			return err
		}
	}
	return nil
}

func expect(decoder *json.Decoder, want json.Delim, otherwise string) error {
	if token, err := decoder.Token(); err != nil {
		return malformed(err, "the body")
	} else if token != want {
		return fault.Invalid.New("%s", otherwise)
	}
	return nil
}

func expectEnd(decoder *json.Decoder) error {
	switch _, err := decoder.Token(); {
	case err == nil:
		return fault.Usage.New("the body is not JSON: something follows its end")
	case !errors.Is(err, io.EOF):
		return malformed(err, "the body")
	}
	return nil
}

func malformed(err error, what string) error {
	if errors.Is(err, errLongValue) {
		return fault.Invalid.New("%s goes on for over %d MiB in one value: a record may have %d KiB", what, maxValueBytes>>20, maxRecordBytes>>10)
	}
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return fault.Invalid.New("%w", explainJSONError(err, what))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Usage.New("%s is not JSON: it ends too soon", what)
	}
	return fault.Usage.New("%s is not JSON: %w", what, err)
}

// explainJSONError rewrites a decoder's error, which names Go types, in terms that users know.
func explainJSONError(err error, whole string) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return fmt.Errorf("%s: a record has kind, code, name or from and to, properties and evidence", strings.TrimPrefix(err.Error(), "json: "))
	}
	if wrong.Field != "" {
		whole = wrong.Field
	}
	want := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Int: "a whole number", reflect.Bool: "true or false", reflect.Map: "an object", reflect.Struct: "an object",
	}[wrong.Type.Kind()]
	return fmt.Errorf("%s must be %s, and is of the type %s", whole, want, wrong.Value)
}
