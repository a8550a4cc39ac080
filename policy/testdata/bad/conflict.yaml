rules:
<<<<<<< HEAD
  a: {by: ip, limit: 1/1m}
