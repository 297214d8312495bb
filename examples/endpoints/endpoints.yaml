# Serves the jobs that have been synced.
#   export SLUICE_SECRET_PARTNER=$(openssl rand -hex 24)
#   sluice apply -f examples/endpoints && sluice up
#   curl -H "Authorization: AppCode $SLUICE_SECRET_PARTNER" 'localhost:8080/data/jobs?platform=BOSS&limit=3'
kind: Endpoint
name: jobs-by-platform
description: A platform's jobs
spec:
  path: /jobs
  sql: |
    select id, name, company_name, salary_min from job
    where platform = :platform and (:least is null or salary_min >= :least)
    order by id
  params:
    - {name: platform, type: string, required: true}
    - {name: least, type: number, description: The least salary}
---
kind: Endpoint
name: top-employers
description: The companies with the most jobs
spec:
  path: /employers
  sql: |
    with counted as (select company_name, count(*) as jobs from job group by company_name)
    select company_name, jobs, company_name in (select name from company) as known
    from counted order by jobs desc, company_name
---
kind: App
name: partner
spec:
  auth: {type: appcode, code: "${secret:PARTNER}"}
  grants:
    - {endpoint: jobs-by-platform, rate: {calls: 100, per: 1m}}
    - {endpoint: top-employers}
