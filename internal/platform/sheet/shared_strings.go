package sheet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/tdewolff/parse/v2/xml"

	"github.com/sluice/sluice/internal/platform/spool"
)

// sharedStrings is the table of texts that cells refer to by number. Excel puts every text there, so it is most of a
// large workbook. The texts that are used often come early, and so stay in memory.
type sharedStrings struct {
	text spool.Buffer
	ends []uint32
}

// appendAt appends the shared text with that number. The bytes of number may overlap the place where it appends.
func (s *sharedStrings) appendAt(to, number []byte) ([]byte, error) {
	i, err := strconv.Atoi(string(number))
	if err != nil || i < 0 || i >= len(s.ends) {
		return nil, errors.New("a cell refers to a text that the workbook lacks")
	}
	var start uint32
	if i > 0 {
		start = s.ends[i-1]
	}
	have, length := len(to), int(s.ends[i]-start)
	to = slices.Grow(to, length)[:have+length]
	_, err = s.text.ReadAt(to[have:], int64(start))
	return to, err
}

func (s *sharedStrings) load(p parts, name string) error {
	if !p.has(name) { // which matters only if a cell refers to it
		return nil
	}
	part, err := p.open(name)
	if err != nil {
		return err
	}
	defer part.Close()
	if err := s.read(newTokens(part)); !errors.Is(err, io.EOF) {
		return invalid(err, "the workbook's table of texts cannot be read: %w", err)
	}
	return nil
}

// read returns io.EOF at the end. A table that is cut off between two texts shows when a cell refers past it.
func (s *sharedStrings) read(t *tokens) error {
	var c content
	for {
		kind, err := t.next()
		if err != nil {
			return err
		}
		if kind != xml.StartTagToken || string(t.name()) != "si" {
			continue
		}
		if len(s.ends) == maxSharedTexts {
			return fmt.Errorf("it is over the limit of %d texts", maxSharedTexts)
		}
		open, err := t.tag(nil)
		if open {
			if c, err = t.content(c.text[:0]); err == nil {
				_, err = s.text.Write(c.text)
			}
		}
		if err != nil {
			return err
		}
		s.ends = append(s.ends, uint32(s.text.Size())) //nolint:gosec // under MaxInflatedBytes
	}
}
