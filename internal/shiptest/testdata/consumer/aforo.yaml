rules:
  job: {by: all, limit: 2/1h}
