// Package bench sets real processes of Sluice against the least that could do the same job, in turns and on the same
// servers, with PostgreSQL's defaults. It is all benchmarks, which `make bench` runs.
//
// A figure is the median of several rounds. A ratio is taken within each round, so that a machine that slows down
// slows both of its sides.
package bench
