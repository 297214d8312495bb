package browse

import (
	"encoding/json"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice/sluice/models"
)

// Job is a row of the main table job. A nil field is NULL, and decimals keep their digits.
type Job struct {
	bun.BaseModel `bun:"table:job,alias:t" json:"-"`

	ID                   string       `bun:"id,pk" json:"id"`
	Name                 *string      `json:"name"`
	CompanyName          *string      `json:"company_name"`
	IsFullCompanyName    *bool        `json:"is_full_company_name"`
	LocationName         *string      `json:"location_name"`
	Address              *string      `json:"address"`
	Longitude            *json.Number `json:"longitude"`
	Latitude             *json.Number `json:"latitude"`
	SalaryMin            *json.Number `json:"salary_min"`
	SalaryMax            *json.Number `json:"salary_max"`
	SalaryTotalMonth     *int         `json:"salary_total_month"`
	DegreeName           *string      `json:"degree_name"`
	Year                 *int         `json:"year"`
	SkillTag             *string      `json:"skill_tag"`
	WelfareTag           *string      `json:"welfare_tag"`
	Description          *string      `json:"description"`
	Platform             *string      `json:"platform"`
	URL                  *string      `json:"url"`
	BossName             *string      `json:"boss_name"`
	BossCompanyName      *string      `json:"boss_company_name"`
	BossPosition         *string      `json:"boss_position"`
	FirstPublishDatetime *time.Time   `json:"first_publish_datetime"`
	FirstScanDatetime    *time.Time   `json:"first_scan_datetime"`
	Provenance
}

// Company is a row of the main table company.
type Company struct {
	bun.BaseModel `bun:"table:company,alias:t" json:"-"`

	ID                    string       `bun:"id,pk" json:"id"`
	Name                  string       `json:"name"`
	Industry              *string      `json:"industry"`
	Status                *string      `json:"status"`
	StartDate             *time.Time   `json:"start_date"`
	LegalPerson           *string      `json:"legal_person"`
	Desc                  *string      `json:"desc"`
	Scope                 *string      `json:"scope"`
	Address               *string      `json:"address"`
	Longitude             *json.Number `json:"longitude"`
	Latitude              *json.Number `json:"latitude"`
	WebSite               *string      `json:"web_site"`
	InsuranceNum          *int         `json:"insurance_num"`
	SelfRisk              *int         `json:"self_risk"`
	UnionRisk             *int         `json:"union_risk"`
	RegCapitalValue       *json.Number `json:"reg_capital_value"`
	RegCapitalCurrency    *string      `json:"reg_capital_currency"`
	PaidinCapitalValue    *json.Number `json:"paidin_capital_value"`
	PaidinCapitalCurrency *string      `json:"paidin_capital_currency"`
	UnifiedCode           *string      `json:"unified_code"`
	TaxNo                 *string      `json:"tax_no"`
	LicenseNumber         *string      `json:"license_number"`
	SourceURL             *string      `json:"source_url"`
	SourcePlatform        *string      `json:"source_platform"`
	SourceRecordID        *string      `json:"source_record_id"`
	SourceRefreshDatetime *time.Time   `json:"source_refresh_datetime"`
	Provenance
}

// Provenance is what every main row has beside its values.
type Provenance struct {
	// URI is that of the source row that ranks highest.
	URI       string    `json:"uri"`
	Published time.Time `bun:"publish_datetime" json:"publish_datetime"`
	Tags      []string  `bun:"tags,array,scanonly" json:"tags"`
}

// Cursor returns the paging cursor that follows this row.
func (j Job) Cursor() string { return models.TimeCursor(j.Published, j.ID) }

// Cursor returns the paging cursor that follows this row.
func (c Company) Cursor() string { return models.TimeCursor(c.Published, c.ID) }
