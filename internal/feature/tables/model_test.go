package tables_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/feature/tables/record"
	"github.com/sluice/sluice/internal/feature/tables/sample"
	"github.com/sluice/sluice/internal/feature/tables/source"
)

// drawn is a file that a property made up. Its dates are plain days, which compare as text.
type drawn struct {
	origin source.Origin
	day    string
	kind   *record.Type
	rows   []sample.Row
}

func (f drawn) path() string { return strings.Replace(f.day, "-", "/", 1) + "/" + f.kind.Name + ".zip" }

// said is what one file says of one key.
type said struct {
	sample.Row
	user, uri, published string
}

func byRank(a, b said) int { // the highest first
	return cmp.Or(
		cmp.Compare(b.Row["source_refresh_datetime"], a.Row["source_refresh_datetime"]),
		cmp.Compare(b.published, a.published), cmp.Compare(b.uri, a.uri))
}

// ranked returns each key's rows of one type, the highest first.
func ranked(kind *record.Type, files []drawn) map[string][]said {
	byKey := map[string][]said{}
	for _, f := range files {
		if f.kind != kind {
			continue
		}
		_, user, _ := f.origin.Parts()
		kept := map[string]said{}
		for _, row := range f.rows {
			key := strings.NewReplacer("（", "(", "）", ")").Replace(row[kind.Columns[0].Name])
			next := said{row, user, f.origin.URI(f.path()), cmp.Or(row["publish_datetime"], f.day)}
			if last, seen := kept[key]; key != "" && (!seen || byRank(next, last) <= 0) {
				kept[key] = next
			}
		}
		for key, row := range kept {
			byKey[key] = append(byKey[key], row)
			slices.SortFunc(byKey[key], byRank)
		}
	}
	return byKey
}

// model is the merge rules in plain Go. It returns the lines that mainTables should.
func model(files []drawn) []string {
	var lines []string
	tags := map[string]bool{}
	for _, kind := range record.Types() {
		for _, rows := range ranked(kind, files) {
			switch top := rows[0]; kind {
			case record.Job:
				lines = append(lines, modelJob(rows))
			case record.Company:
				lines = append(lines, strings.Join([]string{"company", top.Row["name"], top.Row["status"], top.uri}, "|"))
			default:
				lines = append(lines, modelTags(kind, rows, tags)...)
			}
		}
	}
	lines = slices.AppendSeq(lines, maps.Keys(tags))
	slices.Sort(lines)
	return lines
}

func modelJob(rows []said) string {
	top := rows[0]
	company, full, scan := top.Row["company_name"], false, ""
	for _, r := range rows {
		if !full && r.Row["is_full_company_name"] == "1" && r.Row["company_name"] != "" {
			company, full = r.Row["company_name"], true
		}
		if day := r.Row["first_scan_datetime"]; day >= "2000" {
			scan = min(day, cmp.Or(scan, day))
		}
	}
	return fmt.Sprintf("job|%s|%s|%s|%t|%s|%s|%s", top.Row["job_id"], top.Row["name"], company, full, scan, top.published, top.uri)
}

// modelTags also notes every tag that any list names, outranked or not.
func modelTags(kind *record.Type, rows []said, named map[string]bool) (lines []string) {
	users, taken := map[string]bool{}, map[string]bool{}
	for _, r := range rows {
		var list []string
		for tag := range strings.SplitSeq(r.Row["tags"], ",") {
			if tag != "" && !slices.Contains(list, tag) {
				list, named["tag|"+tag] = append(list, tag), true
			}
		}
		for seq, tag := range list {
			if !users[r.user] && !taken[tag] {
				taken[tag] = true
				lines = append(lines, fmt.Sprintf("%s|%s|%s|%d|%s", kind.Name, r.Row[kind.Columns[0].Name], tag, seq, r.uri))
			}
		}
		users[r.user] = true
	}
	return lines
}

func (s *site) mainTables() []string {
	return s.lines(`
		select format('job|%s|%s|%s|%s|%s|%s|%s', id, name, company_name, is_full_company_name::text,
			(first_scan_datetime at time zone 'Asia/Shanghai')::date, (publish_datetime at time zone 'Asia/Shanghai')::date, uri) from job
		union all select format('company|%s|%s|%s', name, status, uri) from company
		union all select format('job_tag|%s|%s|%s|%s', job_id, name, seq, uri) from job_tag join tag on tag.id = tag_id
		union all select format('company_tag|%s|%s|%s|%s', company_name, name, seq, uri) from company_tag join tag on tag.id = tag_id
		union all select 'tag|' || name from tag`)
}
