# Narrow this to the addresses of your ingress controller.
trusted_proxies: [private]

rules:
  flood: {route: /*, by: ip, limit: 1200/1m}
