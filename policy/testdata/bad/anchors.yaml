x-base: &base {by: ip, limit: 1/1m, brust: 2}
x-word: &word ip
rules:
  a: *base
  b: *base
  c: {<<: *missing}
  d: {<<: *word}
