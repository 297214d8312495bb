package submission_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/core/submission"
	"github.com/sluice/sluice/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var (
	digest = []byte("form")
	shown  = &submission.Answer{Status: http.StatusOK, Page: []byte("<p>Saved.</p>")}
)

func mustNotAct(t *testing.T) func(context.Context) *submission.Answer {
	return func(context.Context) *submission.Answer {
		t.Error("a repeat acted")
		return nil
	}
}

func TestARepeatGetsTheAnswerOfASubmissionThatItsBrowserAbandoned(t *testing.T) {
	t.Parallel()
	db, repeated := testbed.DB(t), make(chan *submission.Answer, 1)
	request, abandon := context.WithCancel(t.Context())
	defer abandon()
	_, err := submission.Once(request, db, digest, func(ctx context.Context) *submission.Answer {
		abandon()
		go func() {
			answer, err := submission.Once(t.Context(), db, digest, mustNotAct(t))
			assert.NoError(t, err)
			repeated <- answer
		}()
		// A repeat that stops waiting has neither an answer nor acted.
		impatient, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer stop()
		_, err := submission.Once(impatient, db, digest, mustNotAct(t))
		require.Error(t, err)
		assert.NoError(t, ctx.Err())
		return shown
	})
	require.NoError(t, err)
	assert.Equal(t, shown, testbed.Receive(t, repeated))
}

func TestASubmissionWithoutAnAnswerIsNotRepeatedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	testbed.Exec(t, db, `insert into sluice.form_submission (digest, create_datetime) values (?, now() - interval '5 minutes')`, digest)
	_, err := submission.Once(t.Context(), db, digest, mustNotAct(t))
	require.ErrorIs(t, err, submission.ErrUnanswered)

	testbed.Exec(t, db, `update sluice.form_submission set create_datetime = now() - interval '25 hours'`)
	acted := 0
	for range 2 { // an act that changed nothing is not remembered
		_, err = submission.Once(t.Context(), db, digest, func(context.Context) *submission.Answer {
			acted++
			return nil
		})
		require.NoError(t, err)
	}
	assert.Equal(t, 2, acted)
}

func TestASubmissionThatMetAnOutageIsSettledAfterIt(t *testing.T) {
	t.Parallel()
	db := testbed.DB(t)
	for digest, answer := range map[string]*submission.Answer{"acted": shown, "changed nothing": nil} {
		_, err := submission.Once(t.Context(), db, []byte(digest), func(context.Context) *submission.Answer {
			testbed.Exec(t, db, `alter table sluice.form_submission rename to away`)
			return answer
		})
		require.Error(t, err)
		testbed.Exec(t, db, `alter table sluice.away rename to form_submission`)

		repeated, err := submission.Once(t.Context(), db, []byte(digest), func(context.Context) *submission.Answer { return nil })
		require.NoError(t, err)
		assert.Equal(t, answer, repeated, digest)
	}
}
