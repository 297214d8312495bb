package record

import "github.com/sluice/sluice/handlers"

// The record types.
var (
	Job = &Type{
		Name: "job", Key: "job_id", Version: 1,
		DownloadTask: handlers.JobDataDownload, MergeTask: handlers.JobDataStorageAndMerge,
		Columns: []Column{
			{"job_id", "职位自编号", "id", identifier{isKey: true}},
			{"platform", "发布平台", "", varchar},
			{"url", "职位访问地址", "", varchar},
			{"name", "职位", "", varchar},
			{"company_name", "公司", "", varchar},
			{"is_full_company_name", "公司是否为全称", "", flag{}},
			{"location_name", "地区", "", varchar},
			{"address", "地址", "", varchar},
			{"longitude", "经度", "", numeric{16, 13}},
			{"latitude", "纬度", "", numeric{16, 13}},
			{"description", "职位描述", "", text{}},
			{"degree_name", "学历", "", varchar},
			{"year", "所需经验", "", integer{16}},
			{"skill_tag", "技能", "", text{}},
			{"welfare_tag", "福利", "", text{}},
			{"salary_min", "最低薪资", "", numeric{12, 2}},
			{"salary_max", "最高薪资", "", numeric{12, 2}},
			{"salary_total_month", "几薪", "", integer{16}},
			{"first_publish_datetime", "首次发布时间", "", datetime{}},
			{"boss_name", "招聘人", "", varchar},
			{"boss_company_name", "招聘公司", "", varchar},
			{"boss_position", "招聘者职位", "", varchar},
			{"first_scan_datetime", "首次扫描日期", "", datetime{}},
			{published, "记录更新日期", "", datetime{}},
		},
	}
	Company = &Type{
		Name: "company", Key: "company_id", Freshness: "source_refresh_datetime", Version: 2,
		DownloadTask: handlers.CompanyDataDownload, MergeTask: handlers.CompanyDataStorageAndMerge,
		Columns: []Column{
			{"name", "公司", "", varchar},
			{"desc", "公司描述", "", text{}},
			{"start_date", "成立时间", "", datetime{}},
			{"status", "经营状态", "", varchar},
			{"legal_person", "法人", "", varchar},
			{"unified_code", "统一社会信用代码", "", identifier{}},
			{"web_site", "官网", "", text{}},
			{"insurance_num", "社保人数", "", integer{32}},
			{"self_risk", "自身风险数", "", integer{32}},
			{"union_risk", "关联风险数", "", integer{32}},
			{"address", "地址", "", text{}},
			{"scope", "经营范围", "", text{}},
			{"tax_no", "纳税人识别号", "", identifier{}},
			{"industry", "所属行业", "", varchar},
			{"license_number", "工商注册号", "", identifier{}},
			{"longitude", "经度", "", numeric{16, 13}},
			{"latitude", "纬度", "", numeric{16, 13}},
			{"reg_capital_value", "注册资本", "", numeric{17, 2}},
			{"reg_capital_currency", "注册资本货币", "", varchar},
			{"paidin_capital_value", "", "", numeric{17, 2}},
			{"paidin_capital_currency", "", "", varchar},
			{"source_url", "数据来源地址", "", text{}},
			{"source_platform", "数据来源平台", "", varchar},
			{"source_record_id", "数据来源记录编号", "", identifier{}},
			{"source_refresh_datetime", "数据来源更新时间", "", datetime{}},
			{published, "记录更新日期", "", datetime{}},
		},
	}
	JobTag = &Type{
		Name: "job_tag", Key: "job_id", Version: 1,
		DownloadTask: handlers.JobTagDataDownload, MergeTask: handlers.JobTagDataStorageAndMerge,
		Columns: []Column{
			{"job_id", "职位编号", "id", identifier{isKey: true}},
			{tagList, "标签", "", text{}},
			{published, "记录更新日期", "", datetime{}},
		},
	}
	CompanyTag = &Type{
		Name: "company_tag", Key: "company_id", Version: 1,
		DownloadTask: handlers.CompanyTagDataDownload, MergeTask: handlers.CompanyTagDataStorageAndMerge,
		Columns: []Column{
			{"company_name", "公司", "name", varchar},
			{tagList, "标签", "", text{}},
			{published, "记录更新日期", "", datetime{}},
		},
	}
)
