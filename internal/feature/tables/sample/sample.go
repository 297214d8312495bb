// Package sample makes up repositories in the archive format, for the demo, the drill and the tests.
package sample

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/sluice/sluice/internal/feature/tables/record"
)

// Row is a row of a file, by the names of its type's columns.
type Row map[string]string

// Workbook returns an .xlsx file of the rows, under the headers that real files have.
func Workbook(t *record.Type, rows ...Row) ([]byte, error) {
	book := excelize.NewFile()
	defer book.Close()
	stream, err := book.NewStreamWriter("Sheet1")
	if err != nil {
		return nil, err
	}
	header := Row{}
	for _, column := range t.Columns {
		header[column.Name] = column.Label()
	}
	for i, row := range append([]Row{header}, rows...) {
		cells := make([]any, len(t.Columns))
		for j, column := range t.Columns {
			if value := row[column.Name]; value != "" {
				cells[j] = value
			}
		}
		first, err := excelize.CoordinatesToCellName(1, i+1)
		if err = errors.Join(err, stream.SetRow(first, cells)); err != nil {
			return nil, err
		}
	}
	if err := stream.Flush(); err != nil {
		return nil, err
	}
	content, err := book.WriteToBuffer()
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Archive returns a zip that holds the rows' workbook. The same rows give the same bytes.
func Archive(t *record.Type, rows ...Row) ([]byte, error) {
	workbook, err := Workbook(t, rows...)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: t.Name + ".xlsx", Method: zip.Store})
	if err != nil {
		return nil, err
	}
	_, err = entry.Write(workbook)
	err = errors.Join(err, archive.Close())
	return content.Bytes(), err
}

// Repository is archives by their paths, such as 2025/03-01/job.zip.
type Repository map[string][]byte

// Write puts the archives in a folder.
func (r Repository) Write(dir string) error {
	for path, content := range r {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Shape says what repository to make up. The same shape gives the same bytes.
type Shape struct {
	Seed uint64
	// First is the first of Days days, each with about Jobs jobs.
	First time.Time
	Days  int
	Jobs  int
	// FirstJob is the number in the first job's id. Repositories whose numbers overlap have jobs in common.
	FirstJob int
	// BadEvery, if set, makes about one job in BadEvery a row that will be rejected.
	BadEvery int
	// Padding is the number of random characters added to each job's description.
	Padding int
}

var (
	cities    = []string{"北京", "上海", "深圳", "杭州", "成都", "武汉"}
	brands    = []string{"青禾", "远帆", "星澜", "云杉", "拾光", "北辰", "知行", "长风", "澄海", "木棉", "望舒", "松间"}
	trades    = []string{"科技", "数据", "网络", "物流", "餐饮", "装修", "教育", "医疗"}
	titles    = []string{"Go 开发工程师", "数据工程师", "前端工程师", "算法工程师", "测试工程师", "产品经理", "运维工程师", "销售经理"}
	skills    = []string{"Go", "Python", "SQL", "PostgreSQL", "Redis", "Kafka", "Spark", "React", "Linux", "Kubernetes"}
	benefits  = []string{"五险一金", "带薪年假", "弹性工作", "年终奖", "定期体检"}
	degrees   = []string{"大专", "本科", "硕士"}
	platforms = []string{"BOSS", "51JOB", "ZHILIAN", "LIEPIN"}
	labels    = []string{"双休", "外包", "上市", "初创", "远程"}
)

// Generate makes up a repository. As in real ones, jobs and companies come back on later days with changes, and some
// are twice in one file.
func Generate(shape Shape) (Repository, error) {
	g := generator{Shape: shape, Rand: rand.New(rand.NewPCG(shape.Seed, 0))} //nolint:gosec // it must repeat
	repository := Repository{}
	for i := range shape.Days {
		g.day = shape.First.AddDate(0, 0, i)
		for _, file := range []struct {
			t    *record.Type
			rows int
			row  func() Row
		}{
			{record.Job, shape.Jobs, g.job},
			{record.Company, shape.Jobs / 10, g.company},
			{record.JobTag, shape.Jobs / 50, g.jobTags},
			{record.CompanyTag, shape.Jobs / 50, g.companyTags},
		} {
			if file.rows == 0 {
				continue
			}
			rows := make([]Row, file.rows)
			for j := range rows {
				rows[j] = file.row()
			}
			content, err := Archive(file.t, rows...)
			if err != nil {
				return nil, err
			}
			repository[g.day.Format("2006/01-02/")+file.t.Name+".zip"] = content
		}
	}
	return repository, nil
}

type generator struct {
	Shape
	*rand.Rand
	day  time.Time
	jobs int // made up so far
}

func (g *generator) pick(words []string) string { return words[g.IntN(len(words))] }

func (g *generator) some(words []string, most int) string {
	var picked []string
	for _, i := range g.Perm(len(words))[:1+g.IntN(most)] {
		picked = append(picked, words[i])
	}
	return strings.Join(picked, ",")
}

func (g *generator) moment() string {
	return g.day.Add(time.Duration(g.IntN(24*60*60)) * time.Second).Format(time.DateTime)
}

func companyName(n int) (full, short, city string) {
	city, short = cities[n%len(cities)], brands[n/len(cities)%len(brands)]+trades[n/len(cities)/len(brands)%len(trades)]
	return short + "（" + city + "）有限公司", short, city
}

func jobID(n int) string { return fmt.Sprintf("job-%07d", n) }

func (g *generator) job() Row {
	n := g.jobs
	if n > 0 && g.IntN(5) == 0 {
		n = g.IntN(n)
	} else {
		g.jobs++
	}
	n += g.FirstJob
	full, short, city := companyName(n * 7919)
	title, wanted, salary := titles[n%len(titles)], g.some(skills, 4), 8+g.IntN(30)
	row := Row{
		"job_id": jobID(n), "platform": platforms[n%len(platforms)], "url": "https://jobs.example.com/" + jobID(n),
		"name": title, "company_name": full, "is_full_company_name": "1", "location_name": city,
		"longitude": fmt.Sprintf("%.6f", 104+17*g.Float64()), "latitude": fmt.Sprintf("%.6f", 22+18*g.Float64()),
		"description": fmt.Sprintf("%s招聘%s，工作地点在%s。\n任职要求：熟悉 %s，能独立负责一个模块。", short, title, city, wanted),
		"degree_name": g.pick(degrees), "year": strconv.Itoa(g.IntN(8)), "skill_tag": wanted, "welfare_tag": g.some(benefits, 3),
		"salary_min": strconv.Itoa(salary * 1000), "salary_max": strconv.Itoa(salary * 1500), "salary_total_month": strconv.Itoa(12 + g.IntN(4)),
		"first_publish_datetime": g.moment(), "first_scan_datetime": g.moment(), "publish_datetime": g.moment(),
	}
	padding := make([]rune, g.Padding)
	for i := range padding {
		padding[i] = '一' + g.Int32N(64)
	}
	if row["description"] += string(padding); g.IntN(3) == 0 {
		row["company_name"], row["is_full_company_name"] = short, "0"
	}
	if g.BadEvery > 0 && g.IntN(g.BadEvery) == 0 {
		row["salary_min"] = "面议"
	}
	return row
}

func (g *generator) company() Row {
	name, short, city := companyName(g.Int())
	return Row{
		"name": name, "desc": short + "是一家位于" + city + "的公司。", "status": "存续", "industry": g.pick(trades),
		"start_date": strconv.Itoa(2000+g.IntN(24)) + "-06-01", "insurance_num": strconv.Itoa(g.IntN(2000)),
		"reg_capital_value": strconv.Itoa(100_000 * (1 + g.IntN(500))), "reg_capital_currency": "人民币",
		"source_refresh_datetime": g.moment(), "publish_datetime": g.moment(),
	}
}

func (g *generator) jobTags() Row {
	return Row{"job_id": jobID(g.FirstJob + g.IntN(g.jobs)), "tags": g.some(labels, 2), "publish_datetime": g.moment()}
}

func (g *generator) companyTags() Row {
	name, _, _ := companyName(g.Int())
	return Row{"company_name": name, "tags": g.some(labels, 2), "publish_datetime": g.moment()}
}
