package channel

import (
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/sluice/sluice/models"
)

// messagePrefix starts every message, so that a robot's keyword rule or a mail filter can be set to it.
const messagePrefix = "[Sluice]"

// zeroWidth breaks a piece of markup apart, and leaves it looking the same.
const zeroWidth = "\u200b"

// breakMarkup makes <at …>, <@id>, @all and [text](url) harmless, for services that have no way to escape them.
var breakMarkup = strings.NewReplacer("<", "<"+zeroWidth, "@", "@"+zeroWidth, "](", "]"+zeroWidth+"(").Replace

// text is a notice as people read it.
type text struct{ title, detail, link string }

// textOf returns a notice's text. It replaces invalid UTF-8 here, since JSON would do so only after the text was measured.
func textOf(notice models.Notice) text {
	valid := func(s string) string { return strings.ToValidUTF8(s, string(unicode.ReplacementChar)) }
	words := strings.FieldsFunc(valid(notice.Title), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return text{strings.Join(words, " "), valid(notice.Detail), valid(notice.Link)}
}

func (t text) heading() string { return messagePrefix + " " + t.title }

func (t text) String() string {
	return strings.Join(slices.DeleteFunc([]string{t.heading(), t.detail, t.link}, func(part string) bool { return part == "" }), "\n")
}

// truncateToFit shortens the text as little as makes it fit: first the detail, then the title, then the link.
func (t text) truncateToFit(fits func(string) bool) string {
	for _, part := range []*string{&t.detail, &t.title, &t.link} {
		if fits(t.String()) {
			break
		}
		whole := []rune(*part)
		tooMany := sort.Search(len(whole), func(chars int) bool {
			*part = truncate(whole, chars)
			return !fits(t.String())
		})
		*part = truncate(whole, tooMany-1)
	}
	return t.String()
}

// truncate returns at most chars characters. The last is … if any were left out.
func truncate(whole []rune, chars int) string {
	switch {
	case chars <= 0:
		return ""
	case len(whole) <= chars:
		return string(whole)
	}
	return string(whole[:chars-1]) + "…"
}
