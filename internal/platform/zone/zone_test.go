package zone_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/platform/zone"
)

func TestAtSettlesGapsAndRepeats(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		zone       zone.Name
		wall, want string
	}{
		{zone.Archives, "2025-07-01 00:00:00", "2025-07-01T00:00:00+08:00"},
		{zone.Archives, "1988-07-01 00:00:00", "1988-07-01T00:00:00+09:00"},
		{zone.Archives, "1986-05-04 01:59:59", "1986-05-04T01:59:59+08:00"},
		{zone.Archives, "1986-05-04 02:30:00", "1986-05-04T03:30:00+09:00"}, // skipped
		{zone.Archives, "1986-05-04 03:00:00", "1986-05-04T03:00:00+09:00"},
		{zone.Archives, "1991-09-15 01:30:00", "1991-09-15T01:30:00+09:00"}, // shown twice
		{zone.Archives, "1991-09-15 02:00:00", "1991-09-15T02:00:00+08:00"},
		{"America/New_York", "2027-03-14 02:30:00", "2027-03-14T03:30:00-04:00"},
		{"America/New_York", "2027-11-07 01:30:00", "2027-11-07T01:30:00-04:00"},
		{"Australia/Lord_Howe", "2027-04-04 01:45:00", "2027-04-04T01:45:00+11:00"},
		{"Pacific/Apia", "2011-12-30 12:00:00", "2011-12-31T12:00:00+14:00"}, // a whole day skipped
	} {
		location, err := test.zone.Load()
		require.NoError(t, err)
		wall, err := time.Parse(time.DateTime, test.wall)
		require.NoError(t, err)
		at := zone.At(wall, location)
		assert.Equal(t, test.want, at.Format(time.RFC3339))
		assert.Equal(t, test.want[:19]+"Z", zone.Wall(at, location).Format(time.RFC3339))
	}
}

func TestANameMeansTheSameZoneOnEveryMachine(t *testing.T) {
	t.Parallel()
	var name zone.Name
	require.NoError(t, name.UnmarshalText([]byte("Europe/Berlin")))
	for _, bad := range []string{"Local", "localtime", "posixrules", "Asia/Beijing", "+08:00", "Asia", "../UTC"} {
		require.ErrorContains(t, name.UnmarshalText([]byte(bad)), "use an IANA name", bad)
	}
	assert.Equal(t, zone.Name("Europe/Berlin"), name)
}
