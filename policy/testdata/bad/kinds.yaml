rules:
  no-key: {limit: 1/1m}
  no-number: {by: ip}
  two: {by: ip, limit: 1/1m, concurrent: 2, burst: 3}
  bucket-ban: {by: ip, limit: 1/1m, burst: 2, ban: 1m}
  challenge-ban: {by: ip, limit: 1/1m, action: challenge, ban: 1m}
  distinct-ban: {by: ip, limit: 1/1m, distinct: path, ban: 1m}
  distinct-burst: {by: ip, limit: 1/1m, distinct: path, burst: 2}
  distinct-self: {by: ip, limit: 1/1m, distinct: ip}
  busy: {by: ip, concurrent: 2, count: failures, distinct: path}
  slow-cost: {by: ip, cost: 1, count: cost, backoff: {start: 1s, max: 1m}}
  slow-short: {by: ip, backoff: {start: 1m, max: 1s}}
  slow-forgets: {by: ip, backoff: {start: 1m, max: 2h}}
  slow-half: {by: ip, backoff: {after: 3}}
  pass: {by: ip, limit: 1/1m, pass: 5}
  everyone: {by: [all, ip, ip], limit: 1/1m}
