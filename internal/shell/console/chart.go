package console

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/core/overview"
)

// chart is bars in a box that is one unit wide for each step and 100 high. Its colours come from the style sheet.
type chart struct {
	Title, Caption, Link string
	Figure, Top          int
	From                 time.Time
	Bars                 []bar
}

type bar struct {
	X     int
	At    time.Time
	Total int
	Parts []part
}

type part struct {
	Tone      string
	Y, Height float64
}

type series struct {
	tone  string
	value func(overview.Step) int
}

func charts(p *Locale, steps []overview.Step) []chart {
	throughput := draw(steps, series{"good", func(s overview.Step) int { return s.OK + s.Partial + s.Failed }})
	throughput.Title, throughput.Caption, throughput.Link = p.Say("Throughput"), p.Say("tasks ended"), "/tasks"

	backlog := draw(steps, series{"busy", func(s overview.Step) int { return s.Peak }})
	backlog.Title, backlog.Caption, backlog.Link = p.Say("Backlog"), p.Say("due or running now"), "/tasks?status=READY"
	backlog.Figure = steps[len(steps)-1].Backlog

	failures := draw(steps, series{"bad", func(s overview.Step) int { return s.Failed }}, series{"warn", func(s overview.Step) int { return s.Partial }})
	failures.Title, failures.Caption, failures.Link = p.Say("Failures"), p.Say("failed or partial"), "/tasks?status=FINISHED_BUT_ERROR"
	return []chart{throughput, backlog, failures}
}

func draw(steps []overview.Step, stacked ...series) chart {
	c := chart{From: steps[0].From, Bars: make([]bar, len(steps))}
	for i, step := range steps {
		c.Bars[i] = bar{X: i, At: step.From}
		for _, s := range stacked {
			c.Bars[i].Total += s.value(step)
		}
		c.Figure, c.Top = c.Figure+c.Bars[i].Total, max(c.Top, c.Bars[i].Total)
	}
	c.Top = roundUp(c.Top)
	for i, step := range steps {
		y := 100.0
		for _, s := range stacked {
			if value := s.value(step); value > 0 {
				height := max(2, math.Round(100*float64(value)/float64(c.Top))) // so that one among thousands still shows
				y -= height
				c.Bars[i].Parts = append(c.Bars[i].Parts, part{s.tone, y, height})
			}
		}
	}
	return c
}

// roundUp returns the least of 5, 10, 20, 50, ... that n fits under.
func roundUp(n int) int {
	for scale := 1; ; scale *= 10 {
		for _, top := range []int{5 * scale, 10 * scale, 20 * scale} {
			if n <= top {
				return top
			}
		}
	}
}
