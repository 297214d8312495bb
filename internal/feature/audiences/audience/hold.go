package audience

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Hold says how large a change may be without somebody's approval.
type Hold struct {
	MaxLeft    Threshold `json:"maxLeft,omitempty"`
	MaxEntered Threshold `json:"maxEntered,omitempty"`
}

// Threshold is a count, a percentage of the present members, or none.
type Threshold string

var threshold = regexp.MustCompile(`^(none|\d{1,15}|\d{1,9}(\.\d{1,9})?%)$`)

// UnmarshalText refuses anything else.
func (t *Threshold) UnmarshalText(text []byte) error {
	spelled := strings.ToLower(strings.NewReplacer(" ", "", "_", "").Replace(string(text)))
	if !threshold.MatchString(spelled) {
		return fmt.Errorf("%q is not a count such as 500, a percentage such as 30%%, or none", text)
	}
	*t = Threshold(spelled)
	return nil
}

// passed says how moving goes past the threshold, or "". One that was left out is passed with both its defaults.
func (t Threshold) passed(moving, members int64, percent, count Threshold) string {
	if t == "" {
		if percent.passed(moving, members, "", "") == "" || count.passed(moving, members, "", "") == "" {
			return ""
		}
		return fmt.Sprintf("more than %s and more than %s", percent, count)
	}
	digits, relative := strings.CutSuffix(string(t), "%")
	most, finite := new(big.Rat).SetString(digits) // in floating point, 4.1% of 3,000 is less than 123
	if finite && relative {
		most.Mul(most, big.NewRat(members, 100))
	}
	if !finite || most.Cmp(big.NewRat(moving, 1)) >= 0 {
		return ""
	}
	return "more than " + string(t)
}

// reason says why a change needs approval, or "".
func (h Hold) reason(d diff, first bool) string {
	if d.empty {
		return "the dataset is empty"
	}
	if over := h.MaxLeft.passed(d.Leaving, d.before, "30%", "100"); over != "" {
		return fmt.Sprintf("%d of %d members would leave, which is %s (hold.maxLeft)", d.Leaving, d.before, over)
	}
	if over := h.MaxEntered.passed(d.Entering, d.before, "100%", "1000"); over != "" && !first {
		return fmt.Sprintf("%d would enter, after %d, which is %s (hold.maxEntered)", d.Entering, d.before, over)
	}
	return ""
}
