package audience

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/core/access"
	"github.com/sluice/sluice/internal/core/notice"
	"github.com/sluice/sluice/internal/platform/connect"
	"github.com/sluice/sluice/internal/platform/fault"
	"github.com/sluice/sluice/models"
	"github.com/sluice/sluice/worker"
	"github.com/sluice/sluice/worker/engine"
)

// Hold says how large a change may be without somebody's approval.
type Hold struct {
	MaxLeft    Threshold `json:"maxLeft,omitempty"`
	MaxEntered Threshold `json:"maxEntered,omitempty"`
}

// Threshold is a count, a percentage of the present members, or none.
type Threshold string

var thresholdPattern = regexp.MustCompile(`^(none|\d{1,15}|\d{1,9}(\.\d{1,9})?%)$`)

// UnmarshalText accepts only a count, a percentage or none.
func (t *Threshold) UnmarshalText(text []byte) error {
	spelled := strings.ToLower(strings.NewReplacer(" ", "", "_", "").Replace(string(text)))
	if !thresholdPattern.MatchString(spelled) {
		return fmt.Errorf("%q is not a count such as 500, a percentage such as 30%%, or none", text)
	}
	*t = Threshold(spelled)
	return nil
}

// exceeded describes how moving exceeds the threshold, or returns "". An unset threshold is exceeded only if both defaults, percent and count, are.
func (t Threshold) exceeded(moving, members int64, percent, count Threshold) string {
	if t == "" {
		if percent.exceeded(moving, members, "", "") == "" || count.exceeded(moving, members, "", "") == "" {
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

// reason returns why a change needs approval, or "" if it needs none.
func (h Hold) reason(d diff, first bool) string {
	if d.empty {
		return "the dataset is empty"
	}
	if over := h.MaxLeft.exceeded(d.Leaving, d.before, "30%", "100"); over != "" {
		return fmt.Sprintf("%d of %d members would leave, which is %s (hold.maxLeft)", d.Leaving, d.before, over)
	}
	if over := h.MaxEntered.exceeded(d.Entering, d.before, "100%", "1000"); over != "" && !first {
		return fmt.Sprintf("%d would enter, after %d, which is %s (hold.maxEntered)", d.Entering, d.before, over)
	}
	return ""
}

// Approve starts a run that applies the frozen diff of a held run.
func (s *Service) Approve(ctx context.Context, actor access.Actor, runID string) (run *models.Run, err error) {
	err = s.decide(ctx, actor, runID, Approved, func(ctx context.Context, tx *engine.Tx, sel *selection) error {
		ref := strings.ToLower(KindName) + "/" + sel.snapshot.Name
		request := engine.RunRequest{
			Resource: ref, ResourceVersion: sel.snapshot.Version, Lane: strings.ToLower(ref), Fired: sel.snapshot.Fired,
			Trigger: models.Manual, Actor: actor.Name, CauseID: sel.RunID, Params: sel.snapshot.Params.Values.Plain(),
			Tasks: []worker.Request{ApplyTask.Request(Approval{sel.ID}, worker.WithSummary(sel.snapshot.Name))},
		}
		sel.snapshot.Apply(&request)
		run, err = tx.StartRun(ctx, request)
		return err
	})
	return run, err
}

// Reject discards the diff of a run that was held. The next run selects anew.
func (s *Service) Reject(ctx context.Context, actor access.Actor, runID string) error {
	return s.decide(ctx, actor, runID, Rejected, func(ctx context.Context, tx *engine.Tx, sel *selection) error {
		_, err := tx.ExecContext(ctx, `delete from sluice.selection_member where selection_id = ?`, sel.ID)
		if err != nil {
			return err
		}
		r := &models.Resource{}
		if err := tx.NewSelect().Model(r).Where("id = (select resource_id from sluice.audience where id = ?)", sel.AudienceID).Scan(ctx); err != nil {
			return err
		}
		return notice.Clear(ctx, tx, r, models.OnHeld) // the next hold asks for a new decision
	})
}

func (s *Service) decide(ctx context.Context, actor access.Actor, runID string, decision SelectionState,
	then func(context.Context, *engine.Tx, *selection) error,
) error {
	if err := actor.Require(access.Operator); err != nil {
		return err
	}
	return s.Engine.InTx(ctx, func(ctx context.Context, tx *engine.Tx) error {
		var ids []int64
		if err := tx.NewRaw(`select id from sluice.selection where run_id = ?`, connect.Text(runID)).Scan(ctx, &ids); err != nil {
			return err
		}
		if len(ids) == 0 {
			return fault.NotFound.New("there is no held run %s: `sluice runs list --status held` shows them", runID)
		}
		sel, _, err := lockSelection(ctx, tx.Tx, ids[0], Held)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `update sluice.selection set state = ? where id = ?`, decision, sel.ID); err != nil {
			return err
		}
		if err := then(ctx, tx, sel); err != nil {
			return err
		}
		return actor.Audit(ctx, tx, map[SelectionState]string{Approved: "run.approve", Rejected: "run.reject"}[decision], runID)
	})
}
