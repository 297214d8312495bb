package action

import (
	"bytes"
	"encoding/json"

	"github.com/sluice/sluice/actions"
	"github.com/sluice/sluice/internal/core/placeholder"
)

// builtin is an action whose configuration is a C.
type builtin[C any] struct {
	name      string
	configure func(C, placeholder.Values) (actions.Caller, error)
}

func (b builtin[C]) Name() string { return b.name }

func (b builtin[C]) Configure(with json.RawMessage) (actions.Caller, error) { return b.bind(with, nil) }

func (b builtin[C]) bind(with json.RawMessage, params placeholder.Values) (actions.Caller, error) {
	var config C
	decoder := json.NewDecoder(bytes.NewReader(with))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&config); err != nil {
		return nil, err
	}
	return b.configure(config, params)
}
