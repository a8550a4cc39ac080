client_ip_header: X-Real-IP
jwt: {issuer: me}
rules:
  a: {by: ip, limit: 1/1m}
