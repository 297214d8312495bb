package spark

import (
	"encoding/json"

	_ "github.com/apache/spark-connect-go/spark/client/base" // registers the messages
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The client library hides Spark Connect's messages, and its own calls can neither bind, stream nor interrupt. The types
// here are the parts of those messages that Sluice uses, in their JSON form; the library's descriptors check and encode them.

const service = "/spark.connect.SparkConnectService/"

// request has the fields of every method. Each call sets those of its own.
type request struct {
	SessionID string `json:"sessionId"`
	// ServerSideID makes a server that has lost the session return an error. It would otherwise start a new session without the settings.
	ServerSideID string `json:"clientObservedServerSideSessionId,omitempty"`
	UserContext  struct {
		UserID string `json:"userId"`
	} `json:"userContext"`
	ClientType string `json:"clientType"`

	Plan          *plan        `json:"plan,omitempty"`          // ExecutePlan
	OperationID   string       `json:"operationId,omitempty"`   // ExecutePlan, Interrupt
	InterruptType string       `json:"interruptType,omitempty"` // Interrupt
	Schema        *schemaOf    `json:"schema,omitempty"`        // AnalyzePlan
	SparkVersion  *struct{}    `json:"sparkVersion,omitempty"`  // AnalyzePlan
	Operation     *configuring `json:"operation,omitempty"`     // Config
}

type (
	plan struct {
		Root    *relation `json:"root,omitempty"`
		Command *command  `json:"command,omitempty"`
	}
	relation struct {
		SQL   *statement `json:"sql,omitempty"`
		Local *localData `json:"localRelation,omitempty"`
	}
	statement struct {
		Query string              `json:"query"`
		Args  map[string]argument `json:"namedArguments,omitempty"`
	}
	argument struct {
		Literal struct {
			String string `json:"string"`
		} `json:"literal"`
	}
	localData struct {
		Arrow []byte `json:"data"`
	}
	command struct {
		View view `json:"createDataframeView"`
	}
	view struct {
		Name  string   `json:"name"`
		Input relation `json:"input"`
	}
	schemaOf struct {
		Plan *plan `json:"plan"`
	}
	configuring struct {
		Set struct {
			Pairs []setting `json:"pairs"`
		} `json:"set"`
	}
	setting struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
)

// reply has what is read of every method but ExecutePlan.
type reply struct {
	ServerSideSessionID string
	SparkVersion        struct{ Version string }
	Schema              struct{ Schema dataType }
}

// dataType has one field set, or none for a type that is only read as text.
type dataType struct {
	Byte, Short, Integer, Long, Float, Double, Boolean, Date, Timestamp, TimestampNtz, Binary, Char *struct{}

	Decimal *struct{ Precision, Scale int32 }
	String  *struct{ Collation string }
	Array   *struct{ ElementType dataType }
	Map     *struct{ KeyType, ValueType dataType }
	Struct  *struct{ Fields []structField }
}

type structField struct {
	Name, Metadata string
	DataType       dataType
}

// messages returns a method's request, filled, and its response, empty.
func messages(method string, r request) (in, out proto.Message, err error) {
	var pair [2]proto.Message
	for i, suffix := range []string{"Request", "Response"} {
		found, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("spark.connect." + method + suffix))
		if err != nil {
			return nil, nil, err
		}
		pair[i] = found.New().Interface()
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, nil, err
	}
	return pair[0], pair[1], protojson.Unmarshal(encoded, pair[0])
}

func decode(response proto.Message) (r reply, err error) {
	encoded, err := protojson.Marshal(response)
	if err == nil {
		err = json.Unmarshal(encoded, &r)
	}
	return r, err
}

// arrowOf returns the rows in a response of ExecutePlan, if it has any. They are too many to go through JSON.
func arrowOf(response proto.Message) []byte {
	field := func(m protoreflect.Message, name protoreflect.Name) protoreflect.Value {
		return m.Get(m.Descriptor().Fields().ByName(name))
	}
	return field(field(response.ProtoReflect(), "arrow_batch").Message(), "data").Bytes()
}
