kind: Plan
name: my-plan
spec:
  source: https://github.com/USER/REPO
  # token: ${secret:GITHUB}
  schedule: {cron: "0 * * * *"}
