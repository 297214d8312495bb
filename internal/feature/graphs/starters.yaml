kind: Extractor
name: my-extractor
spec:
  url: http://127.0.0.1:9000/extract
  secret: ${secret:EXTRACTOR}
  entityCodes: [company, job, skill]
  relationCodes: [posts, requires]
