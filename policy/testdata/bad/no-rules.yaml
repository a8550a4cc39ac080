keys:
  job: {}
rules:
