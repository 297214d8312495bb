package resource

import (
	"strings"

	"github.com/sluice/sluice/internal/platform/fault"
)

// maxPunctuation is the most marks of punctuation that a file may have. A value takes about one, so only a file with
// a great many marks in its text is over this limit and within maxNodes.
const maxPunctuation = 2 * maxNodes

// checkPunctuation refuses a file that may be too dense to parse. The YAML library has no limit on values, and builds a
// document's whole tree before it returns, in a hundred times the memory of a dense file. Each mark adds at most two
// values or one comment to that tree. Marks in text count too, because only a parser can tell them apart.
func checkPunctuation(name string, content []byte) error {
	marks := 0
	for i, c := range content {
		// A dash before a letter or a digit, as in a date, starts no item of a list.
		if strings.IndexByte(",:?#[{", c) >= 0 || c == '-' && !startsWord(content[i+1:]) {
			marks++
		}
	}
	if marks > maxPunctuation {
		return fault.Invalid.New("%s is over the limit of %d marks of punctuation (, : - ? # [ {), counting those in text: split it", name, maxPunctuation)
	}
	return nil
}

func startsWord(text []byte) bool {
	return len(text) > 0 && ('0' <= text[0] && text[0] <= '9' || 'a' <= text[0] && text[0] <= 'z' || 'A' <= text[0] && text[0] <= 'Z')
}
