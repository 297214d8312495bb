# Tells a receiver of each job that audience.yaml has tagged. Set SLUICE_SECRET_RECRUITERS_URL before you run it.
kind: Destination
name: recruiters
spec: {action: http, with: {url: "${secret:RECRUITERS_URL}"}}
---
kind: Audience
name: new-and-well-paid
spec:
  dataset: jobs
  rule: {field: tags, operator: contains, value: well-paid}
  onEnter: [{destination: recruiters}]
